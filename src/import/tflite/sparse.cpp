#include "import/tflite/sparse.h"

#include <algorithm>
#include <numeric>

#include "base/layout.h"

namespace intarsia::tflite {
namespace {

std::vector<int64_t> read_index_list(schema::IndexList type, const void* list) {
  switch (list ? type : schema::IndexList::NONE) {
    case schema::IndexList::Int32List: return to_vector(static_cast<const schema::Int32List*>(list)->values());
    case schema::IndexList::Uint16List: return to_vector(static_cast<const schema::Uint16List*>(list)->values());
    case schema::IndexList::Uint8List: return to_vector(static_cast<const schema::Uint8List*>(list)->values());
    default: return {};
  }
}

/// Returns the dense tensor's layout, with one axis per tree level.
Layout compute_level_layout(const Shape& shape, const schema::Sparsity& sparsity) {
  const Shape order = to_vector(sparsity.order());
  const Shape blocked = to_vector(sparsity.blocked_axes());
  Shape axes(shape.size() + blocked.size());
  std::ranges::iota(axes, 0);
  INTARSIA_REQUIRE(blocked.size() <= shape.size() && std::ranges::is_permutation(order, axes) &&
                       get_size(sparsity.levels()) == order.size(),
                   "a sparse tensor must have one level per axis and per block dimension");
  Layout layout = Layout::make_dense(shape);
  for (const int64_t axis : blocked) {
    const int64_t block = sparsity.levels()->Get(std::ranges::find(order, layout.rank()) - order.begin())->extent();
    INTARSIA_REQUIRE(axis >= 0 && axis < std::ssize(shape) && block >= 1 && layout.shape[axis] % block == 0,
                     "block size {} is invalid for axis {} of sparse tensor shape {}", block, axis, to_string(shape));
    const int64_t stride = layout.strides[axis];
    layout.shape[axis] /= block;
    layout.strides[axis] *= block;
    layout.shape.push_back(block);
    layout.strides.push_back(stride);
  }
  return layout.permute_axes(order);
}

/// An upper bound on the node count of any level: the value count, or the largest segment count.
size_t compute_max_level_nodes(const schema::Sparsity& sparsity, size_t value_count) {
  size_t max_nodes = value_count;
  for (size_t i = 0; i < get_size(sparsity.levels()); ++i) {
    const schema::SparseLevel& level = *sparsity.levels()->Get(i);
    max_nodes = std::max(max_nodes, read_index_list(level.segments_type(), level.segments()).size());
  }
  return max_nodes;
}

/// Returns the dense offset of each node of `level`, given the offsets of its `parents`.
std::vector<int64_t> compute_child_offsets(const std::vector<int64_t>& parents, const schema::SparseLevel& level,
                                           int64_t dim_size, int64_t stride) {
  std::vector<int64_t> children;
  if (!level.compressed()) {
    for (const int64_t parent : parents) {
      for (int64_t i = 0; i < dim_size; ++i) children.push_back(parent + i * stride);
    }
    return children;
  }
  const std::vector<int64_t> segments = read_index_list(level.segments_type(), level.segments());
  const std::vector<int64_t> indices = read_index_list(level.indices_type(), level.indices());
  INTARSIA_REQUIRE(segments.size() == parents.size() + 1 && std::ranges::is_sorted(segments) && segments.front() >= 0 &&
                       segments.back() <= std::ssize(indices),
                   "sparse tensor array_segments are inconsistent with array_indices");
  for (size_t parent = 0; parent < parents.size(); ++parent) {
    INTARSIA_REQUIRE(segments[parent + 1] - segments[parent] <= dim_size,
                     "sparse tensor segment {} has more indices than the dimension size {}", parent, dim_size);
    for (int64_t i = segments[parent]; i < segments[parent + 1]; ++i) {
      INTARSIA_REQUIRE(indices[i] >= 0 && indices[i] < dim_size, "sparse tensor index {} is out of range [0, {})",
                       indices[i], dim_size);
      children.push_back(parents[parent] + indices[i] * stride);
    }
  }
  return children;
}

}  // namespace

TensorPtr densify(const TensorType& type, const schema::Sparsity& sparsity, std::span<const std::byte> values) {
  if (type.element_count() == 0) return Tensor::allocate(type);
  const Layout levels = compute_level_layout(type.shape, sparsity);
  const size_t size = size_of(type.dtype);
  const size_t max_nodes = compute_max_level_nodes(sparsity, values.size() / size);
  std::vector<int64_t> offsets{0};
  for (int64_t i = 0; i < levels.rank(); ++i) {
    const schema::SparseLevel& level = *sparsity.levels()->Get(i);
    INTARSIA_REQUIRE(level.compressed() || offsets.size() * levels.shape[i] <= max_nodes,
                     "level {} of a sparse tensor has more indices than stored values", i);
    offsets = compute_child_offsets(offsets, level, levels.shape[i], levels.strides[i]);
  }
  INTARSIA_REQUIRE(offsets.size() * size == values.size(),
                   "sparse tensor has {} indices, which does not match its {} bytes of values", offsets.size(),
                   values.size());
  auto tensor = Tensor::allocate(type);
  std::byte* dense = tensor->mutable_ref().data();
  std::memset(dense, 0, type.byte_size());
  for (size_t i = 0; i < offsets.size(); ++i) std::memcpy(dense + offsets[i] * size, &values[i * size], size);
  return tensor;
}

}  // namespace intarsia::tflite
