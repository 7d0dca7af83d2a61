#include <gtest/gtest.h>

#include <cmath>

#include "backends/cpu/harness.h"
#include "ops/nn/layer_norm.h"
#include "ops/nn/softmax.h"
#include "ops/quantization/quantized.h"
#include "ops/reduction/argminmax.h"
#include "ops/reduction/reduce.h"
#include "ops/shape/slice.h"
#include "ops/shape/transpose.h"

namespace intarsia::testing {
namespace {

using ops::ReduceKind;

Shape make_random_shape(KernelCase& test) {
  Shape shape(test.random_int(1, 4));
  for (int64_t& dim : shape) dim = test.random_choice({1, 2, 3, 5, 9});
  shape[test.random_int(0, std::ssize(shape) - 1)] = test.random_choice({4, 16, 21, 83});
  return shape;
}

/// Returns an input that is contiguous, transposed, or has padded rows.
Value* make_input_with_random_layout(KernelCase& test, TensorType type, double low, double high) {
  const int64_t layout_kind = test.random_int(0, 2);
  if (layout_kind == 0) return test.input(type, low, high);
  if (layout_kind == 1) {
    type.shape = {type.shape.rbegin(), type.shape.rend()};
    return test.add(ops::Transpose{}, {test.input(type, low, high)});
  }
  ++type.shape.back();
  return test.add(ops::Slice{}, {test.input(type, low, high), test.index_constant({1}), test.index_constant({999}),
                                 test.index_constant({-1})});
}

TEST(CpuReduce, ReducesAnyAxes) {
  using enum ReduceKind;
  constexpr ReduceKind kinds[] = {sum, mean, min, max, product, l1, l2, sum_square};
  for (uint32_t seed = 0; seed < 96; ++seed) {
    KernelCase test(seed);
    const Shape shape = make_random_shape(test);
    std::vector<int64_t> axes;
    for (int64_t axis = 0; axis < std::ssize(shape); ++axis) {
      if (test.random_int(0, 1) == 1) axes.push_back(axis);
    }
    const ReduceKind kind = kinds[seed % std::size(kinds)];
    Value* x = make_input_with_random_layout(test, {DataType::float32, shape}, kind == product ? 0.99 : -0.5, 1.01);
    test.check({test.add(ops::Reduce{kind, seed % 3 == 0, seed % 5 == 0}, {x, test.index_constant(axes)})}, 1e-5);
  }
}

TEST(CpuReduce, SpatialMeanIsZeroCopyInBothLayouts) {
  KernelCase test;
  Value* x = test.input({2, 37, 41, 150});
  const ops::Reduce mean{ReduceKind::mean};
  test.check({test.add(mean, {x, test.index_constant({1, 2})}),
              test.add(mean, {test.add(ops::Transpose{{0, 3, 1, 2}}, {x}), test.index_constant({2, 3})})});
  // The channels-last case is first reduced row by row.
  EXPECT_EQ(test.kernels(), std::vector<std::string>(3, "reduce"));
}

TEST(CpuReduce, SoftmaxAndArgMinMaxHandleAnyAxis) {
  for (uint32_t seed = 0; seed < 72; ++seed) {
    KernelCase test(seed);
    const Shape shape = make_random_shape(test);
    const int64_t axis = seed % 2 == 0 ? -1 : test.random_int(0, std::ssize(shape) - 1);
    Value* x = make_input_with_random_layout(test, {DataType::float32, shape}, -12, 12);
    Value* bytes =
        make_input_with_random_layout(test, {seed % 3 == 0 ? DataType::int8 : DataType::uint8, shape}, -9, 9);
    test.check({test.add(ops::Softmax{axis}, {x}), test.add(ops::Softmax{axis, true}, {x}),
                test.add(ops::ArgMinMax{axis, seed % 5 != 0}, {x}),
                test.add(ops::ArgMinMax{axis, seed % 5 != 0, false}, {bytes})});
  }
}

TEST(CpuReduce, QuantizedSumMeanAndSoftmaxAreBitExact) {
  constexpr DataType types[] = {DataType::int8, DataType::uint8, DataType::int16};
  for (uint32_t seed = 0; seed < 60; ++seed) {
    KernelCase test(seed);
    const Shape shape = make_random_shape(test);
    const int64_t axis = test.random_int(0, std::ssize(shape) - 1);
    const DataType dtype = types[seed % 3];
    const auto input_type = ops::QuantizedType::per_tensor(dtype, dtype == DataType::int16 ? 1e-4F : 0.0625F, 7);
    Value* x = make_input_with_random_layout(test, {dtype, shape, input_type.quantization}, input_type.min_value(),
                                             input_type.max_value());
    const ops::Quantized reduce{ops::Reduce{seed % 4 == 0 ? ReduceKind::sum : ReduceKind::mean}, input_type, -5, 6};
    const auto softmax_type = ops::QuantizedType::per_tensor(dtype, 1 / static_cast<float>(input_type.max_value()), 0);
    test.check({test.add(reduce, {x, test.index_constant({axis})}),
                test.add(ops::Quantized{ops::Softmax{axis}, softmax_type}, {x})});
  }
}

TEST(CpuReduce, HandlesShortReductionAxis) {
  KernelCase test;
  Value* x = test.input({3, 2011, 2});
  test.check({test.add(ops::Softmax{}, {x}), test.add(ops::Reduce{}, {x, test.index_constant({2})}),
              test.add(ops::ArgMinMax{2}, {x})});
}

TEST(CpuReduce, HandlesInfinityAndNan) {
  KernelCase test;
  const std::vector<double> values = {100,       100,  -INFINITY, 1,  NAN, 2,        -INFINITY, -INFINITY,
                                      -INFINITY, -0.0, 0,         -1, 3,   INFINITY, 1};
  Value* x = test.input(Tensor::from_doubles({DataType::float32, {5, 3}}, values));
  std::vector<Value*> outputs;
  for (const int64_t axis : {0, 1}) {
    for (const bool variant : {false, true}) {
      outputs.push_back(test.add(ops::Softmax{axis, variant}, {x}));
      outputs.push_back(test.add(ops::ArgMinMax{axis, variant}, {x}));
      outputs.push_back(
          test.add(ops::Reduce{variant ? ReduceKind::min : ReduceKind::max}, {x, test.index_constant({axis})}));
    }
  }
  test.check(outputs);
}

TEST(CpuReduce, LayerNormMatchesReference) {
  for (uint32_t seed = 0; seed < 32; ++seed) {
    KernelCase test(seed);
    const Shape shape = make_random_shape(test);
    const int64_t axis = test.random_int(0, std::ssize(shape) - 1);
    Value* x = make_input_with_random_layout(test, {DataType::float32, shape}, -1, 3);
    Value* scale = seed % 4 == 0 ? nullptr : test.constant(Shape(shape.begin() + axis, shape.end()));
    Value* bias = seed % 3 == 0 ? nullptr : test.input({shape.back()});
    test.check({test.add(ops::LayerNorm{axis, 1e-2, seed % 5 == 0}, {x, scale, bias})}, 5e-6);
  }
}

}  // namespace
}  // namespace intarsia::testing
