#pragma once

#include "opencl/launches/target.h"

namespace intarsia::opencl {

/// What the choice of a tiling depends on.
struct GemmProblem {
  int64_t batch_count = 1;
  int64_t m = 0;
  int64_t n = 0;
  int64_t k = 0;
  int window_rank = 0;  ///< Zero if A is a plain matrix.
  bool has_vector_loads = true;
};

/// A tiling of kernels/gemm.cl. Every count is a power of two.
struct GemmConfig {
  bool is_staged = false;  ///< Whether operands pass through local memory.
  int tile_m = 1;          ///< Rows for each work-item.
  int tile_n = 4;          ///< Columns for each work-item, at least 4.
  int items_m = 1;         ///< Work-items along m in a work-group.
  int items_n = 1;
  int split_k = 1;  ///< Slices of k in a work-group, each with its own work-items.
  int steps = 1;    ///< Steps of four k that each slice takes in one iteration of the main loop.

  int get_block_m() const { return items_m * tile_m; }
  int get_block_n() const { return items_n * tile_n; }
  int get_block_k() const { return split_k * steps * 4; }
  int get_group_size() const { return items_m * items_n * split_k; }

  bool is_supported(const Device& device) const;
  void define_macros(Launch& launch) const;
  bool operator==(const GemmConfig&) const = default;
};

/// Returns the tilings that `device` can run.
std::vector<GemmConfig> get_gemm_configs(const Device& device);

/// Returns the tiling with the lowest estimated time. The choice is deterministic, and so are the results.
GemmConfig select_gemm_config(const Target& target, const GemmProblem& problem);

}  // namespace intarsia::opencl
