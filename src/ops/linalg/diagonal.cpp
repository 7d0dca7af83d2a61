#include "ops/linalg/diagonal.h"

#include "ops/support/operand_checks.h"

namespace intarsia::ops {

Types Diagonal::infer(const Inputs& inputs) const {
  const TensorType& x = inputs.type(0);
  INTARSIA_REQUIRE(
      first >= 0 && first < second && second < x.rank() && are_dims_compatible(x.shape[first], x.shape[second]),
      "diagonal axes {} and {} must be ascending axes of equal size in {}", first, second, to_string(x));
  Shape shape = x.shape;
  shape.erase(shape.begin() + second);
  return {make_rearranged_type(x, std::move(shape))};
}

Layout Diagonal::view(const Inputs& /*inputs*/, const Layout& input, size_t /*output*/) const {
  Layout diagonal = input;
  diagonal.strides[first] += input.strides[second];
  diagonal.shape.erase(diagonal.shape.begin() + second);
  diagonal.strides.erase(diagonal.strides.begin() + second);
  return diagonal;
}

Attributes Diagonal::attributes() const { return {{"first", first}, {"second", second}}; }

}  // namespace intarsia::ops
