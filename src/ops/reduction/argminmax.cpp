#include "ops/reduction/argminmax.h"

#include "base/error.h"
#include "ops/support/element_iteration.h"

namespace intarsia::ops {

Types ArgMinMax::infer(const Inputs& inputs) const {
  Shape shape = inputs.shape(0);
  const int64_t normalized_axis = normalize_axis(axis, std::ssize(shape));
  const bool empty = shape[normalized_axis] == 0;
  shape[normalized_axis] = 1;
  INTARSIA_REQUIRE(!empty || compute_dim_product(shape) <= 0, "cannot reduce empty axis {} of {}", axis,
                   to_string(inputs.type(0)));
  if (!keep_dims) shape.erase(shape.begin() + normalized_axis);
  return {{DataType::int64, std::move(shape)}};
}

Types ArgMinMax::infer_unranked(const Inputs& /*inputs*/) const { return {TensorType::unranked(DataType::int64)}; }

void ArgMinMax::evaluate(const Inputs& inputs, Outputs outputs) const {
  const ConstTensorRef x = inputs[0];
  const AxisDecomposition from(x.shape(), axis);
  from.for_each_outer_inner([&](int64_t o, int64_t i) {
    int64_t best = 0;
    int64_t best_key = INT64_MIN;
    for (int64_t index = 0; index < from.axis_size; ++index) {
      const int64_t key = compute_sort_key(x, from.at(o, index, i)) ^ (largest ? 0 : -1);
      if (key > best_key || (key == best_key && select_last_index)) {
        best = index;
        best_key = key;
      }
    }
    outputs[0].store(o * from.inner + i, best);
  });
}

Attributes ArgMinMax::attributes() const {
  return {{"axis", axis}, {"keep_dims", int64_t{keep_dims}}, {"last_of_equals", int64_t{select_last_index}}};
}

}  // namespace intarsia::ops
