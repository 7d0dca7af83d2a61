#include "ops/indexing/gather_scatter.h"

#include <algorithm>
#include <utility>

#include "ops/support/element_iteration.h"
#include "ops/support/operand_checks.h"

namespace intarsia::ops {
namespace {

void require_element_indices(const Inputs& inputs, int64_t axis) {
  require_integers(inputs, 1);
  const Shape& x = inputs.shape(0);
  const Shape& indices = inputs.shape(1);
  const int64_t normalized_axis = normalize_axis(axis, std::ssize(x));
  bool is_compatible = indices.size() == x.size();
  for (int64_t other = 0; is_compatible && other < std::ssize(x); ++other) {
    is_compatible = other == normalized_axis || x[other] == free_dim || indices[other] <= x[other];
  }
  INTARSIA_REQUIRE(is_compatible, "indices shape {} is incompatible with data shape {} along axis {}",
                   to_string(indices), to_string(x), axis);
}

/// Calls `visit(n, offset)` with the flat offset in x that element n of the indices addresses.
template <typename Visit>
void for_each_indexed_element(const Inputs& inputs, int64_t axis, const Visit& visit) {
  const ConstTensorRef indices = inputs[1];
  Layout base_layout = Layout::make_dense(inputs.shape(0));
  axis = normalize_axis(axis, base_layout.rank());
  const int64_t dim_size = base_layout.shape[axis];
  const int64_t stride = std::exchange(base_layout.strides[axis], 0);
  base_layout.shape = indices.shape();
  for_each_offset<1>({std::move(base_layout)}, [&](int64_t n, const auto& offsets) {
    visit(n, offsets[0] + wrap_index(indices.get_int64(n), dim_size) * stride);
  });
}

/// Returns the shape of all addressed slices, or nullopt if the index tuple length is not known yet.
std::optional<Shape> infer_indexed_slices_shape(const Inputs& inputs, int64_t batch_dims) {
  require_integers(inputs, 1);
  require_shared_batch(inputs, batch_dims);
  const Shape& x = inputs.shape(0);
  Shape shape = inputs.shape(1);
  INTARSIA_REQUIRE(batch_dims < std::ssize(shape) && shape.back() <= std::ssize(x) - batch_dims,
                   "indices shape {} is incompatible with data shape {}", to_string(shape), to_string(x));
  const int64_t tuple_length = shape.back();
  if (tuple_length == free_dim) return std::nullopt;
  shape.pop_back();
  shape.insert(shape.end(), x.begin() + batch_dims + tuple_length, x.end());
  return shape;
}

/// Calls `visit(n, offset, count)` for each slice, which spans `count` elements from flat `offset` in x and from index
/// n among the `total` addressed elements.
template <typename Visit>
void for_each_indexed_slice(const Inputs& inputs, int64_t batch_dims, int64_t total, const Visit& visit) {
  if (total == 0) return;
  const std::span x(inputs.shape(0));
  const ConstTensorRef indices = inputs[1];
  const int64_t tuple_length = indices.shape().back();
  const int64_t count = compute_dim_product(x.subspan(batch_dims + tuple_length));
  const int64_t rows = total / count;
  const int64_t rows_per_batch = rows / compute_dim_product(x.first(batch_dims));
  for (int64_t row = 0; row < rows; ++row) {
    int64_t slice = row / rows_per_batch;
    for (int64_t k = 0; k < tuple_length; ++k) {
      const int64_t dim_size = x[batch_dims + k];
      slice = slice * dim_size + wrap_index(indices.get_int64(row * tuple_length + k), dim_size);
    }
    visit(row * count, slice * count, count);
  }
}

TensorType infer_scatter_type(const Inputs& inputs, const std::optional<Shape>& updates,
                              std::optional<BinaryKind> reduction) {
  require_same_dtype(inputs, 0, 2);
  INTARSIA_REQUIRE(!updates || std::ranges::equal(*updates, inputs.shape(2), are_dims_compatible),
                   "updates must have shape {}, got {}", to_string(*updates), to_string(inputs.shape(2)));
  const TensorType& x = inputs.type(0);
  return reduction ? TensorType{x.dtype, x.shape} : make_rearranged_type(x, x.shape);
}

void scatter_range(ConstTensorRef updates, int64_t from, TensorRef target, int64_t to, int64_t count,
                   std::optional<BinaryKind> reduction) {
  if (!reduction) return copy_element_range(updates, from, target, to, count);
  for (int64_t i = 0; i < count; ++i) Binary{*reduction}.apply(target, to + i, updates, from + i, target, to + i);
}

Attribute make_reduction_attribute(std::optional<BinaryKind> reduction) {
  return {"reduction", std::string(reduction ? Binary{*reduction}.name() : "none")};
}

}  // namespace

Types GatherElements::infer(const Inputs& inputs) const {
  require_element_indices(inputs, axis);
  return {make_rearranged_type(inputs.type(0), inputs.shape(1))};
}

void GatherElements::evaluate(const Inputs& inputs, Outputs outputs) const {
  const ConstTensorRef x = inputs[0];
  for_each_indexed_element(inputs, axis,
                           [&](int64_t n, int64_t offset) { copy_element_range(x, offset, outputs[0], n); });
}

Attributes GatherElements::attributes() const { return {{"axis", axis}}; }

Types ScatterElements::infer(const Inputs& inputs) const {
  require_element_indices(inputs, axis);
  return {infer_scatter_type(inputs, inputs.shape(1), reduction)};
}

void ScatterElements::evaluate(const Inputs& inputs, Outputs outputs) const {
  const ConstTensorRef updates = inputs[2];
  copy_element_range(inputs[0], 0, outputs[0], 0, outputs[0].size());
  for_each_indexed_element(
      inputs, axis, [&](int64_t n, int64_t offset) { scatter_range(updates, n, outputs[0], offset, 1, reduction); });
}

Attributes ScatterElements::attributes() const { return {{"axis", axis}, make_reduction_attribute(reduction)}; }

Types GatherND::infer(const Inputs& inputs) const {
  const auto shape = infer_indexed_slices_shape(inputs, batch_dims);
  return {shape ? make_rearranged_type(inputs.type(0), *shape)
                : make_rearranged_type_with_rank(inputs.type(0), free_dim)};
}

void GatherND::evaluate(const Inputs& inputs, Outputs outputs) const {
  const ConstTensorRef x = inputs[0];
  for_each_indexed_slice(inputs, batch_dims, outputs[0].size(), [&](int64_t n, int64_t offset, int64_t count) {
    copy_element_range(x, offset, outputs[0], n, count);
  });
}

Attributes GatherND::attributes() const { return {{"batch_dims", batch_dims}}; }

Types ScatterND::infer(const Inputs& inputs) const {
  return {infer_scatter_type(inputs, infer_indexed_slices_shape(inputs, 0), reduction)};
}

void ScatterND::evaluate(const Inputs& inputs, Outputs outputs) const {
  const ConstTensorRef updates = inputs[2];
  copy_element_range(inputs[0], 0, outputs[0], 0, outputs[0].size());
  for_each_indexed_slice(inputs, 0, updates.size(), [&](int64_t n, int64_t offset, int64_t count) {
    scatter_range(updates, n, outputs[0], offset, count, reduction);
  });
}

Attributes ScatterND::attributes() const { return {make_reduction_attribute(reduction)}; }

}  // namespace intarsia::ops
