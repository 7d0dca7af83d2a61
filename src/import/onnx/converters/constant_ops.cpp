#include "import/onnx/converter_registry.h"
#include "ops/generator/random.h"
#include "ops/generator/range.h"
#include "ops/reduction/argminmax.h"

namespace intarsia::onnx {
namespace {

Values convert_constant(NodeContext& node) {
  for (const std::string_view name : {"value", "sparse_value"}) {
    if (TensorPtr tensor = node.get_tensor(name)) return {node.constant(std::move(tensor))};
  }
  if (node.has_attribute("value_int")) return {node.index(node.get_int("value_int"))};
  if (node.has_attribute("value_ints")) return {node.indices(node.get_ints("value_ints"))};
  if (node.has_attribute("value_float")) return {node.scalar(DataType::float32, node.get_float("value_float"))};
  if (node.has_attribute("value_string") || node.has_attribute("value_strings"))
    fail(ErrorCode::unsupported, "string tensors are not supported");
  INTARSIA_REQUIRE(node.has_attribute("value_floats"), "a value attribute is required");
  const std::vector<double> values = node.get_floats("value_floats");
  return {node.constant(Tensor::from_doubles({DataType::float32, {std::ssize(values)}}, values))};
}

Values convert_constant_of_shape(NodeContext& node) {
  const TensorPtr value = node.get_tensor("value");
  if (!value) return {node.full(node.input(0), DataType::float32, 0)};
  INTARSIA_REQUIRE(value->type().element_count() == 1, "attribute value must have one element, got {}",
                   to_string(value->type()));
  return {node.expand(node.constant(value->reinterpret_as({value->type().dtype})), node.input(0))};
}

Values convert_shape(NodeContext& node) {
  return {node.shape_of(node.input(0), node.get_int("start", 0), node.get_int("end", INT64_MAX))};
}

Values convert_size(NodeContext& node) {
  return {node.reduce(ReduceKind::product, node.shape_of(node.input(0)), {}, false)};
}

Values convert_range(NodeContext& node) {
  node.ignore_attribute("stash_type");  // Each element is computed from its index, in double precision.
  return node.emit_all(ops::Range{}, node.get_required_inputs(0, 3));
}

/// Returns the mask `relation(column - row, shift)` over the last two axes of `x`.
Value* make_diagonal_mask(NodeContext& node, Value* x, BinaryKind relation, Value* shift) {
  INTARSIA_REQUIRE(!x->type.has_rank || x->type.rank() >= 2, "the input must have rank 2 or more, got {}",
                   to_string(x->type));
  Value* rows = node.unsqueeze(node.iota(node.dim_size(x, -2)), {1});
  Value* columns = node.iota(node.dim_size(x, -1));
  return node.binary(relation, node.sub(columns, rows), shift);
}

Values convert_eye_like(NodeContext& node) {
  Value* x = node.input(0);
  INTARSIA_REQUIRE(x->type.rank() <= 2, "the input must have rank 2, got {}", to_string(x->type));
  Value* mask = make_diagonal_mask(node, x, BinaryKind::equal, node.index(node.get_int("k", 0)));
  return {node.cast(mask, node.get_dtype("dtype", x->type.dtype))};
}

Values convert_trilu(NodeContext& node) {
  Value* x = node.input(0);
  Value* shift = node.optional_input(1) ? node.reshape(node.input(1), {}) : node.index(0);
  Value* keep_mask = make_diagonal_mask(
      node, x, node.get_bool("upper", true) ? BinaryKind::greater_equal : BinaryKind::less_equal, shift);
  return {node.where(keep_mask, x, node.scalar_like(x, 0))};
}

Value* emit_random(NodeContext& node, ops::Random op, Value* shape) {
  if (node.has_attribute("seed")) op.seed = node.get_float("seed");
  return node.emit(op, {shape});
}

Values convert_random(NodeContext& node) {
  const bool is_like_op = node.type().ends_with("Like");
  const DataType dtype = node.get_dtype("dtype", is_like_op ? node.input(0)->type.dtype : DataType::float32);
  Value* shape = is_like_op ? node.shape_of(node.input(0)) : node.indices(node.get_ints("shape"));
  if (node.type().starts_with("RandomNormal")) {
    return {emit_random(node, {true, dtype, node.get_float("mean", 0), node.get_float("scale", 1)}, shape)};
  }
  const double low = node.get_float("low", 0);
  return {emit_random(node, {false, dtype, low, node.get_float("high", 1) - low}, shape)};
}

Values convert_bernoulli(NodeContext& node) {
  Value* probability = node.input(0);
  Value* uniform = emit_random(node, {.dtype = DataType::float64}, node.shape_of(probability));
  Value* samples = node.binary(BinaryKind::less, uniform, node.cast(probability, DataType::float64));
  return {node.cast(samples, node.get_dtype("dtype", probability->type.dtype))};
}

/// Samples with the Gumbel-max trick: the argmax of the log-probabilities plus Gumbel noise.
Values convert_multinomial(NodeContext& node) {
  Value* x = node.input(0);
  INTARSIA_REQUIRE(require_known_rank(x) == 2, "the input must have shape [batch, classes], got {}",
                   to_string(x->type));
  Value* shape =
      node.concat({node.dim_size(x, 0), node.indices({node.get_int("sample_size", 1)}), node.dim_size(x, 1)});
  Value* uniform = emit_random(node, {.dtype = DataType::float64}, shape);
  Value* noise = node.unary(UnaryKind::log, node.unary(UnaryKind::neg, node.unary(UnaryKind::log, uniform)));
  Value* scores = node.sub(node.unsqueeze(node.cast(x, DataType::float64), {1}), noise);
  return {node.cast(node.emit(ops::ArgMinMax{.axis = 2, .keep_dims = false}, {scores}),
                    node.get_dtype("dtype", DataType::int32))};
}

}  // namespace

OpConverters get_constant_converters() {
  constexpr std::string_view seed_note = "With a `seed`, every run returns the same values";
  static constexpr OpConverter converters[] = {
      {"Bernoulli", convert_bernoulli, seed_note},
      {"Constant", convert_constant},
      {"ConstantOfShape", convert_constant_of_shape},
      {"EyeLike", convert_eye_like},
      {"Multinomial", convert_multinomial, seed_note},
      {"RandomNormal", convert_random, seed_note},
      {"RandomNormalLike", convert_random, seed_note},
      {"RandomUniform", convert_random, seed_note},
      {"RandomUniformLike", convert_random, seed_note},
      {"Range", convert_range},
      {"Shape", convert_shape},
      {"Size", convert_size},
      {"Trilu", convert_trilu},
  };
  return converters;
}

}  // namespace intarsia::onnx
