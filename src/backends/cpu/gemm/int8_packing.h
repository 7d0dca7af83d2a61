#pragma once

#include "backends/cpu/gemm/int8_operands.h"

namespace intarsia::cpu {

/// Prepacks 8-bit weights (the B matrix) for the int8 GEMM microkernel: as int16 minus the zero point, or as int8 for
/// the dot-product path. Each contiguous K run is zero-padded to `lane_bytes`. It does not allocate, so it is usable
/// during inference.
class Int8PanelPacker {
 public:
  Int8PanelPacker(const WeightSource& layout, ops::QuantizedType weights, bool use_dot_product,
                  const kernels::Kernels& kernels);

  /// The padded size of one contiguous K run, and of all runs in a column.
  int64_t run_bytes() const { return run_bytes_; }
  int64_t packed_column_bytes() const { return layout_.k / layout_.contiguous_k * run_bytes_; }
  int64_t panel_bytes(int64_t column_count) const;
  int64_t scratch_bytes() const;

  /// Packs up to `nr` columns of the matrix at `data`. If `column_sums` is not null, it receives each column's sum of
  /// (weight - zero point).
  void pack(const std::byte* data, int64_t first_column, int64_t column_count, std::byte* scratch, std::byte* panel,
            int64_t* column_sums) const;

 private:
  /// Copies the columns to `dst`, each in [tap][channel] order.
  void gather_columns(const std::byte* data, int64_t column_count, std::byte* dst) const;

  WeightSource layout_;
  ops::QuantizedType weights_;
  int32_t element_size_;
  int64_t run_bytes_;
  const kernels::Kernels& kernels_;
};

}  // namespace intarsia::cpu
