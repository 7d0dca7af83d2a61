#include "ops/support/operand_checks.h"

#include <algorithm>

namespace intarsia::ops {
namespace {

void require_rank_within_limit(int64_t rank) {
  if (rank > max_tensor_rank) {
    fail(ErrorCode::resource_exhausted, "rank {} exceeds the limit of {} axes", rank, max_tensor_rank);
  }
}

}  // namespace

void require_same_dtype(const Inputs& inputs, size_t first, size_t second) {
  INTARSIA_REQUIRE(inputs.dtype(first) == inputs.dtype(second),
                   "inputs {} and {} must have the same dtype, got {} and {}", first, second,
                   to_string(inputs.type(first)), to_string(inputs.type(second)));
}

void require_integers(const Inputs& inputs, size_t index) {
  INTARSIA_REQUIRE(is_integer(inputs.dtype(index)), "input {} must have an integer dtype, got {}", index,
                   to_string(inputs.type(index)));
}

void require_one_element(const Inputs& inputs, size_t index) {
  INTARSIA_REQUIRE(are_dims_compatible(compute_dim_product(inputs.shape(index)), 1),
                   "input {} must have exactly one element, got {}", index, to_string(inputs.type(index)));
}

void require_shared_batch(const Inputs& inputs, int64_t count) {
  const Shape& a = inputs.shape(0);
  const Shape& b = inputs.shape(1);
  INTARSIA_REQUIRE(count >= 0 && count <= std::min(std::ssize(a), std::ssize(b)) &&
                       std::equal(a.begin(), a.begin() + count, b.begin(), are_dims_compatible),
                   "shapes {} and {} must match in their first {} (batch) dimensions", to_string(a), to_string(b),
                   count);
}

int64_t get_list_length(const Inputs& inputs, size_t index) {
  const TensorType& type = inputs.type(index);
  INTARSIA_REQUIRE(is_integer(type.dtype) && type.rank() <= 1, "input {} must be a list of integers, got {}", index,
                   to_string(type));
  return type.has_rank ? compute_dim_product(type.shape) : free_dim;
}

std::optional<std::vector<int64_t>> get_list_values(const Inputs& inputs, size_t index) {
  get_list_length(inputs, index);
  return inputs.get_int64s(index);
}

std::optional<Shape> get_shape_operand(const Inputs& inputs, size_t index) {
  const int64_t rank = get_list_length(inputs, index);
  require_rank_within_limit(rank);
  auto shape = inputs.get_int64s(index);
  if (!shape) return rank == free_dim ? std::nullopt : std::optional(Shape(rank, free_dim));
  for (const int64_t dim_size : *shape)
    INTARSIA_REQUIRE(dim_size >= 0, "shape input {} must be non-negative, got {}", index, dim_size);
  return shape;
}

std::vector<bool> make_axis_mask(std::span<const int64_t> axes, int64_t rank) {
  std::vector<bool> mask(rank);
  for (const int64_t axis : axes) {
    const int64_t normalized_axis = normalize_axis(axis, rank);
    INTARSIA_REQUIRE(!mask[normalized_axis], "axis {} is listed twice", axis);
    mask[normalized_axis] = true;
  }
  return mask;
}

TensorType make_rearranged_type(const TensorType& x, Shape shape) {
  require_rank_within_limit(std::ssize(shape));
  return {x.dtype, std::move(shape), x.quantization && x.quantization->per_tensor() ? x.quantization : nullptr};
}

TensorType make_rearranged_type_with_rank(const TensorType& x, int64_t rank) {
  require_rank_within_limit(rank);
  TensorType type = make_rearranged_type(x, Shape(std::max<int64_t>(rank, 0), free_dim));
  type.has_rank = rank != free_dim;
  return type;
}

void fail_out_of_range(int64_t index, int64_t dim_size) {
  fail(ErrorCode::invalid_argument, "index {} is out of range for an axis of size {}", index, dim_size);
}

}  // namespace intarsia::ops
