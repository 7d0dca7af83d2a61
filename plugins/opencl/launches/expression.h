#pragma once

#include <cmath>

#include "base/function_ref.h"
#include "opencl/launches/target.h"

namespace intarsia::opencl {

/// A unary operator with its arguments. The default is the identity.
struct UnaryFunction {
  Opcode opcode = op_clip;
  Activation arguments{-INFINITY, INFINITY};

  /// Sets the macros with which a kernel applies it as ACTIVATION.
  void define_activation(Launch& launch) const;
};

/// A tree of elementwise float operators, in postfix order, that one launch evaluates.
class Expression {
 public:
  /// Loads `tensor`, of any element type, as floats.
  explicit Expression(DeviceTensor tensor);
  Expression(float value, Shape shape);

  /// These two return nothing if the result exceeds the kernel's limits on operands, instructions or stack depth.
  std::optional<Expression> apply_unary(const UnaryFunction& function) const;
  std::optional<Expression> apply_binary(Opcode opcode, const Expression& right) const;
  /// Rearranges each operand by `view` and reshapes it to `shape`. Returns nothing if strides cannot express that.
  std::optional<Expression> apply_view(FunctionRef<Layout(const Layout&)> view, const Shape& shape) const;

  const Shape& get_shape() const { return shape_; }
  size_t get_instruction_count() const { return instructions_.size(); }
  /// `y` has this expression's shape, and any strides.
  Launch make_launch(const Target& target, const DeviceTensor& y) const;

 private:
  std::vector<Instruction> instructions_;
  std::vector<DeviceTensor> operands_;
  Shape shape_;
  int stack_depth_ = 1;
};

/// Returns a launch of a kernel in typed_elementwise.cl. `inputs` broadcast to the shape of `y`.
Launch make_typed_launch(const Target& target, const char* kernel_name, std::vector<DeviceTensor> inputs,
                         const DeviceTensor& y, Opcode opcode = op_load);

/// Returns a launch that copies `x` to `y`, converting its element type. They have one shape, and any strides.
Launch make_copy_launch(const Target& target, const DeviceTensor& x, const DeviceTensor& y);

}  // namespace intarsia::opencl
