// Benchmarks the fp32 GEMM with packed weights, as a percentage of the core's peak FLOP/s. The Winograd inner-product
// algorithm executes fewer multiplies than are counted, so it can exceed 100%.

#include <benchmark/benchmark.h>

#include "backends/cpu/gemm/algorithm.h"
#include "peak_flops.h"

namespace intarsia::bench {
namespace {

AlignedBuffer make_test_buffer(int64_t count) {
  AlignedBuffer buffer(count * sizeof(float));
  for (int64_t i = 0; i < count; ++i) buffer.as<float>()[i] = static_cast<float>(i * 37 % 101 - 50) / 64;
  return buffer;
}

void gemm(benchmark::State& state, const cpu::GemmAlgorithm& algorithm) {
  const kernels::Kernels& kernels = kernels::select_best_kernels();
  static const double peak_flops = measure_peak_flops(kernels);
  const int64_t m = state.range(0);
  const int64_t k = state.range(1);
  const int64_t n = state.range(2);
  const AlignedBuffer a = make_test_buffer(m * k);
  const AlignedBuffer b = make_test_buffer(k * n);
  const AlignedBuffer c = make_test_buffer(m * n);
  const auto geometry = cpu::WindowGeometry::make_pointwise({m, 1, k}, n);
  if (!algorithm.estimate_cycles(geometry, kernels)) return state.SkipWithError("not for this processor");
  const auto weights =
      algorithm.pack(geometry, {.data = b.data(), .k = k, .k_stride = n, .n = n, .contiguous_k = k}, kernels);
  const cpu::Activation activation(std::nullopt, kernels);
  const cpu::WindowViews views{.input = {0, DataType::float32, Layout::make_dense({m, 1, k})},
                               .output = {1, DataType::float32, Layout::make_dense({m, 1, n})}};
  const cpu::Task task = weights->make_task(geometry, views, activation);
  const AlignedBuffer scratch(task.scratch_bytes);

  std::byte* const buffers[] = {a.data(), c.data(), scratch.data()};
  const cpu::OperandLocation input{.buffer = 0, .row_bytes = k * int64_t{sizeof(float)}};
  const cpu::OperandLocation output{.buffer = 1, .row_bytes = n * int64_t{sizeof(float)}};
  const cpu::OperandLocation scratch_location{.buffer = 2};
  while (state.KeepRunning())
    task.kernel->run({buffers, 0, &input, &output, scratch_location}, {0, task.rows}, {0, task.column_blocks});

  const auto flop_count = static_cast<double>(2 * task.multiply_adds);
  state.counters["FLOP"] = {flop_count, benchmark::Counter::kIsIterationInvariantRate};
  state.counters["percent_of_ceiling"] = {100 * flop_count / peak_flops, benchmark::Counter::kIsIterationInvariantRate};
}

void add_shapes(benchmark::internal::Benchmark* benchmark) {
  benchmark->ArgNames({"M", "K", "N"})
      ->Args({126, 384, 1536})
      ->Args({128, 1536, 384})
      ->Args({256, 256, 256})
      ->Args({1024, 1024, 1024})
      ->Args({3136, 64, 256})
      ->Args({49, 2048, 512})
      ->Args({197, 771, 1001})
      ->Args({12544, 16, 96})
      ->Args({12544, 32, 16})
      ->Unit(benchmark::kMicrosecond);
}

BENCHMARK_CAPTURE(gemm, plain, cpu::implicit_gemm_algorithm)->Apply(add_shapes);
BENCHMARK_CAPTURE(gemm, paired, cpu::inner_product_algorithm)->Apply(add_shapes);

}  // namespace
}  // namespace intarsia::bench
