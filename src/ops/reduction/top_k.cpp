#include "ops/reduction/top_k.h"

#include <algorithm>

#include "ops/support/element_iteration.h"
#include "ops/support/operand_checks.h"

namespace intarsia::ops {

Types TopK::infer(const Inputs& inputs) const {
  const TensorType& x = inputs.type(0);
  require_one_element(inputs, 1);
  const auto k = inputs.get_int64s(1);
  Shape shape = x.shape;
  int64_t& dim_size = shape[normalize_axis(axis, x.rank())];
  INTARSIA_REQUIRE(!k || ((*k)[0] >= 0 && (dim_size == free_dim || (*k)[0] <= dim_size)),
                   "k={} is out of range for axis {} of {}", (*k)[0], axis, to_string(x));
  dim_size = k ? (*k)[0] : free_dim;
  return {make_rearranged_type(x, shape), {DataType::int64, shape}};
}

Types TopK::infer_unranked(const Inputs& inputs) const {
  return {make_rearranged_type_with_rank(inputs.type(0), free_dim), TensorType::unranked(DataType::int64)};
}

void TopK::evaluate(const Inputs& inputs, Outputs outputs) const {
  const ConstTensorRef x = inputs[0];
  const AxisDecomposition from(x.shape(), axis);
  const AxisDecomposition to(outputs[0].shape(), axis);
  std::vector<std::pair<int64_t, int64_t>> ranked(from.axis_size);
  from.for_each_outer_inner([&](int64_t o, int64_t i) {
    for (int64_t index = 0; index < from.axis_size; ++index) {
      const int64_t key = compute_sort_key(x, from.at(o, index, i));
      ranked[index] = {largest ? ~key : key, index};
    }
    std::partial_sort(ranked.begin(), ranked.begin() + to.axis_size, ranked.end());
    for (int64_t output_index = 0; output_index < to.axis_size; ++output_index) {
      copy_element_range(x, from.at(o, ranked[output_index].second, i), outputs[0], to.at(o, output_index, i));
      outputs[1].store(to.at(o, output_index, i), ranked[output_index].second);
    }
  });
}

Attributes TopK::attributes() const { return {{"axis", axis}, {"largest", int64_t{largest}}}; }

}  // namespace intarsia::ops
