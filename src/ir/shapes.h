#pragma once

#include "intarsia/types.h"

/// Shape arithmetic for type inference. Every function propagates `free_dim`.
namespace intarsia {

/// Maps an axis in [-rank, rank) to [0, rank), or throws.
int64_t normalize_axis(int64_t axis, int64_t rank);

/// The product of `dims`: 0 if any is 0, and otherwise `free_dim` if any is free.
int64_t compute_dim_product(std::span<const int64_t> dims);

/// Whether two dimensions can be equal at run time.
constexpr bool are_dims_compatible(int64_t a, int64_t b) { return a == b || a == free_dim || b == free_dim; }

/// Broadcasts two shapes by NumPy's rules. Throws if they are incompatible.
Shape broadcast_shapes(const Shape& a, const Shape& b);

/// Increments a row-major `index` within `shape`. After the last element, resets it to zero and returns false.
bool increment_index(std::span<int64_t> index, std::span<const int64_t> shape);

}  // namespace intarsia
