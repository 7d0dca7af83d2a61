#include "ops/linalg/matmul.h"

#include <gtest/gtest.h>

#include "backends/cpu/harness.h"
#include "kernels/dispatch.h"

namespace intarsia::testing {
namespace {

TEST(CpuMatMul, HandlesPartialTiles) {
  for (int64_t rows = 1; rows <= 17; ++rows) {
    for (const int64_t columns : {1, 2, 3, 4, 7, 8, 11, 15, 16, 17, 24, 33, 48, 63, 64, 65}) {
      KernelCase test;
      // K is large enough that a small N uses K-interleaving (kr > 1).
      const int64_t k = columns > 24 ? 5 : 80 + rows;
      test.check({test.add(ops::MatMul{}, {test.input({DataType::float32, {rows, k}}, 0, 1),
                                           test.constant({DataType::float32, {k, columns}}, 0, 1)})});
    }
  }
}

TEST(CpuMatMul, HandlesBatchesTransposesVectorsAndEpilogues) {
  for (uint32_t seed = 0; seed < 150 && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    KernelCase test(seed);
    ops::MatMul op{test.random_int(0, 1) == 1, test.random_int(0, 1) == 1};
    if (test.random_int(0, 1))
      op.activation = test.random_int(0, 1) ? ops::Unary::relu() : ops::Unary{ops::UnaryKind::leaky_relu, 0.2};
    const int64_t k = test.random_choice({1, 7, 16, 35, 600});
    const auto make_operand_shape = [&](int64_t outer, bool is_k_last) {
      const int64_t rank = test.random_choice({1, 2, 2, 2, 3, 4});
      if (rank == 1) return Shape{k};
      const Shape full = {test.random_choice({1, 2}), test.random_choice({1, 3}), is_k_last ? outer : k,
                          is_k_last ? k : outer};
      return Shape(full.end() - rank, full.end());
    };
    const int64_t columns = test.random_choice({1, 5, 16, 37, 70});
    const Shape a = make_operand_shape(test.random_choice({1, 2, 9, 20}), !op.transpose_a);
    const Shape b = make_operand_shape(columns, op.transpose_b);
    const auto make_constant_or_input = [&](const Shape& shape) {
      return test.random_int(0, 2) ? test.constant(shape) : test.input(shape);
    };
    Value* bias = b.size() > 1 && test.random_int(0, 1) ? make_constant_or_input({columns}) : nullptr;
    Value* residual = test.random_int(0, 1) ? test.input(op.infer_accumulator_shape(a, b)) : nullptr;
    // Use positive terms, so that cancellation cannot make an accumulator smaller than its rounding error.
    test.check({test.add(op, {test.input({DataType::float32, a}, 0, 1),
                              test.random_int(0, 1) ? test.constant({DataType::float32, b}, 0, 1)
                                                    : test.input({DataType::float32, b}, 0, 1),
                              bias, residual})});
  }
}

bool has_inner_product_kernel(const KernelCase& test) {
  return test.kernels() == std::vector<std::string>{"gemm.paired"};
}

bool is_inner_product_faster() { return kernels::has_separate_fadd_pipes(*kernels::get_supported_kernels().back()); }

// The tests below check their results on every CPU, and then report a skip if the kernel under test did not run.
constexpr std::string_view inner_product_skip_reason =
    "the inner-product GEMM requires AVX-512 with separate FADD pipes";

/// Returns a matrix whose element (i, j) is uniform in [-1, 1], multiplied by `scale(i, j)`.
TensorPtr make_scaled_matrix(KernelCase& test, int64_t rows, int64_t columns, double (*scale)(int64_t, int64_t)) {
  std::vector<double> values(rows * columns);
  for (int64_t i = 0; i < rows * columns; ++i) {
    values[i] = static_cast<double>(test.random_int(-9999, 9999)) / 9999 * scale(i / columns, i % columns);
  }
  return Tensor::from_doubles({DataType::float32, {rows, columns}}, values);
}

TEST(CpuInnerProductMatMul, HandlesPartialTilesAndBlocks) {
  for (uint32_t seed = 0; seed < 20; ++seed) {
    KernelCase test(seed);
    const int64_t rows = 23 + seed;
    const int64_t k = test.random_choice({97, 130, 384, 387, 801});
    const int64_t columns = test.random_choice({160, 170, 191, 209});
    Value* residual = seed % 2 ? test.input({rows, columns}) : nullptr;
    test.check({test.add(ops::MatMul{.activation = ops::Unary::relu()},
                         {test.input({rows, k}), test.constant({k, columns}), test.constant({columns}), residual})});
    EXPECT_EQ(has_inner_product_kernel(test), is_inner_product_faster());
  }
  if (!is_inner_product_faster()) GTEST_SKIP() << inner_product_skip_reason;
}

TEST(CpuInnerProductMatMul, IsAccurateForWideDynamicRange) {
  KernelCase test;
  Value* a = test.input(make_scaled_matrix(test, 40, 200, [](int64_t i, int64_t k) {
    return i == 3 ? 0 : k % 3 ? 1e-3 : 1e9;
  }));
  Value* b = test.constant(make_scaled_matrix(test, 200, 160, [](int64_t k, int64_t j) {
    return k == 5 || j == 7 ? 0 : k % 3 ? 1e3 : 1e-9;
  }));
  test.check({test.add(ops::MatMul{}, {a, b})});
  EXPECT_EQ(has_inner_product_kernel(test), is_inner_product_faster());
  if (!is_inner_product_faster()) GTEST_SKIP() << inner_product_skip_reason;
}

// With operands that are exact in bfloat16, the only error is float32 accumulation.
TEST(CpuBfloat16MatMul, HandlesPartialTilesAndBlocks) {
  const bool available = kernels::enable_bfloat16_gemm(*kernels::get_supported_kernels().back()).bfloat16 != nullptr;
  for (uint32_t seed = 0; seed < 20; ++seed) {
    KernelCase test(seed);
    test.set_precision("bf16");
    const auto make_bf16_exact_matrix = [&](int64_t rows, int64_t columns) {
      std::vector<double> values(rows * columns);
      for (double& value : values) value = static_cast<double>(test.random_int(-127, 127)) / 128;
      return Tensor::from_doubles({DataType::float32, {rows, columns}}, values);
    };
    const int64_t k = test.random_choice({63, 130, 768, 769, 1601});
    const int64_t columns = test.random_choice({29, 48, 70, 143});
    Value* a = test.input(make_bf16_exact_matrix(1 + seed, k));
    test.check({test.add(ops::MatMul{}, {a, test.constant(make_bf16_exact_matrix(k, columns)), test.constant({columns}),
                                         test.input({1 + seed, columns})})});
    EXPECT_EQ(test.kernels() == std::vector<std::string>{"gemm.bf16"}, available);
  }
  if (!available) GTEST_SKIP() << "the bfloat16 GEMM requires AVX512-BF16";
}

// A filter bank's small outputs, often followed by a logarithm, must not inherit the rounding error of its large ones.
TEST(CpuInnerProductMatMul, IsNotUsedForSparseWeights) {
  KernelCase test;
  Value* filter_bank = test.constant(
      make_scaled_matrix(test, 200, 160, [](int64_t k, int64_t j) { return k >= j && k < j + 9 ? 1.0 : 0.0; }));
  test.check({test.add(ops::MatMul{}, {test.input({40, 200}), filter_bank})});
  EXPECT_FALSE(has_inner_product_kernel(test));
  if (!is_inner_product_faster()) GTEST_SKIP() << inner_product_skip_reason;
}

}  // namespace
}  // namespace intarsia::testing
