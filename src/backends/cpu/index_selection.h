#pragma once

#include "base/layout.h"
#include "ir/op.h"
#include "ops/support/operand_checks.h"

/// Index arithmetic shared by Gather, GatherND and ScatterND.
namespace intarsia::cpu {

inline bool is_index_type(DataType dtype) { return dtype == DataType::int32 || dtype == DataType::int64; }

/// Converts index tuples to offsets. Throws if an index is out of range.
struct IndexMapper {
  DataType dtype;
  Shape dims;  ///< One per index in a tuple.
  std::vector<int64_t> strides;

  void compute_offsets(const std::byte* indices, int64_t first, std::span<int64_t> results) const {
    dtype == DataType::int32 ? compute_offsets(reinterpret_cast<const int32_t*>(indices), first, results)
                             : compute_offsets(reinterpret_cast<const int64_t*>(indices), first, results);
  }

  template <typename Index>
  void compute_offsets(const Index* indices, int64_t first, std::span<int64_t> results) const {
    indices += first * dims.size();
    for (int64_t& result : results) {
      result = 0;
      for (size_t i = 0; i < dims.size(); ++i) result += ops::wrap_index(*indices++, dims[i]) * strides[i];
    }
  }
};

/// Returns the IndexMapper for axes [first, first + count) of `x`, with strides multiplied by `scale`.
IndexMapper make_index_mapper(DataType dtype, const Layout& x, int64_t first, int64_t count, int64_t scale = 1);

/// The slices of x that an operator gathers or scatters. The index tuples have shape `tuple_shape`; each addresses
/// `depth` axes, starting at `axis`.
struct Selection {
  int64_t axis;
  int64_t depth;
  Shape tuple_shape;

  Selection(const Op& op, int64_t rank, const Shape& indices);

  /// Returns the slices as a view of `x` if the indices are constant and evenly spaced, as in an exported slice. If
  /// `distinct`, the view must not contain any element twice.
  std::optional<Layout> try_make_view(const Layout& x, const Operand& indices, bool distinct) const;
};

}  // namespace intarsia::cpu
