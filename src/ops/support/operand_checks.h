#pragma once

#include "base/error.h"
#include "ir/op.h"
#include "ir/shapes.h"

/// Operand checks and type helpers shared by the operators' type inference.
namespace intarsia::ops {

/// The maximum rank of a tensor.
inline constexpr int64_t max_tensor_rank = 64;

void require_same_dtype(const Inputs& inputs, size_t first, size_t second);
void require_integers(const Inputs& inputs, size_t index);
void require_one_element(const Inputs& inputs, size_t index);
/// Throws unless the first `count` dimensions of inputs 0 and 1 match.
void require_shared_batch(const Inputs& inputs, int64_t count);

/// Returns the length, possibly `free_dim`, of an integer list input such as a shape or axes. A scalar has length 1.
int64_t get_list_length(const Inputs& inputs, size_t index);

/// Returns the values of an integer list input, or nullopt if they are not known yet.
std::optional<std::vector<int64_t>> get_list_values(const Inputs& inputs, size_t index);

/// Returns a shape input, with `free_dim` for unknown values, or nullopt if its length is unknown too.
std::optional<Shape> get_shape_operand(const Inputs& inputs, size_t index);

/// Returns a mask of length `rank` with `axes` set. Throws if an axis is out of range or repeated.
std::vector<bool> make_axis_mask(std::span<const int64_t> axes, int64_t rank);

/// Returns the output type of a data-movement op on `x`. Only per-tensor quantization is preserved.
TensorType make_rearranged_type(const TensorType& x, Shape shape);

/// As `make_rearranged_type`, with `rank` dynamic dimensions, or unranked if `rank` is `free_dim`.
TensorType make_rearranged_type_with_rank(const TensorType& x, int64_t rank);

[[noreturn]] void fail_out_of_range(int64_t index, int64_t axis_size);

/// Maps an index in [-axis_size, axis_size) to [0, axis_size), or throws.
inline int64_t wrap_index(int64_t index, int64_t axis_size) {
  if (index < -axis_size || index >= axis_size) fail_out_of_range(index, axis_size);
  return index < 0 ? index + axis_size : index;
}

}  // namespace intarsia::ops
