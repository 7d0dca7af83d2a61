#include "ops/shape/depth_to_space.h"

#include "base/checked_math.h"
#include "ops/support/operand_checks.h"

namespace intarsia::ops {
namespace {

TensorType infer_block_rearrange_type(const TensorType& x, int64_t block, bool channels_last, bool to_space) {
  INTARSIA_REQUIRE(x.rank() == 4, "input must have rank 4, got {}", to_string(x));
  INTARSIA_REQUIRE(block > 0, "block size must be positive, got {}", block);
  Shape shape = x.shape;
  for (int64_t axis = 1; axis < 4; ++axis) {
    if (shape[axis] == free_dim) continue;
    const bool is_channels = axis == (channels_last ? 3 : 1);
    const int64_t factor = is_channels ? checked_mul(block, block) : block;
    const bool shrinks = is_channels == to_space;
    INTARSIA_REQUIRE(!shrinks || shape[axis] % factor == 0, "axis {} of {} is not a multiple of {}", axis, to_string(x),
                     factor);
    shape[axis] = shrinks ? shape[axis] / factor : checked_mul(shape[axis], factor);
  }
  return make_rearranged_type(x, std::move(shape));
}

/// Splits `axis` of size n into two axes, [n / count, count].
Layout split_layout_axis(Layout layout, int64_t axis, int64_t count) {
  layout.shape.insert(layout.shape.begin() + axis + 1, count);
  layout.strides.insert(layout.strides.begin() + axis + 1, int64_t{layout.strides[axis]});
  layout.shape[axis] = count == 0 ? 0 : layout.shape[axis] / count;
  layout.strides[axis] *= count;
  return layout;
}

Layout permute_layout(const Layout& layout, const std::vector<int64_t>& order) { return layout.permute_axes(order); }

}  // namespace

Types DepthToSpace::infer(const Inputs& inputs) const {
  return {infer_block_rearrange_type(inputs.type(0), block, channels_last, true)};
}

Layout DepthToSpace::view(const Inputs& /*inputs*/, const Layout& input, size_t /*output*/) const {
  const Layout image = channels_last ? input : permute_layout(input, {0, 2, 3, 1});
  // Both modes produce [N, H, W, row, column, C].
  const Layout split =
      channel_major
          ? permute_layout(split_layout_axis(split_layout_axis(image, 3, block), 3, block), {0, 1, 2, 4, 5, 3})
          : split_layout_axis(split_layout_axis(image, 3, image.shape[3] / block / block), 3, block);
  return channels_last ? permute_layout(split, {0, 1, 3, 2, 4, 5}) : permute_layout(split, {0, 5, 1, 3, 2, 4});
}

Attributes DepthToSpace::attributes() const {
  return {{"block", block}, {"channels_last", int64_t{channels_last}}, {"channel_major", int64_t{channel_major}}};
}

Types SpaceToDepth::infer(const Inputs& inputs) const {
  return {infer_block_rearrange_type(inputs.type(0), block, channels_last, false)};
}

Layout SpaceToDepth::view(const Inputs& /*inputs*/, const Layout& input, size_t /*output*/) const {
  const Layout image = channels_last ? input : permute_layout(input, {0, 2, 3, 1});
  const Layout split = split_layout_axis(split_layout_axis(image, 2, block), 1, block);  // [N, H, row, W, column, C]
  return channels_last ? permute_layout(split, {0, 1, 3, 2, 4, 5}) : permute_layout(split, {0, 2, 4, 5, 1, 3});
}

Attributes SpaceToDepth::attributes() const { return {{"block", block}, {"channels_last", int64_t{channels_last}}}; }

}  // namespace intarsia::ops
