#include "ops/indexing/gather.h"

#include "ops/support/element_iteration.h"
#include "ops/support/operand_checks.h"

namespace intarsia::ops {

Types Gather::infer(const Inputs& inputs) const {
  require_integers(inputs, 1);
  const TensorType& x = inputs.type(0);
  const Shape& indices = inputs.shape(1);
  const int64_t normalized_axis = normalize_axis(axis, x.rank());
  require_shared_batch(inputs, batch_dims);
  INTARSIA_REQUIRE(batch_dims <= normalized_axis, "axis={} must not be less than batch_dims={}", axis, batch_dims);
  Shape shape = x.shape;
  shape.insert(shape.erase(shape.begin() + normalized_axis), indices.begin() + batch_dims, indices.end());
  return {make_rearranged_type(x, std::move(shape))};
}

void Gather::evaluate(const Inputs& inputs, Outputs outputs) const {
  const ConstTensorRef x = inputs[0];
  const ConstTensorRef indices = inputs[1];
  const AxisDecomposition from(x.shape(), axis);
  const int64_t batches = compute_dim_product(std::span(x.shape()).first(batch_dims));
  const int64_t count = indices.size() / batches;
  for (int64_t o = 0; o < from.outer; ++o) {
    const int64_t batch = o / (from.outer / batches);
    for (int64_t k = 0; k < count; ++k) {
      const int64_t index = wrap_index(indices.get_int64(batch * count + k), from.axis_size);
      copy_element_range(x, from.at(o, index, 0), outputs[0], (o * count + k) * from.inner, from.inner);
    }
  }
}

Attributes Gather::attributes() const { return {{"axis", axis}, {"batch_dims", batch_dims}}; }

}  // namespace intarsia::ops
