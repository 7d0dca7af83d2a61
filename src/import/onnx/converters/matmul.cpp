#include "ops/linalg/matmul.h"
#include "import/onnx/converter_registry.h"

namespace intarsia::onnx {
namespace {

Value* multiply_by_scalar(NodeContext& node, Value* x, double coefficient) {
  if (coefficient == 1) return x;
  if (is_floating(x->type.dtype)) return node.mul(x, node.scalar_like(x, coefficient));
  Value* as_double = node.cast(x, DataType::float64);
  return node.cast(node.mul(as_double, node.scalar_like(as_double, coefficient)), x->type.dtype);
}

Values convert_gemm(NodeContext& node) {
  Value* a = node.input(0);
  Value* b = node.input(1);
  for (const Value* operand : {a, b}) {
    INTARSIA_REQUIRE(!operand->type.has_rank || operand->type.rank() == 2, "A and B must have rank 2, got {}",
                     to_string(operand->type));
  }
  node.ignore_attribute("broadcast");
  const ops::MatMul matmul{node.get_bool("transA"), node.get_bool("transB")};
  const double alpha = node.get_float("alpha", 1);
  const double beta = node.get_float("beta", 1);
  Value* c = beta == 0 ? nullptr : node.optional_input(2);
  if (c) c = multiply_by_scalar(node, c, beta);

  const int64_t n = b->type.has_rank ? b->type.shape[matmul.transpose_b ? 0 : 1] : free_dim;
  const bool c_is_bias = c && n != free_dim && c->type.shape == Shape{n} && is_floating(c->type.dtype);
  if (c_is_bias && alpha == 1) return {node.emit(matmul, {a, b, c})};
  Value* y = multiply_by_scalar(node, node.emit(matmul, {a, b}), alpha);
  if (!c) return {y};
  if (c->type.has_rank && y->type.has_rank) ops::require_broadcasts_to("C", c->type.shape, y->type.shape);
  return {node.add(y, c)};
}

Values convert_matmul(NodeContext& node) { return {node.emit(ops::MatMul{}, {node.input(0), node.input(1)})}; }

}  // namespace

OpConverters get_matmul_converters() {
  static constexpr OpConverter converters[] = {{"Gemm", convert_gemm}, {"MatMul", convert_matmul}};
  return converters;
}

}  // namespace intarsia::onnx
