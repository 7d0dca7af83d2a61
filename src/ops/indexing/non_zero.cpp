#include "ops/indexing/non_zero.h"

namespace intarsia::ops {

Types NonZero::infer(const Inputs& inputs) const { return {{DataType::int64, {inputs.rank(0), free_dim}}}; }

Types NonZero::infer_unranked(const Inputs& /*inputs*/) const { return {{DataType::int64, {free_dim, free_dim}}}; }

std::vector<TensorPtr> NonZero::compute(const Inputs& inputs) const {
  const ConstTensorRef x = inputs[0];
  std::vector<int64_t> offsets;
  for (int64_t n = 0, size = x.size(); n < size; ++n) {
    if (x.get_double(n) != 0) offsets.push_back(n);
  }
  const int64_t count = std::ssize(offsets);
  const auto result = Tensor::allocate({DataType::int64, {x.rank(), count}});
  for (int64_t axis = x.rank(); axis-- > 0;) {
    for (int64_t i = 0; i < count; ++i) {
      result->mutable_ref().store(axis * count + i, offsets[i] % x.shape()[axis]);
      offsets[i] /= x.shape()[axis];
    }
  }
  return {result};
}

}  // namespace intarsia::ops
