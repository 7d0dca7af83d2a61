#pragma once

#include "opencl/launches/target.h"

namespace intarsia::opencl {

/// How a kernel reads a weight: as [batches..., k, n], where k runs over (tap, channel).
struct WeightPacking {
  Layout source;  ///< The dense weight, viewed as [batches..., n, taps, channels].
  int64_t column_multiple = 1;

  /// Returns the packing of B for the GEMM, whose columns are padded to whole vectors.
  static WeightPacking make_for_gemm(Layout source) { return {std::move(source), 4}; }
  /// Returns the packing that only converts the element type.
  static WeightPacking make_flat(int64_t element_count);

  int64_t get_column_count() const { return source.shape[source.rank() - 3]; }
  /// Returns the shape of a buffer that holds `column_count` columns.
  Shape get_packed_shape(int64_t column_count) const;
};

/// Returns a launch that packs the dense tensor `x` into `y`, from the column `first_column` on.
Launch make_pack_launch(const Target& target, const WeightPacking& packing, const DeviceTensor& x,
                        const DeviceTensor& y, int64_t first_column = 0);

}  // namespace intarsia::opencl
