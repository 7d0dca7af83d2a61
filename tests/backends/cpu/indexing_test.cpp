#include "ops/indexing/gather_scatter.h"

#include <gtest/gtest.h>

#include "backends/cpu/harness.h"
#include "ops/elementwise/unary.h"
#include "ops/indexing/gather.h"
#include "ops/indexing/one_hot.h"
#include "ops/shape/pad.h"
#include "ops/shape/transpose.h"

namespace intarsia::testing {
namespace {

constexpr DataType indexed_dtypes[] = {DataType::uint8, DataType::int16, DataType::float32, DataType::int64};

TEST(CpuPad, MatchesReferenceForAllModesAndAxes) {
  for (uint32_t seed = 0; seed < 100; ++seed) {
    KernelCase test(seed);
    const int64_t rank = test.random_int(1, 5);
    Shape shape(rank);
    std::vector<int64_t> pads(2 * rank);
    for (int64_t axis = 0; axis < rank; ++axis) {
      shape[axis] = test.random_choice({1, 3, 4, axis + 1 == rank ? 19 : 2});
      if (test.random_int(0, 1) == 0) continue;
      for (const int64_t end : {axis, rank + axis}) pads[end] = test.random_int(shape[axis] > 2 ? -1 : 0, 7 - rank);
    }
    const DataType dtype = indexed_dtypes[seed % 4];
    Value* x = seed % 3 == 0 ? test.add(ops::Transpose{}, {test.input({dtype, {shape.rbegin(), shape.rend()}}, 1, 99)})
                             : test.input({dtype, shape}, 1, 99);
    Value* value = test.random_int(0, 1) == 0 ? nullptr : test.input({dtype, {}}, 100, 200);
    test.check({test.add(ops::Pad{static_cast<ops::PadMode>(seed % 5)}, {x, test.index_constant(pads), value})}, 0);
  }
}

TEST(CpuGather, HandlesConstantAndRuntimeIndices) {
  for (uint32_t seed = 0; seed < 48; ++seed) {
    KernelCase test(seed);
    Shape shape(test.random_int(1, 4));
    for (int64_t& dim : shape) dim = test.random_choice({1, 2, 5, 9});
    const int64_t axis = test.random_int(0, std::ssize(shape) - 1);
    const Shape index_shapes[] = {{}, {7}, {2, 70}};
    const TensorType type{seed % 5 == 0 ? DataType::int32 : DataType::int64, index_shapes[seed % 3]};
    const auto axis_size = static_cast<double>(shape[axis]);
    Value* indices = test.random_int(0, 1) == 0 ? test.input(type, -axis_size, axis_size - 1)
                                                : test.constant(type, -axis_size, axis_size - 1);
    test.check({test.add(ops::Gather{axis}, {test.input({indexed_dtypes[seed % 4], shape}, 0, 200), indices})}, 0);
  }
}

TEST(CpuGather, GatherNdMatchesReference) {
  KernelCase test;
  Value* x = test.input({5, 6, 7});
  test.check({test.add(ops::GatherND{}, {x, test.input({DataType::int64, {3, 4, 2}}, -5, 4)}),
              test.add(ops::GatherND{}, {x, test.constant({DataType::int64, {9, 3}}, -5, 4)})},
             0);
}

TEST(CpuGather, GatherElementsMatchesReference) {
  KernelCase test;
  std::vector<Value*> outputs;
  for (const int64_t axis : {0, 1, -1}) {
    Value* x = test.input({axis == 1 ? DataType::int64 : DataType::float32, {5, 6, 7}}, 0, 999);
    outputs.push_back(test.add(ops::GatherElements{axis}, {x, test.input({DataType::int64, {5, 3, 7}}, -5, 4)}));
  }
  test.check(outputs, 0);
}

TEST(CpuGather, EvenlySpacedIndicesAreZeroCopy) {
  KernelCase test;
  Value* x = test.add(ops::Gather{1}, {test.input({3, 9, 5}), test.index_constant({7, 4, 1})});
  test.check({test.add(ops::Unary{}, {x})}, 0);
  EXPECT_EQ(test.kernels(), std::vector<std::string>{"elementwise"});
}

TEST(CpuOneHot, HandlesAnyAxisAndOutOfRangeIndices) {
  KernelCase test;
  std::vector<Value*> outputs;
  for (const int64_t axis : {0, 1, 2}) {
    Value* indices = test.input({axis == 0 ? DataType::int32 : DataType::int64, {3, 7}}, -25, 25);
    outputs.push_back(test.add(ops::OneHot{axis, axis != 1}, {indices, test.index_constant({19}),
                                                              test.input({indexed_dtypes[axis + 1], {2}}, 0, 99)}));
  }
  test.check(outputs, 0);
}

TEST(CpuScatter, AssignsToSlicesInPlace) {
  KernelCase test;
  Value* x = test.add(ops::Unary{}, {test.input({3, 4, 19})});
  for (const int64_t first : {0, 1}) {
    const std::vector<int64_t> rows = {0, first, 0, first + 2, 2, first, 2, first + 2};
    Value* indices = test.constant(Tensor::from_int64s({DataType::int64, {2, 2, 2}}, rows));
    x = test.add(ops::ScatterND{}, {x, indices, test.input({2, 2, 19})});
  }
  test.check({x}, 0);
}

}  // namespace
}  // namespace intarsia::testing
