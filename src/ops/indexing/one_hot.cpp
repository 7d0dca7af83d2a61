#include "ops/indexing/one_hot.h"

#include "ops/support/element_iteration.h"
#include "ops/support/operand_checks.h"

namespace intarsia::ops {

Types OneHot::infer(const Inputs& inputs) const {
  require_one_element(inputs, 1);
  INTARSIA_REQUIRE(are_dims_compatible(compute_dim_product(inputs.shape(2)), 2),
                   "values must have 2 elements (off_value, on_value), got {}", to_string(inputs.type(2)));
  const auto depth = inputs.value(1);
  INTARSIA_REQUIRE(!depth || depth->get_int64(0) >= 0, "depth must be non-negative, got {}", depth->get_int64(0));
  Shape shape = inputs.shape(0);
  shape.insert(shape.begin() + normalize_axis(axis, std::ssize(shape) + 1), depth ? depth->get_int64(0) : free_dim);
  return {make_rearranged_type(inputs.type(2), std::move(shape))};
}

Types OneHot::infer_unranked(const Inputs& inputs) const {
  return {make_rearranged_type_with_rank(inputs.type(2), free_dim)};
}

void OneHot::evaluate(const Inputs& inputs, Outputs outputs) const {
  const ConstTensorRef indices = inputs[0];
  const ConstTensorRef values = inputs[2];
  const AxisDecomposition to(outputs[0].shape(), axis);
  to.for_each_outer_inner([&](int64_t o, int64_t i) {
    int64_t hot_index = indices.get_int64(o * to.inner + i);
    if (hot_index < 0 && wrap_negative) hot_index += to.axis_size;
    for (int64_t index = 0; index < to.axis_size; ++index)
      copy_element_range(values, index == hot_index, outputs[0], to.at(o, index, i));
  });
}

Attributes OneHot::attributes() const { return {{"axis", axis}, {"wrap_negative", int64_t{wrap_negative}}}; }

}  // namespace intarsia::ops
