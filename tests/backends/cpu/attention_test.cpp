#include "ops/attention/attention.h"

#include <gtest/gtest.h>

#include <cmath>

#include "backends/cpu/harness.h"
#include "ops/elementwise/unary.h"
#include "ops/shape/reshape.h"
#include "ops/shape/transpose.h"

namespace intarsia::testing {
namespace {

TEST(CpuAttention, HandlesOddSizesMasksAndSharedHeads) {
  for (uint32_t seed = 0; seed < 40; ++seed) {
    KernelCase test(seed);
    const int64_t queries = test.random_choice({1, 3, 5, 17, 70});
    const int64_t keys = test.random_choice({1, 7, 33, 97, 200});
    const int64_t head_size = test.random_choice({1, 8, 19, 40});
    const int64_t key_heads = test.random_int(1, 2);
    const Shape masks[] = {{keys}, {queries, keys}, {2, queries, 1}};
    Value* mask = seed % 4 == 3 ? nullptr : test.input({DataType::float32, masks[seed % 4]}, -4, 4);
    test.check({test.add(ops::Attention{0.7, seed % 3 == 0},
                         {test.input({2, queries, head_size}), test.input({key_heads, keys, head_size}),
                          test.input({key_heads, keys, test.random_choice({1, 13, 32, 50, 90})}), mask})},
               5e-6);
  }
}

TEST(CpuAttention, HandlesFullyMaskedRows) {
  for (const int64_t queries : {1, 3, 20}) {
    KernelCase test;
    // All keys are masked for the first query, and the first block of keys for the others.
    std::vector<double> mask_values(queries * 110, -INFINITY);
    for (int64_t query = 1; query < queries; ++query)
      mask_values[query * 110 + 100] = mask_values[query * 110 + 109] = 0;
    Value* mask = test.input(Tensor::from_doubles({DataType::float32, {queries, 110}}, mask_values));
    const std::vector<Value*> inputs = {test.input({queries, 8}), test.input({110, 8}), test.input({110, 5}), mask};
    test.check({test.add(ops::Attention{}, inputs), test.add(ops::Attention{.zero_masked_rows = true}, inputs)});
  }
}

TEST(CpuAttention, SplitsAndMergesHeadsWithoutCopy) {
  KernelCase test;
  const ops::Transpose swap{{0, 2, 1, 3}};
  const auto split_heads = [&] { return test.add(swap, {test.input({2, 50, 3, 16})}); };
  Value* y = test.add(swap, {test.add(ops::Attention{0.25}, {split_heads(), split_heads(), split_heads()})});
  test.check({test.add(ops::Unary{}, {test.add(ops::Reshape{}, {y, test.index_constant({2, 50, 48})})})});
  EXPECT_EQ(test.kernels(), (std::vector<std::string>{"attention", "elementwise"}));
}

}  // namespace
}  // namespace intarsia::testing
