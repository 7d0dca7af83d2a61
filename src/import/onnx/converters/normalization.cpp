#include "import/onnx/converter_registry.h"
#include "ops/nn/layer_norm.h"
#include "ops/nn/lrn.h"

namespace intarsia::onnx {
namespace {

/// Reshapes and casts `parameter`, whose axis 0 is the channel axis, so that it broadcasts with `x`.
Value* broadcast_per_channel(NodeContext& node, Value* parameter, const Value* x) {
  Integers trailing;
  for (int64_t axis = require_known_rank(parameter); axis < require_known_rank(x) - 1; ++axis) trailing.push_back(axis);
  return node.cast(trailing.empty() ? parameter : node.unsqueeze(parameter, trailing), x->type.dtype);
}

Value* scale_channels(NodeContext& node, Value* x, Value* scale, Value* bias) {
  if (!x->type.has_rank) {
    Value* flattened = scale_channels(node, node.reshape(x, {0, 0, -1}), scale, bias);
    return node.reshape_to(flattened, node.shape_of(x));
  }
  Value* scaled = node.mul(x, broadcast_per_channel(node, scale, x));
  return node.add(scaled, broadcast_per_channel(node, bias, x));
}

double get_epsilon(const NodeContext& node) { return node.get_float("epsilon", 1e-5F); }

Integers get_trailing_axes(int64_t first, const Value* x) {
  Integers axes;
  for (int64_t axis = first; axis < require_known_rank(x); ++axis) axes.push_back(axis);
  return axes;
}

struct Moments {
  Value* mean;
  Value* variance;
};

Moments compute_moments(NodeContext& node, Value* x, const Integers& axes) {
  Value* mean = node.reduce(ReduceKind::mean, x, axes, true);
  Value* centered = node.sub(x, mean);
  return {mean, node.reduce(ReduceKind::mean, node.mul(centered, centered), axes, true)};
}

/// Decomposes into a Mul and an Add. Their constants are folded here, and later into a preceding convolution.
Values convert_batch_norm(NodeContext& node) {
  for (const char* name : {"spatial", "is_test"}) node.ignore_attribute(name);
  const double momentum = node.get_float("momentum", 0.9F);
  const auto to_float64 = [&](Value* value) { return node.cast(value, DataType::float64); };
  Value* x = node.input(0);
  Moments moments{to_float64(node.input(3)), to_float64(node.input(4))};
  Values outputs(1);
  if (node.get_bool("training_mode")) {
    Integers axes = get_trailing_axes(2, x);
    axes.push_back(0);
    const Moments batch = compute_moments(node, to_float64(x), axes);
    moments = {node.reshape(batch.mean, {-1}), node.reshape(batch.variance, {-1})};
    for (const auto& [running, current] : {std::pair{node.input(3), moments.mean}, {node.input(4), moments.variance}}) {
      Value* delta = node.mul(node.sub(to_float64(running), current), node.scalar_like(current, momentum));
      outputs.push_back(node.cast(node.add(current, delta), running->type.dtype));
    }
  } else if (node.has_output(1)) {
    fail(ErrorCode::unsupported, "training outputs require attribute training_mode=1");
  }
  Value* stddev =
      node.unary(UnaryKind::sqrt, node.add(moments.variance, node.scalar(DataType::float64, get_epsilon(node))));
  Value* scale = node.div(to_float64(node.input(1)), stddev);
  Value* shift = node.mul(moments.mean, scale);
  outputs[0] = scale_channels(node, x, scale, node.sub(to_float64(node.input(2)), shift));
  return outputs;
}

Values convert_layer_norm(NodeContext& node) {
  Value* x = node.input(0);
  const ops::LayerNorm norm{node.get_int("axis", -1), get_epsilon(node)};
  const DataType stash_dtype = node.get_dtype("stash_type", DataType::float32);
  Value* y = node.emit(norm, {x, node.input(1), node.optional_input(2)});
  if (!node.has_output(1) && !node.has_output(2)) return {y};
  const Moments moments = compute_moments(node, node.cast(x, stash_dtype),
                                          get_trailing_axes(normalize_axis(norm.axis, require_known_rank(x)), x));
  return {y, moments.mean,
          node.unary(UnaryKind::rsqrt, node.add(moments.variance, node.scalar(stash_dtype, norm.epsilon)))};
}

Values convert_rms_norm(NodeContext& node) {
  node.ignore_attribute("stash_type");
  Value* x = node.input(0);
  Value* scale = node.input(1);
  const ops::LayerNorm norm{node.get_int("axis", -1), get_epsilon(node), true};
  if (scale->type.dtype == x->type.dtype) return {node.emit(norm, {x, scale})};
  return {node.mul(node.cast(node.emit(norm, {x}), scale->type.dtype), scale)};
}

Values convert_instance_norm(NodeContext& node) {
  Value* normalized = node.emit(ops::LayerNorm{2, get_epsilon(node)}, {node.input(0)});
  return {scale_channels(node, normalized, node.input(1), node.input(2))};
}

/// Before opset 21, scale and bias are per group instead of per channel.
Values convert_group_norm(NodeContext& node) {
  node.ignore_attribute("stash_type");
  Value* x = node.input(0);
  const int64_t groups = node.get_int("num_groups");
  const int64_t channels = x->type.rank() >= 2 ? x->type.shape[1] : free_dim;
  INTARSIA_REQUIRE(groups >= 1 && (channels == free_dim || channels % groups == 0),
                   "the channel count of {} is not divisible by num_groups={}", to_string(x->type), groups);
  const bool per_group = node.opset() < 21 && node.input(1)->type.shape == Shape{groups};
  Value* y = node.emit(ops::LayerNorm{2, get_epsilon(node)}, {node.reshape(x, {0, groups, -1})});
  if (per_group) y = scale_channels(node, y, node.input(1), node.input(2));
  y = node.reshape_to(y, node.shape_of(x));
  return {per_group ? y : scale_channels(node, y, node.input(1), node.input(2))};
}

Values convert_lp_norm(NodeContext& node) {
  const int64_t p = node.get_int("p", 2);
  INTARSIA_REQUIRE(p == 1 || p == 2, "p must be 1 or 2, got {}", p);
  Value* x = node.input(0);
  Value* norm = node.reduce(p == 1 ? ReduceKind::l1 : ReduceKind::l2, x, {node.get_int("axis", -1)}, true);
  Value* is_zero = node.binary(BinaryKind::equal, norm, node.scalar_like(x, 0));
  return {node.div(x, node.where(is_zero, node.scalar_like(x, 1), norm))};
}

Values convert_mean_variance_norm(NodeContext& node) {
  Value* x = node.input(0);
  const Moments moments =
      compute_moments(node, x, node.has_attribute("axes") ? node.get_ints("axes") : Integers{0, 2, 3});
  Value* stddev = node.add(node.unary(UnaryKind::sqrt, moments.variance), node.scalar_like(x, 1e-9));
  return {node.div(node.sub(x, moments.mean), stddev)};
}

Values convert_lrn(NodeContext& node) {
  const ops::LocalResponseNorm norm{node.get_int("size"), node.get_float("alpha", 1e-4F), node.get_float("beta", 0.75),
                                    node.get_float("bias", 1)};
  return {norm.emit(node, node.input(0), 1)};
}

/// Not a standard operator, but the first layer of image models converted from Core ML.
Values convert_image_scaler(NodeContext& node) {
  Value* x = node.input(0);
  const std::vector<double> bias = node.get_floats("bias");
  Value* y = node.mul(x, node.scalar_like(x, node.get_float("scale", 1)));
  if (bias.empty()) return {y};
  return {node.add(y, node.constant(Tensor::from_doubles({x->type.dtype, {std::ssize(bias), 1, 1}}, bias)))};
}

}  // namespace

OpConverters get_normalization_converters() {
  static constexpr OpConverter converters[] = {
      {"BatchNormalization", convert_batch_norm, "Training outputs require opset 14"},
      {"GroupNormalization", convert_group_norm},
      {"ImageScaler", convert_image_scaler},
      {"InstanceNormalization", convert_instance_norm},
      {"LRN", convert_lrn},
      {"LayerNormalization", convert_layer_norm},
      {"LpNormalization", convert_lp_norm},
      {"MeanVarianceNormalization", convert_mean_variance_norm},
      {"RMSNormalization", convert_rms_norm},
  };
  return converters;
}

}  // namespace intarsia::onnx
