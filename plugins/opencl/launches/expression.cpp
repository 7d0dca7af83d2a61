#include "opencl/launches/expression.h"

#include <algorithm>

#include "ir/shapes.h"
#include "opencl/launches/indexing.h"

namespace intarsia::opencl {
namespace {

bool needs_extended_math(int opcode) { return opcode == op_pow || opcode >= op_log; }

/// Returns the layouts of `inputs` and then `y`, broadcast to the shape of `y` and coalesced.
std::vector<Layout> broadcast_layouts(std::span<const DeviceTensor> inputs, const DeviceTensor& y) {
  std::vector<Layout> layouts;
  for (const DeviceTensor& input : inputs) layouts.push_back(input.layout.broadcast_to(y.layout.shape));
  layouts.push_back(y.layout);
  coalesce_axes(layouts);
  return layouts;
}

/// Fills the index fields of ElementwiseParams or StridedParams.
template <typename Params>
void set_layouts(Params& params, std::span<const Layout> layouts) {
  const Layout& y = layouts.back();
  params.item_count = to_int32(y.element_count());
  params.space = make_index_space(y.shape);
  for (size_t i = 0; i + 1 < layouts.size(); ++i) params.operand_strides[i] = make_axis_values(layouts[i].strides);
  params.y_strides = make_axis_values(y.strides);
}

}  // namespace

void UnaryFunction::define_activation(Launch& launch) const {
  launch.define("ACTIVATION", opcode);
  launch.define("EXTENDED_MATH", needs_extended_math(opcode));
}

Expression::Expression(DeviceTensor tensor) : instructions_{{op_load}}, shape_(tensor.layout.shape) {
  operands_.push_back(std::move(tensor));
}

Expression::Expression(float value, Shape shape)
    : instructions_{{.opcode = op_constant, .arguments = {value}}}, shape_(std::move(shape)) {}

std::optional<Expression> Expression::apply_unary(const UnaryFunction& function) const {
  if (instructions_.size() == max_instructions) return std::nullopt;
  Expression result = *this;
  result.instructions_.push_back({.opcode = function.opcode, .arguments = function.arguments});
  return result;
}

std::optional<Expression> Expression::apply_binary(Opcode opcode, const Expression& right) const {
  const Instruction& last = right.instructions_.back();
  const bool is_square = opcode == op_pow && last.opcode == op_constant && last.arguments.alpha == 2;
  std::optional<Expression> result = is_square ? apply_unary({op_square}) : *this;
  if (!result) return std::nullopt;
  result->shape_ = broadcast_shapes(shape_, right.shape_);
  if (is_square) return result;

  std::vector<DeviceTensor>& operands = result->operands_;
  for (Instruction instruction : right.instructions_) {
    if (instruction.opcode == op_load) {
      const DeviceTensor& operand = right.operands_[instruction.operand];
      instruction.operand = std::ranges::find(operands, operand) - operands.begin();
      if (instruction.operand == std::ssize(operands)) operands.push_back(operand);
    }
    result->instructions_.push_back(instruction);
  }
  result->instructions_.push_back({opcode});
  result->stack_depth_ = std::max(stack_depth_, right.stack_depth_ + 1);
  const bool fits = operands.size() <= max_operands && result->instructions_.size() <= max_instructions &&
                    result->stack_depth_ <= max_stack_depth;
  return fits ? result : std::nullopt;
}

std::optional<Expression> Expression::apply_view(FunctionRef<Layout(const Layout&)> view, const Shape& shape) const {
  Expression result = *this;
  result.shape_ = shape;
  for (DeviceTensor& operand : result.operands_) {
    const std::optional<Layout> layout = view(operand.layout.broadcast_to(shape_)).try_reshape(shape);
    if (!layout) return std::nullopt;
    operand.layout = *layout;
  }
  return result;
}

Launch Expression::make_launch(const Target& target, const DeviceTensor& y) const {
  std::vector<Layout> layouts = broadcast_layouts(operands_, y);
  bool is_aligned = is_vectorizable(layouts.back(), 4);
  for (size_t i = 0; i < operands_.size(); ++i) {
    is_aligned &= layouts[i].strides.back() == 0 || (is_float(operands_[i].type) && is_vectorizable(layouts[i], 4));
  }
  if (is_aligned) {
    for (Layout& layout : layouts) {
      layout.shape.back() /= 4;
      layout.strides.back() *= 4;
    }
  }
  ElementwiseParams params{.instruction_count = static_cast<int>(instructions_.size())};
  set_layouts(params, layouts);
  std::ranges::copy(instructions_, params.instructions);

  Launch launch = target.make_launch(KernelFile::elementwise, "elementwise", params.item_count);
  launch.define("ALIGNED", is_aligned);
  launch.define("EXTENDED_MATH", std::ranges::any_of(instructions_, needs_extended_math, &Instruction::opcode));
  launch.set_params(params);
  launch.inputs = operands_;
  launch.inputs.resize(max_operands);
  launch.output = y;
  return launch;
}

Launch make_typed_launch(const Target& target, const char* kernel_name, std::vector<DeviceTensor> inputs,
                         const DeviceTensor& y, Opcode opcode) {
  StridedParams params{.opcode = opcode};
  set_layouts(params, broadcast_layouts(inputs, y));
  Launch launch = target.make_launch(KernelFile::typed_elementwise, kernel_name, params.item_count);
  launch.set_params(params);
  launch.inputs = std::move(inputs);
  launch.output = y;
  return launch;
}

Launch make_copy_launch(const Target& target, const DeviceTensor& x, const DeviceTensor& y) {
  return is_float(y.type) ? Expression(x).make_launch(target, y) : make_typed_launch(target, "cast_to_integer", {x}, y);
}

}  // namespace intarsia::opencl
