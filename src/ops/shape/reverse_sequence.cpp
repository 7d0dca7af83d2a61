#include "ops/shape/reverse_sequence.h"

#include "ops/support/element_iteration.h"
#include "ops/support/operand_checks.h"

namespace intarsia::ops {

Types ReverseSequence::infer(const Inputs& inputs) const {
  const TensorType& x = inputs.type(0);
  const int64_t axes[] = {batch_axis, time_axis};
  make_axis_mask(axes, x.rank());
  INTARSIA_REQUIRE(are_dims_compatible(get_list_length(inputs, 1), x.shape[normalize_axis(batch_axis, x.rank())]),
                   "expected one sequence length per index along axis {} of {}, got {}", batch_axis, to_string(x),
                   get_list_length(inputs, 1));
  return {make_rearranged_type(x, x.shape)};
}

void ReverseSequence::evaluate(const Inputs& inputs, Outputs outputs) const {
  const ConstTensorRef x = inputs[0];
  const AxisDecomposition batch(x.shape(), batch_axis);
  const AxisDecomposition time(x.shape(), time_axis);
  const std::vector<int64_t> lengths = inputs[1].to_int64s();
  for (const int64_t length : lengths) {
    INTARSIA_REQUIRE(length >= 0 && length <= time.axis_size,
                     "sequence length {} is out of range for a time axis of size {}", length, time.axis_size);
  }
  for (int64_t n = 0, count = x.size(); n < count; ++n) {
    const int64_t length = lengths[n / batch.inner % batch.axis_size];
    const int64_t step = n / time.inner % time.axis_size;
    copy_element_range(x, step < length ? n + (length - 1 - 2 * step) * time.inner : n, outputs[0], n);
  }
}

Attributes ReverseSequence::attributes() const { return {{"batch_axis", batch_axis}, {"time_axis", time_axis}}; }

}  // namespace intarsia::ops
