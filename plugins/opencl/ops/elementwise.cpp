#include "opencl/ops/elementwise.h"

#include <algorithm>

namespace intarsia::opencl {
namespace {

struct NamedOpcode {
  std::string_view name;
  Opcode opcode;
};

constexpr NamedOpcode unary_ops[] = {
    {"Relu", op_clip},
    {"Clip", op_clip},
    {"LeakyRelu", op_leaky_relu},
    {"ThresholdedRelu", op_thresholded_relu},
    {"HardSigmoid", op_hard_sigmoid},
    {"HardSwish", op_hard_swish},
    {"Sigmoid", op_sigmoid},
    {"Silu", op_silu},
    {"Gelu", op_gelu},
    {"GeluTanh", op_gelu_tanh},
    {"Abs", op_abs},
    {"Neg", op_neg},
    {"Sign", op_sign},
    {"Floor", op_floor},
    {"Ceil", op_ceil},
    {"Round", op_round},
    {"Reciprocal", op_reciprocal},
    {"Sqrt", op_sqrt},
    {"Rsqrt", op_rsqrt},
    {"Exp", op_exp},
    {"Softsign", op_softsign},
    {"Log", op_log},
    {"Erf", op_erf},
    {"Sin", op_sin},
    {"Cos", op_cos},
    {"Tanh", op_tanh},
    {"Elu", op_elu},
    {"Celu", op_celu},
    {"Softplus", op_softplus},
    {"Mish", op_mish},
};

constexpr NamedOpcode binary_ops[] = {
    {"Add", op_add},
    {"Sub", op_sub},
    {"Mul", op_mul},
    {"Min", op_min},
    {"Max", op_max},
    {"Div", op_div},
    {"PRelu", op_prelu},
    {"Pow", op_pow},
    {"Equal", op_equal},
    {"Less", op_less},
    {"LessOrEqual", op_less_equal},
    {"Greater", op_greater},
    {"GreaterOrEqual", op_greater_equal},
    {"And", op_and},
    {"Or", op_or},
    {"Xor", op_xor},
};

void lower_unary(const NodeView& node, Lowering& lowering) {
  lowering.set_output(apply_unary(lowering, *find_unary_function(node.op(), node), lowering.get_expression(0)));
}

void lower_binary(const NodeView& node, Lowering& lowering) {
  const Opcode opcode = std::ranges::find(binary_ops, node.op(), &NamedOpcode::name)->opcode;
  if (node.outputs()[0].dtype == DataType::float32) {
    Expression left = lowering.get_expression(0);
    lowering.set_output(apply_binary(lowering, opcode, std::move(left), lowering.get_expression(1)));
  } else {
    lowering.add_launch(make_typed_launch(lowering.get_target(), "integer_binary",
                                          {lowering.get_input(0), lowering.get_input(1)}, lowering.allocate_output(),
                                          opcode));
  }
}

void lower_not(const NodeView& /*node*/, Lowering& lowering) {
  constexpr std::byte true_value[] = {std::byte{1}};
  lowering.add_launch(make_typed_launch(lowering.get_target(), "integer_binary",
                                        {lowering.get_input(0), lowering.upload_table(true_value, element_bool)},
                                        lowering.allocate_output(), op_xor));
}

void lower_cast(const NodeView& node, Lowering& lowering) {
  if (node.outputs()[0].dtype == DataType::float32) return lowering.set_output(lowering.get_expression(0));
  lowering.add_launch(make_copy_launch(lowering.get_target(), lowering.get_input(0), lowering.allocate_output()));
}

void lower_where(const NodeView& /*node*/, Lowering& lowering) {
  lowering.add_launch(make_typed_launch(lowering.get_target(), "where",
                                        {lowering.get_input(0), lowering.get_input(1), lowering.get_input(2)},
                                        lowering.allocate_output()));
}

}  // namespace

std::optional<UnaryFunction> find_unary_function(std::string_view name, const NodeView& node) {
  if (name.empty()) return UnaryFunction{};
  const NamedOpcode* found = std::ranges::find(unary_ops, name, &NamedOpcode::name);
  if (found == std::end(unary_ops)) return std::nullopt;
  return UnaryFunction{found->opcode,
                       {static_cast<float>(node.get_float("alpha")),
                        static_cast<float>(node.get_float("beta", name == "Relu" ? INFINITY : 0))}};
}

Expression apply_unary(Lowering& lowering, const UnaryFunction& function, const Expression& x) {
  if (std::optional<Expression> result = x.apply_unary(function)) return *std::move(result);
  return *Expression(lowering.evaluate(x)).apply_unary(function);
}

Expression apply_binary(Lowering& lowering, Opcode opcode, Expression left, Expression right) {
  for (;;) {
    if (std::optional<Expression> result = left.apply_binary(opcode, right)) return *std::move(result);
    Expression& longer = left.get_instruction_count() > right.get_instruction_count() ? left : right;
    longer = Expression(lowering.evaluate(longer));
  }
}

void register_elementwise(OpRegistry& registry) {
  for (const NamedOpcode& op : unary_ops) registry.add(op.name, {lower_unary});
  for (const auto& [name, opcode] : binary_ops) {
    registry.add(name, {.lower = lower_binary, .accepts_integers = opcode < op_div || opcode > op_pow});
  }
  registry.add("Not", {.lower = lower_not, .accepts_integers = true});
  registry.add("Cast", {.lower = lower_cast, .accepts_integers = true});
  registry.add("Where", {.lower = lower_where, .accepts_integers = true});
}

}  // namespace intarsia::opencl
