#pragma once

#include "backends/cpu/activation.h"
#include "backends/cpu/gemm/packed_matrix.h"
#include "backends/cpu/window_geometry.h"

namespace intarsia::cpu {

/// The weights of a float MatMul or convolution, packed for one algorithm.
class PackedF32Weights {
 public:
  virtual ~PackedF32Weights() = default;
  /// This object and `activation` must outlive the task.
  virtual Task make_task(const WindowGeometry& geometry, const WindowViews& views,
                         const Activation& activation) const = 0;
};

/// A float MatMul or convolution algorithm built on the GEMM microkernel.
struct GemmAlgorithm {
  /// Returns the estimated single-core cycle count, or nullopt if the algorithm does not support `geometry`.
  std::optional<int64_t> (*estimate_cycles)(const WindowGeometry& geometry, const kernels::Kernels& kernels);
  std::unique_ptr<PackedF32Weights> (*pack)(const WindowGeometry& geometry, const WeightSource& source,
                                            const kernels::Kernels& kernels);
};

/// Implements `GemmAlgorithm::pack` for an algorithm whose weights are a PackedMatrix.
template <auto PackMatrix, auto MakeTask>
std::unique_ptr<PackedF32Weights> pack_as_matrix(const WindowGeometry& geometry, const WeightSource& source,
                                                 const kernels::Kernels& kernels) {
  struct Packed final : PackedF32Weights {
    Packed(PackedMatrix weights, const kernels::Kernels& kernels) : weights(std::move(weights)), kernels(kernels) {}
    Task make_task(const WindowGeometry& geometry, const WindowViews& views,
                   const Activation& activation) const override {
      return MakeTask(geometry, views, weights, activation, kernels);
    }
    PackedMatrix weights;
    const kernels::Kernels& kernels;
  };
  return std::make_unique<Packed>(PackMatrix(geometry, source, kernels), kernels);
}

extern const GemmAlgorithm inner_product_algorithm;
extern const GemmAlgorithm bfloat16_algorithm;
extern const GemmAlgorithm implicit_gemm_algorithm;

/// The size assumed for a dynamic dimension: large enough that an algorithm with fewer multiplies is selected if it is
/// ever faster.
inline constexpr int64_t default_dim_size = 64;

/// Returns the fastest of the algorithms above for `geometry`.
const GemmAlgorithm& select_gemm_algorithm(const WindowGeometry& geometry, const kernels::Kernels& kernels);

/// Returns the fastest of `initial`, which must support `geometry`, and `candidates`. Each candidate uses more memory
/// or has more rounding error than the preceding ones, so it must be faster by 1 / `margin`.
const GemmAlgorithm& select_fastest_algorithm(const GemmAlgorithm& initial,
                                              std::initializer_list<const GemmAlgorithm*> candidates, int64_t margin,
                                              const WindowGeometry& geometry, const kernels::Kernels& kernels);

/// Returns the estimated cycle count of an [m, k] x [k, n] GEMM whose weights are not in cache.
int64_t estimate_gemm_cycles(int64_t m, int64_t k, int64_t n, const kernels::Kernels& kernels);

}  // namespace intarsia::cpu
