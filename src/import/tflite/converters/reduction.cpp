#include "import/tflite/converter_registry.h"
#include "ops/indexing/unique.h"
#include "ops/nn/lrn.h"
#include "ops/reduction/argminmax.h"
#include "ops/reduction/cumsum.h"
#include "ops/reduction/top_k.h"

namespace intarsia::tflite {
namespace {

template <ReduceKind Kind>
Values convert_reduce(NodeContext& node) {
  Value* x = node.dequantized_input(0);
  Value* axes = node.int64_vector_input(1);
  // TFLite allows duplicate axes.
  if (axes->constant && x->type.has_rank) {
    std::set<int64_t> distinct;
    for (const int64_t axis : axes->constant->ref().to_int64s()) {
      if (x->type.rank() > 0) distinct.insert(normalize_axis(axis, x->type.rank()));
    }
    if (distinct.empty()) return {x};
    axes = node.indices({distinct.begin(), distinct.end()});
  }
  return {node.emit(ops::Reduce{Kind, node.options<schema::ReducerOptions>().keep_dims(), true}, {x, axes})};
}

/// Quantization is monotonic, so this compares the quantized values.
template <bool IsMax>
Values convert_argminmax(NodeContext& node) {
  return {node.emit(ops::ArgMinMax{node.require_constant_int(1, "axis"), IsMax, false}, {node.input(0)})};
}

Values convert_top_k(NodeContext& node) {
  return node.emit_all(ops::TopK{}, {node.input(0), node.int64_vector_input(1)});
}

Values convert_unique(NodeContext& node) {
  const Values results = node.emit_all(ops::Unique{.sorted = false}, {node.input(0)});
  return {results[0], results[2]};
}

Values convert_cumsum(NodeContext& node) {
  const auto& options = node.options<schema::CumsumOptions>();
  return {node.emit(ops::Cumulative{false, options.exclusive(), options.reverse()},
                    {node.dequantized_input(0), node.input(1)})};
}

Values convert_l2_norm(NodeContext& node) {
  Value* x = node.dequantized_input(0);
  Value* norm = node.reduce(ReduceKind::l2, x, {-1}, true);
  Value* y = node.div(x, node.binary(BinaryKind::max, norm, node.scalar_like(x, 1e-6)));
  return {node.apply_activation(y, node.options<schema::L2NormOptions>().activation())};
}

/// In TFLite, alpha scales the sum of squares instead of their mean.
Values convert_lrn(NodeContext& node) {
  const auto& options = node.options<schema::LocalResponseNormalizationOptions>();
  const int64_t size = 2 * int64_t{options.radius()} + 1;
  const ops::LocalResponseNorm norm{size, double{options.alpha()} * size, options.beta(), options.bias()};
  return {norm.emit(node, node.dequantized_input(0), -1)};
}

}  // namespace

OpConverters get_reduction_converters() {
  constexpr std::string_view constant_axis_note = "The axis must be a constant";
  static constexpr OpConverter converters[] = {
      {"ARG_MAX", convert_argminmax<true>, constant_axis_note},
      {"ARG_MIN", convert_argminmax<false>, constant_axis_note},
      {"CUMSUM", convert_cumsum},
      {"L2_NORMALIZATION", convert_l2_norm},
      {"LOCAL_RESPONSE_NORMALIZATION", convert_lrn},
      {"MEAN", convert_reduce<ReduceKind::mean>},
      {"REDUCE_ALL", convert_reduce<ReduceKind::min>},
      {"REDUCE_ANY", convert_reduce<ReduceKind::max>},
      {"REDUCE_MAX", convert_reduce<ReduceKind::max>},
      {"REDUCE_MIN", convert_reduce<ReduceKind::min>},
      {"REDUCE_PROD", convert_reduce<ReduceKind::product>},
      {"SUM", convert_reduce<ReduceKind::sum>},
      {"TOPK_V2", convert_top_k},
      {"UNIQUE", convert_unique},
  };
  return converters;
}

}  // namespace intarsia::tflite
