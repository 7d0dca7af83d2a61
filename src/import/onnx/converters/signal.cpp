#include <numbers>

#include "import/onnx/converter_registry.h"
#include "ops/signal/dft.h"
#include "ops/signal/mel_weight_matrix.h"

namespace intarsia::onnx {
namespace {

Values convert_dft(NodeContext& node) {
  Value* axis = node.opset() < 20 ? node.index(node.get_int("axis", 1)) : node.optional_input(2);
  return {node.emit(ops::Dft{node.get_bool("inverse"), node.get_bool("onesided")},
                    {node.input(0), node.optional_input(1), axis})};
}

Values convert_stft(NodeContext& node) {
  const auto to_int64_vector = [&](Value* value) { return node.reshape(node.cast(value, DataType::int64), {1}); };
  Value* signal = require_known_rank(node.input(0)) == 2 ? node.unsqueeze(node.input(0), {2}) : node.input(0);
  Value* step = to_int64_vector(node.input(1));
  Value* window = node.optional_input(2);
  Value* length = node.optional_input(3) ? to_int64_vector(node.input(3))
                  : window               ? node.dim_size(window, 0)
                                         : node.dim_size(signal, 1);
  INTARSIA_REQUIRE(!step->constant || step->constant->ref().get_int64(0) > 0, "frame_step must be positive, got {}",
                   step->constant->ref().get_int64(0));

  Value* last_frame = node.binary(BinaryKind::floor_div, node.sub(node.dim_size(signal, 1), length), step);
  Value* starts = node.unsqueeze(node.mul(node.iota(node.add(last_frame, node.index(1))), step), {1});
  Value* frames = node.gather(signal, node.add(starts, node.iota(length)), 1);
  if (window) frames = node.mul(frames, node.unsqueeze(window, {1}));
  return {node.emit(ops::Dft{.onesided = node.get_bool("onesided", true)}, {frames})};
}

/// a0 - a1 * cos(angle) + a2 * cos(2 * angle), over one period of the angle.
Values emit_cosine_window(NodeContext& node, double a0, double a1, double a2) {
  const auto make_double = [&](double value) { return node.scalar(DataType::float64, value); };
  Value* size = node.cast(node.input(0), DataType::int64);
  Value* period = node.cast(size, DataType::float64);
  if (!node.get_bool("periodic", true)) period = node.sub(period, make_double(1));
  Value* step = node.div(make_double(2 * std::numbers::pi), period);
  Value* angle = node.mul(node.cast(node.iota(size), DataType::float64), step);
  Value* first = node.mul(node.unary(UnaryKind::cos, angle), make_double(-a1));
  Value* second = node.mul(node.unary(UnaryKind::cos, node.add(angle, angle)), make_double(a2));
  return {node.cast(node.add(node.add(first, make_double(a0)), second),
                    node.get_dtype("output_datatype", DataType::float32))};
}

Values convert_mel_weight_matrix(NodeContext& node) {
  return {node.emit(ops::MelWeightMatrix{node.get_dtype("output_datatype", DataType::float32)}, node.inputs())};
}

}  // namespace

OpConverters get_signal_converters() {
  using Node = NodeContext&;
  static constexpr OpConverter converters[] = {
      {"BlackmanWindow", [](Node node) { return emit_cosine_window(node, 0.42, 0.5, 0.08); }},
      {"DFT", convert_dft},
      {"HammingWindow", [](Node node) { return emit_cosine_window(node, 25.0 / 46, 21.0 / 46, 0); }},
      {"HannWindow", [](Node node) { return emit_cosine_window(node, 0.5, 0.5, 0); }},
      {"MelWeightMatrix", convert_mel_weight_matrix},
      {"STFT", convert_stft},
  };
  return converters;
}

}  // namespace intarsia::onnx
