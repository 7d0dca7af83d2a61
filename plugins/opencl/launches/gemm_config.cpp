#include "opencl/launches/gemm_config.h"

#include <algorithm>
#include <ranges>

#include "base/checked_math.h"

namespace intarsia::opencl {
namespace {

constexpr size_t vector_bytes = sizeof(cl_float4);

// is_staged, tile_m, tile_n, items_m, items_n, split_k, steps; and the block of outputs.
constexpr GemmConfig all_configs[] = {
    {false, 1, 4, 1, 4, 16, 2},  // 1x16, for one row
    {false, 1, 4, 1, 4, 64, 2},  // 1x16
    {false, 4, 4, 2, 8, 4, 1},   // 8x32
    {false, 4, 8, 8, 8, 1, 1},   // 32x64
    {false, 4, 4, 16, 4, 1, 1},  // 64x16
    {true, 4, 4, 4, 4, 16, 4},   // 16x16
    {true, 4, 4, 8, 8, 4, 4},    // 32x32
    {true, 4, 4, 16, 8, 1, 4},   // 64x32
    {true, 8, 4, 8, 16, 2, 4},   // 64x64
    {true, 8, 8, 16, 8, 1, 4},   // 128x64
};

/// The staged operands and the partial sums use the same local memory, one after the other.
size_t get_local_bytes(const GemmConfig& config) {
  const size_t staged_vectors = config.split_k * config.steps * (config.get_block_m() + 1 + config.get_block_n());
  const size_t partial_vectors = config.split_k * config.get_block_m() * (config.get_block_n() / 4 + 2);
  return std::max(config.is_staged ? staged_vectors : 0, config.split_k > 1 ? partial_vectors : 0) * vector_bytes;
}

/// Estimates the cycles of the busiest compute unit: its throughput, or the memory latency that it cannot hide. The
/// constants are typical of a discrete GPU, and are not calibrated: bench/opencl/time_gemm.cpp measures the tilings.
double estimate_cycles(const Target& target, const GemmProblem& problem, const GemmConfig& config) {
  constexpr double memory_latency = 600;
  constexpr double global_bytes_per_cycle = 48;
  constexpr double operand_bytes_per_cycle = 128;  // Into registers, from local memory or the first-level cache.
  constexpr double outputs_per_cycle = 16;
  constexpr int resident_items = 512;
  constexpr double multiplies_per_cycle = 128;

  const double block_m = config.get_block_m();
  const double block_n = config.get_block_n();
  const double block_k = config.get_block_k();
  const int64_t group_count =
      problem.batch_count * ceil_div(problem.m, config.get_block_m()) * ceil_div(problem.n, config.get_block_n());
  const int64_t groups_per_unit = ceil_div(group_count, target.device.compute_unit_count);
  const double iteration_count = ceil_div(problem.k, config.get_block_k());

  const double element_size = get_element_size(target.real_type);
  const double gather_factor = problem.has_vector_loads ? 1 : 4;
  const double operand_bytes =
      config.get_group_size() * config.steps * vector_bytes *
      (config.is_staged ? (config.tile_m + config.tile_n) / 2.0 : config.tile_m * gather_factor + config.tile_n);
  const double iteration_cycles =
      std::max(block_m * block_n * block_k / multiplies_per_cycle, operand_bytes / operand_bytes_per_cycle) +
      (block_m * gather_factor + block_n) * block_k * element_size / global_bytes_per_cycle;
  const double epilogue_cycles = block_m * block_n * config.split_k / outputs_per_cycle;
  const int64_t wave_count = ceil_div(groups_per_unit, resident_items / config.get_group_size());
  return std::max(groups_per_unit * (iteration_count * iteration_cycles + epilogue_cycles),
                  wave_count * (iteration_count + 1) * memory_latency);
}

}  // namespace

bool GemmConfig::is_supported(const Device& device) const {
  const int max_group_size = device.has_dedicated_local_memory ? device.max_group_size : min_group_size;
  return get_group_size() <= max_group_size && get_local_bytes(*this) <= device.local_memory_size &&
         (!is_staged || device.has_dedicated_local_memory);
}

void GemmConfig::define_macros(Launch& launch) const {
  launch.define("STAGED", is_staged);
  launch.define("TILE_M", tile_m);
  launch.define("TILE_N", tile_n);
  launch.define("ITEMS_M", items_m);
  launch.define("ITEMS_N", items_n);
  launch.define("SPLIT_K", split_k);
  launch.define("STEPS", steps);
  launch.define("LOCAL_BYTES", get_local_bytes(*this));
}

std::vector<GemmConfig> get_gemm_configs(const Device& device) {
  const auto is_supported = [&](const GemmConfig& config) { return config.is_supported(device); };
  return all_configs | std::views::filter(is_supported) | std::ranges::to<std::vector>();
}

GemmConfig select_gemm_config(const Target& target, const GemmProblem& problem) {
  return std::ranges::min(get_gemm_configs(target.device), {},
                          [&](const GemmConfig& config) { return estimate_cycles(target, problem, config); });
}

}  // namespace intarsia::opencl
