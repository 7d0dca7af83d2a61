#include "ops/shape/transpose.h"

#include <algorithm>
#include <numeric>

#include "ops/support/operand_checks.h"

namespace intarsia::ops {
namespace {

std::vector<int64_t> make_identity_permutation(int64_t rank) {
  std::vector<int64_t> axes(rank);
  std::ranges::iota(axes, 0);
  return axes;
}

std::vector<int64_t> resolve_permutation(const Transpose& op, int64_t rank) {
  if (op.permutation.empty()) {
    std::vector<int64_t> reversed = make_identity_permutation(rank);
    std::ranges::reverse(reversed);
    return reversed;
  }
  INTARSIA_REQUIRE(std::ssize(op.permutation) == rank &&
                       std::ranges::is_permutation(op.permutation, make_identity_permutation(rank)),
                   "{} is not a permutation of {} axes", to_string(op.permutation), rank);
  return op.permutation;
}

}  // namespace

Transpose Transpose::to_channels_last(int64_t rank) {
  std::vector<int64_t> axes = make_identity_permutation(rank);
  if (rank > 2) std::rotate(axes.begin() + 1, axes.begin() + 2, axes.end());
  return {axes};
}

Transpose Transpose::to_channels_first(int64_t rank) {
  std::vector<int64_t> axes = make_identity_permutation(rank);
  if (rank > 2) std::rotate(axes.begin() + 1, axes.end() - 1, axes.end());
  return {axes};
}

Types Transpose::infer_unranked(const Inputs& inputs) const {
  TensorType type =
      make_rearranged_type_with_rank(inputs.type(0), permutation.empty() ? free_dim : std::ssize(permutation));
  resolve_permutation(*this, type.rank());
  return {std::move(type)};
}

Attributes Transpose::attributes() const { return {{"permutation", permutation}}; }

Types Transpose::infer(const Inputs& inputs) const {
  const TensorType& x = inputs.type(0);
  const std::vector<int64_t> order = resolve_permutation(*this, x.rank());
  TensorType type = x;
  for (int64_t axis = 0; axis < x.rank(); ++axis) type.shape[axis] = x.shape[order[axis]];
  if (x.quantization && !x.quantization->per_tensor()) {
    auto quantization = std::make_shared<Quantization>(*x.quantization);
    quantization->axis = std::ranges::find(order, x.quantization->axis) - order.begin();
    type.quantization = std::move(quantization);
  }
  return {std::move(type)};
}

Layout Transpose::view(const Inputs& /*inputs*/, const Layout& input, size_t /*output*/) const {
  return input.permute_axes(resolve_permutation(*this, input.rank()));
}

}  // namespace intarsia::ops
