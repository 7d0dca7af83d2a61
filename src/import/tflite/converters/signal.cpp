#include "import/tflite/converter_registry.h"
#include "ops/signal/dft.h"

namespace intarsia::tflite {
namespace {

Values convert_rfft_2d(NodeContext& node) {
  Value* lengths = node.int64_vector_input(1);
  const auto get_fft_length = [&](int64_t axis) { return node.gather(lengths, node.index(axis)); };
  Value* x = node.unsqueeze(node.input(0), {-1});
  Value* rows = node.emit(ops::Dft{.onesided = true}, {x, get_fft_length(1)});
  // Converters export a 1-D FFT as a 2-D FFT over a single row.
  Value* height = get_fft_length(0);
  const bool is_single_row = rows->type.rank() >= 3 && rows->type.shape.end()[-3] == 1 && height->constant &&
                             height->constant->ref().get_int64(0) == 1;
  return {is_single_row ? rows : node.emit(ops::Dft{}, {rows, height, node.index(-3)})};
}

Value* require_complex_input(NodeContext& node) {
  INTARSIA_REQUIRE(is_complex(node.input_tensor(0)), "input 0 must have a complex type");
  return node.input(0);
}

Value* extract_complex_part(NodeContext& node, int64_t part) {
  return node.squeeze(node.slice(require_complex_input(node), -1, part, part + 1), {-1});
}

/// Complex to real drops the imaginary part; real to complex sets it to zero.
Values convert_cast(NodeContext& node) {
  const bool from_complex = is_complex(node.input_tensor(0));
  const bool to_complex = is_complex(node.scope().tensor(node.output_index(0)));
  Value* y =
      node.cast(from_complex && !to_complex ? extract_complex_part(node, 0) : node.input(0), node.output_type(0).dtype);
  if (from_complex || !to_complex) return {y};
  y = node.unsqueeze(y, {-1});
  return {node.concat({y, node.full(node.shape_of(y), y->type.dtype, 0)}, -1)};
}

}  // namespace

OpConverters get_signal_converters() {
  using Node = NodeContext&;
  static constexpr OpConverter converters[] = {
      {"CAST", convert_cast, {}, true},
      {"COMPLEX_ABS",
       [](Node node) -> Values { return {node.reduce(ReduceKind::l2, require_complex_input(node), {-1}, false)}; },
       {},
       true},
      {"IMAG", [](Node node) -> Values { return {extract_complex_part(node, 1)}; }, {}, true},
      {"REAL", [](Node node) -> Values { return {extract_complex_part(node, 0)}; }, {}, true},
      {"RFFT2D", convert_rfft_2d},
  };
  return converters;
}

}  // namespace intarsia::tflite
