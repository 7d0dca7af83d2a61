#pragma once

#include "backends/cpu/task.h"
#include "base/aligned_buffer.h"
#include "base/packed_weight_cache.h"
#include "kernels/dispatch.h"
#include "kernels/gemm/gemm.h"

namespace intarsia::cpu {

/// Constant, possibly unaligned weights. Element (i, j) of the [k, n] matrix is at offset `i * k_stride + j * n_stride`
/// from `data`, in elements. For a filter, K is in [channel][tap] order.
struct WeightSource {
  const std::byte* data = nullptr;
  int64_t k = 0;
  int64_t k_stride = 1;
  int64_t n = 0;
  int64_t n_stride = 1;
  int64_t taps = 1;
  int64_t groups = 1;
  /// The length of the K runs, in packed order, that are always contiguous in A. 1 disables K interleaving.
  int64_t contiguous_k = 1;
  const std::byte* bias = nullptr;
  int64_t nr = 0;                      ///< Panel width. Zero selects `GemmKernels::nr`.
  PackedWeightCache* cache = nullptr;  ///< Optional cache for the packed weights. Valid only during model load.

  WeightSource with_cache(PackedWeightCache* cache) const {
    WeightSource source = *this;
    source.cache = cache;
    return source;
  }
};

/// Packs a range of columns as [tap][channel][column], with the columns padded to a multiple of the vector length.
class FloatPanelPacker {
 public:
  FloatPanelPacker(const WeightSource& source, int64_t nr, const kernels::Kernels& kernels);
  void pack(int64_t first_column, int64_t column_count, float* panel) const;

 private:
  const WeightSource& source_;
  const kernels::Kernels& kernels_;
  AlignedBuffer channel_major_;
};

/// Weights and bias packed for the GEMM microkernel: consecutive column panels, with K in [tap][channel] order. No
/// panel spans two groups.
class PackedMatrix {
 public:
  struct Panel {
    const float* weights;
    const float* bias;
    int64_t group;
    int64_t first_column;
    int64_t column_count;
    int64_t width;  ///< Weights per k: `column_count` plus padding to full vectors.
  };

  /// Transforms each panel's weights from [tap][count] to [plane][count].
  struct Transform {
    int64_t planes;
    FunctionRef<void(const float* taps, int64_t count, float* planes)> apply;
  };

  PackedMatrix(const WeightSource& source, const kernels::Kernels& kernels, std::optional<Transform> transform = {});

  std::span<const Panel> panels() const { return panels_; }
  int64_t kr() const { return kr_; }
  int64_t contiguous_k() const { return contiguous_k_; }
  /// Includes the zeros that pad each contiguous run to a multiple of `kr`.
  int64_t k_size() const { return k_size_; }
  int64_t bytes() const { return static_cast<int64_t>(weights_.bytes.size()); }

 private:
  void pack_panels(const WeightSource& source, const kernels::Kernels& kernels,
                   const std::optional<Transform>& transform, float* weights) const;
  void interleave_k(const kernels::Kernels& kernels, PackedWeightCache* cache);

  int64_t contiguous_k_;
  int64_t kr_ = 1;
  int64_t k_size_;
  PackedBytes weights_;
  AlignedBuffer bias_;
  std::vector<Panel> panels_;
};

}  // namespace intarsia::cpu
