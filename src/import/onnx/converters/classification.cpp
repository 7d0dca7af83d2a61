#include "base/function_ref.h"
#include "import/onnx/converter_registry.h"
#include "ops/generator/random.h"
#include "ops/indexing/gather_scatter.h"
#include "ops/indexing/one_hot.h"
#include "ops/nn/softmax.h"
#include "ops/reduction/argminmax.h"
#include "ops/shape/reshape.h"

namespace intarsia::onnx {
namespace {

/// Applies `function` along attribute `axis`. Before opset 13, all axes from `axis` onward are flattened into one.
Value* apply_along_class_axis(NodeContext& node, FunctionRef<Value*(Value* x, int64_t axis)> function) {
  Value* x = node.input(0);
  const int64_t axis = node.get_int("axis", node.opset() < 13 ? 1 : -1);
  if (node.opset() >= 13 || axis == -1) return function(x, axis);
  if (x->type.has_rank &&
      compute_dim_product(std::span(x->type.shape).subspan(normalize_axis(axis, x->type.rank()) + 1)) == 1) {
    return function(x, axis);
  }
  Value* rows = function(node.emit(ops::Flatten{axis}, {x}), 1);
  return node.reshape_to(rows, node.shape_of(x));
}

template <bool Log>
Values convert_softmax(NodeContext& node) {
  return {
      apply_along_class_axis(node, [&](Value* x, int64_t axis) { return node.emit(ops::Softmax{axis, Log}, {x}); })};
}

Values convert_hardmax(NodeContext& node) {
  return {apply_along_class_axis(node, [&](Value* x, int64_t axis) {
    Value* argmax = node.emit(ops::ArgMinMax{.axis = axis, .keep_dims = false}, {x});
    Value* off_on_values = node.cast(node.indices({0, 1}), x->type.dtype);
    return node.emit(ops::OneHot{axis}, {argmax, node.dim_size(x, axis), off_on_values});
  })};
}

/// Negative log-likelihood of each target, weighted by class and then reduced.
Value* emit_nll_loss(NodeContext& node, Value* log_probabilities) {
  const DataType dtype = log_probabilities->type.dtype;
  Value* target = node.cast(node.input(1), DataType::int64);
  Value* weights = node.full(node.shape_of(target), dtype, 1);
  Value* ignored = nullptr;
  if (node.has_attribute("ignore_index")) {
    ignored = node.binary(BinaryKind::equal, target, node.index(node.get_int("ignore_index")));
    target = node.where(ignored, node.index(0), target);
  }
  if (node.optional_input(2)) weights = node.gather(node.input(2), target);
  Value* target_log_probabilities = node.emit(ops::GatherElements{1}, {log_probabilities, node.unsqueeze(target, {1})});
  Value* losses = node.mul(node.unary(UnaryKind::neg, node.squeeze(target_log_probabilities, {1})), weights);
  if (ignored) {
    losses = node.where(ignored, node.scalar(dtype, 0), losses);
    weights = node.where(ignored, node.scalar(dtype, 0), weights);
  }
  enum class Reduction { mean, sum, none };
  const auto reduction = node.get_enum<Reduction>(
      "reduction", {{"mean", Reduction::mean}, {"sum", Reduction::sum}, {"none", Reduction::none}});
  if (reduction == Reduction::none) return losses;
  Value* sum = node.reduce(ReduceKind::sum, losses, {}, false);
  return reduction == Reduction::sum ? sum : node.div(sum, node.reduce(ReduceKind::sum, weights, {}, false));
}

Values convert_cross_entropy(NodeContext& node) {
  Value* log_probabilities = node.emit(ops::Softmax{1, true}, {node.input(0)});
  return {emit_nll_loss(node, log_probabilities), log_probabilities};
}

Values convert_dropout(NodeContext& node) {
  for (const char* name : {"ratio", "is_test"}) node.ignore_attribute(name);
  const auto seed = node.has_attribute("seed") ? std::optional<double>(node.get_int("seed")) : std::nullopt;
  Value* x = node.input(0);
  Value* training = node.optional_input(2);
  if (!training || (training->constant && training->constant->ref().to_int64s() == Integers{0})) {
    const DataType mask = node.opset() < 10 ? x->type.dtype : DataType::boolean;
    return {x, node.has_output(1) ? node.full(node.shape_of(x), mask, 1) : nullptr};
  }
  Value* ratio =
      node.optional_input(1) ? node.cast(node.input(1), DataType::float32) : node.scalar(DataType::float32, 0.5);
  ratio = node.where(training, ratio, node.scalar_like(ratio, 0));
  Value* keep_mask =
      node.binary(BinaryKind::greater_equal, node.emit(ops::Random{.seed = seed}, {node.shape_of(x)}), ratio);
  Value* keep_probability = node.cast(node.sub(node.scalar_like(ratio, 1), ratio), x->type.dtype);
  return {node.where(keep_mask, node.div(x, keep_probability), node.scalar_like(x, 0)), keep_mask};
}

}  // namespace

OpConverters get_classification_converters() {
  static constexpr OpConverter converters[] = {
      {"Dropout", convert_dropout},
      {"Hardmax", convert_hardmax},
      {"LogSoftmax", convert_softmax<true>},
      {"NegativeLogLikelihoodLoss", [](NodeContext& node) -> Values { return {emit_nll_loss(node, node.input(0))}; }},
      {"Softmax", convert_softmax<false>},
      {"SoftmaxCrossEntropyLoss", convert_cross_entropy},
  };
  return converters;
}

}  // namespace intarsia::onnx
