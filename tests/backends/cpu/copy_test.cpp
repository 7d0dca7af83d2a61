#include <gtest/gtest.h>

#include <algorithm>
#include <numeric>

#include "backends/cpu/harness.h"
#include "ops/shape/concat.h"
#include "ops/shape/expand.h"
#include "ops/shape/slice.h"
#include "ops/shape/transpose.h"

namespace intarsia::testing {
namespace {

constexpr DataType dtypes_by_size[] = {DataType::uint8, DataType::int16, DataType::float32, DataType::int64};

TEST(CpuCopy, TransposesSmallMatrices) {
  for (const DataType dtype : dtypes_by_size) {
    KernelCase test;
    std::vector<Value*> outputs;
    for (const int64_t rows : {2, 3, 4, 5, 16, 19, 70}) {
      for (const int64_t columns : {2, 3, 4, 9, 17, 67}) {
        outputs.push_back(test.add(ops::Transpose{{0, 2, 1}}, {test.input({dtype, {2, rows, columns}}, 0, 250)}));
      }
    }
    test.check(outputs, 0);
  }
}

TEST(CpuCopy, CopiesRowsOfVariousWidths) {
  KernelCase test;
  std::vector<Value*> parts;
  for (const int64_t width : {1, 2, 3, 4, 7, 8, 13, 16, 31, 32, 33, 64, 65, 128, 200, 2100}) {
    parts.push_back(test.input({DataType::uint8, {3, width}}, 0, 255));
  }
  test.check({test.add(ops::Concat{1}, parts)}, 0);
}

TEST(CpuCopy, HandlesStride2AndBroadcast) {
  for (const DataType dtype : dtypes_by_size) {
    KernelCase test;
    std::vector<Value*> outputs;
    for (const int64_t count : {1, 3, 4, 12, 16, 29, 64, 75}) {
      Value* x = test.input({dtype, {3, 2 * count - 1}}, 0, 250);
      outputs.push_back(test.add(ops::Slice{}, {x, test.index_constant({0}), test.index_constant({2 * count}),
                                                test.index_constant({1}), test.index_constant({2})}));
      outputs.push_back(
          test.add(ops::Expand{}, {test.input({dtype, {3, 1}}, 0, 250), test.index_constant({2, 3, count})}));
    }
    for (const int64_t repeat_count : {2, 3, 4, 5}) {
      outputs.push_back(
          test.add(ops::Expand{}, {test.input({dtype, {75, 1}}, 0, 250), test.index_constant({75, repeat_count})}));
    }
    test.check(outputs, 0);
  }
}

TEST(CpuCopy, HandlesRandomStrides) {
  for (uint32_t seed = 0; seed < 40; ++seed) {
    KernelCase test(seed);
    const int64_t rank = test.random_int(1, 5);
    Shape shape(rank);
    for (int64_t& dim : shape) dim = test.random_choice({1, 2, 3, 4, rank < 4 ? 21 : 6});
    std::vector<int64_t> order(rank);
    std::iota(order.begin(), order.end(), 0);
    for (int64_t i = 1; i < rank; ++i) std::swap(order[i], order[test.random_int(0, i)]);
    const int64_t step = test.random_choice({1, 2, -1});
    Value* x =
        test.add(ops::Slice{}, {test.input({dtypes_by_size[seed % 4], shape}, 0, 250),
                                test.index_constant({step < 0 ? -1 : 0}), test.index_constant({100 * step}),
                                test.index_constant({test.random_int(0, rank - 1)}), test.index_constant({step})});
    test.check({test.add(ops::Transpose{order}, {x})}, 0);
  }
}

TEST(CpuCopy, PartitionsLargeCopiesAcrossThreads) {
  KernelCase test;
  test.check({test.add(ops::Transpose{{1, 0}}, {test.input({301, 299})}),
              test.add(ops::Transpose{{0, 2, 3, 1}}, {test.input({1, 3, 131, 97})})},
             0);
}

}  // namespace
}  // namespace intarsia::testing
