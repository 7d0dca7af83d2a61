#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>

#include "backends/cpu/cpu_backend.h"
#include "backends/cpu/harness.h"
#include "base/checked_math.h"
#include "ops/linalg/matmul.h"
#include "ops/nn/conv.h"
#include "ops/nn/pool.h"
#include "ops/quantization/quantized.h"
#include "ops/shape/concat.h"
#include "ops/shape/slice.h"

namespace intarsia::testing {
namespace {

using ops::QuantizedType;

DataType choose_dtype(KernelCase& test, std::initializer_list<DataType> types) {
  return types.begin()[test.random_int(0, std::ssize(types) - 1)];
}

QuantizedType make_random_type(KernelCase& test, DataType dtype, float scale) {
  const QuantizedType range{dtype};
  const int64_t middle = (range.min_value() + range.max_value() + 1) / 2;
  const int64_t zero_point =
      test.random_choice({middle, range.min_value(), test.random_int(range.min_value(), range.max_value())});
  return QuantizedType::per_tensor(dtype, scale, static_cast<int32_t>(zero_point));
}

Value* make_full_range_input(KernelCase& test, const QuantizedType& type, Shape shape) {
  return test.input({type.dtype, std::move(shape), type.quantization}, type.min_value(), type.max_value());
}

/// Returns an input that is contiguous, or a channel slice of a wider tensor.
Value* make_quantized_input(KernelCase& test, DataType dtype, Shape shape) {
  const QuantizedType type = make_random_type(test, dtype, 1);
  if (test.random_int(0, 2) > 0) return make_full_range_input(test, type, shape);
  shape.back() += 3;
  return test.add(ops::Slice{}, {make_full_range_input(test, type, shape), test.index_constant({3}),
                                 test.index_constant({shape.back()}), test.index_constant({-1})});
}

/// Returns symmetric int8 or asymmetric weights, quantized per tensor or per channel along `axis`.
Value* make_random_weights(KernelCase& test, const Shape& shape, int64_t axis) {
  const QuantizedType range{choose_dtype(test, {DataType::int8, DataType::int8, DataType::uint8})};
  const bool symmetric = range.dtype == DataType::int8 && test.random_int(0, 3) > 0;
  auto quantization = std::make_shared<Quantization>();
  const int64_t count = test.random_choice({1, shape[axis]});
  quantization->axis = count > 1 ? axis : 0;
  for (int64_t i = 0; i < count; ++i) {
    quantization->scales.push_back(static_cast<float>(test.random_int(50, 150)) / 100);
    quantization->zero_points.push_back(
        symmetric ? 0 : static_cast<int32_t>(test.random_int(range.min_value(), range.max_value())));
  }
  return test.constant({range.dtype, shape, quantization}, range.min_value(), range.max_value());
}

/// Checks a Conv or MatMul with reduction size `depth` and a random bias, output type and clip, written to its own
/// buffer or a Concat slice.
void check_quantized_op(KernelCase& test, const Op& op, Value* x, Value* weights, int64_t depth, int64_t columns) {
  const double input_steps = size_of(x->type.dtype) == 1 ? 0x1p7 : 0x1p15;
  const double accumulator_range = input_steps * 64 * std::sqrt(static_cast<double>(depth));
  const DataType dtype = choose_dtype(test, {DataType::int8, DataType::int8, DataType::uint8, DataType::uint8,
                                             DataType::int16, DataType::float32, DataType::int32});
  ops::Quantized quantized{op, {dtype}};
  if (size_of(dtype) <= 2) {
    // Sometimes use a scale so small that most outputs saturate and the scaled accumulators exceed 32 bits.
    const double steps = test.random_int(0, 9) == 0 ? 0x1p40 : size_of(dtype) == 1 ? 0x1p4 : 0x1p12;
    quantized.output = make_random_type(test, dtype, static_cast<float>(accumulator_range / steps));
    if (test.random_int(0, 1)) quantized.low = 0, quantized.high = 3 * accumulator_range;
  }
  const DataType bias_type = input_steps > 128 ? DataType::int64 : DataType::int32;
  const double max_bias = bias_type == DataType::int64 && test.random_int(0, 3) == 0 ? 0x1p33 : accumulator_range;
  Value* y = test.add(
      quantized,
      {x, weights, test.random_int(0, 2) ? test.constant({bias_type, {columns}}, -max_bias, max_bias) : nullptr});
  if (test.random_int(0, 2) == 0) {
    TensorType concat_input_type = y->type;
    concat_input_type.shape.back() = 5;
    y = test.add(ops::Concat{-1}, {test.input(concat_input_type, 0, 100), y});
  }
  test.check({y}, 0);
}

void check_quantized_conv(KernelCase& test, int64_t channels, int64_t output_channels, int64_t groups,
                          const Shape& kernel) {
  ops::Conv conv{.groups = groups};
  Shape x = {test.random_choice({1, 1, 2})};
  for (const int64_t taps : kernel) {
    conv.window.strides.push_back(test.random_choice({1, 1, 2, 3}));
    conv.window.dilations.push_back(test.random_choice({1, 1, 1, 2}));
    conv.window.pads_begin.push_back(test.random_int(0, taps));
    conv.window.pads_end.push_back(test.random_int(0, taps - 1));
    x.push_back((taps - 1) * conv.window.dilations.back() + test.random_choice({1, 2, 5, 9, x.size() > 1 ? 41 : 12}));
  }
  x.push_back(channels);
  Shape filter = {output_channels, channels / groups};
  filter.insert(filter.end(), kernel.begin(), kernel.end());
  Value* input = make_quantized_input(test,
                                      choose_dtype(test, {DataType::int8, DataType::uint8, DataType::int16,
                                                          DataType::int8, DataType::uint8, DataType::uint16}),
                                      x);
  check_quantized_op(test, conv, input, make_random_weights(test, filter, 0), checked_product(filter) / output_channels,
                     output_channels);
}

Shape make_random_kernel_shape(KernelCase& test) {
  const Shape kernels[] = {{1, 1}, {3, 3}, {3, 3}, {5, 5}, {2, 4}, {7, 1}, {1, 3}, {5}};
  return kernels[test.random_int(0, std::ssize(kernels) - 1)];
}

TEST(CpuQuantizedConv, MatchesReferenceForDenseAndGrouped) {
  for (uint32_t seed = 0; seed < 150; ++seed) {
    SCOPED_TRACE(seed);
    KernelCase test(seed);
    const int64_t groups = test.random_choice({1, 1, 1, 2, 3});
    const int64_t channels = test.random_choice({1, 3, 4, 7, 16, 22});
    const int64_t output_channels = test.random_choice({2, 7, 16, 24, 35, 64, 81});
    check_quantized_conv(test, channels * groups, output_channels * groups, groups, make_random_kernel_shape(test));
  }
}

TEST(CpuQuantizedConv, MatchesReferenceForDepthwise) {
  for (uint32_t seed = 0; seed < 200; ++seed) {
    SCOPED_TRACE(seed);
    KernelCase test(seed);
    const int64_t channels = test.random_choice({2, 8, 13, 16, 24, 32, 47, 64, 70, 96});
    check_quantized_conv(test, channels, channels * test.random_choice({1, 1, 1, 2, 3}), channels,
                         make_random_kernel_shape(test));
    EXPECT_EQ(std::ranges::count(test.kernels(), "conv.dense.integer"), 0);
  }
}

TEST(CpuQuantizedMatMul, MatchesReferenceForConstantWeights) {
  for (uint32_t seed = 0; seed < 120; ++seed) {
    SCOPED_TRACE(seed);
    KernelCase test(seed);
    // With 16-bit inputs, the largest K overflows a 32-bit accumulator.
    const int64_t depth = test.random_choice({1, 3, 8, 33, 64, 130, 1501});
    const int64_t columns = test.random_choice({1, 5, 17, 48, 100});
    const ops::MatMul matmul{.transpose_b = test.random_int(0, 1) == 1};
    Value* x = make_quantized_input(test, choose_dtype(test, {DataType::int8, DataType::uint8, DataType::int16}),
                                    {test.random_int(1, 17), depth});
    Value* weights = matmul.transpose_b ? make_random_weights(test, {columns, depth}, 0)
                                        : make_random_weights(test, {depth, columns}, 1);
    check_quantized_op(test, matmul, x, weights, depth, columns);
  }
}

TEST(CpuQuantizedMatMul, MatchesReferenceForRuntimeWeights) {
  for (uint32_t seed = 0; seed < 40; ++seed) {
    SCOPED_TRACE(seed);
    KernelCase test(seed);
    const int64_t depth = test.random_choice({1, 7, 64, 75});
    const int64_t columns = test.random_choice({1, 9, 70});
    const ops::MatMul matmul{.transpose_b = test.random_int(0, 1) == 1};
    Value* a = make_quantized_input(test, choose_dtype(test, {DataType::int8, DataType::uint8}),
                                    {2, 1, test.random_choice({1, 7, 53}), depth});
    Value* b = make_quantized_input(test, choose_dtype(test, {DataType::int8, DataType::uint8}),
                                    matmul.transpose_b ? Shape{3, columns, depth} : Shape{3, depth, columns});
    check_quantized_op(test, matmul, a, b, depth, columns);
  }
}

TEST(CpuQuantizedMatMul, PairwiseSumsDoNotSaturate) {
  KernelCase test;
  const auto unit = QuantizedType::per_tensor(DataType::uint8, 1, 0).quantization;
  Value* a = test.input({DataType::uint8, {1, 64}, unit}, 255, 255);
  Value* b = test.constant({DataType::int8, {64, 1}, unit}, 127, 127);
  const Op matmul = ops::Quantized{ops::MatMul{}, {DataType::int32}};
  test.check({test.add(matmul, {a, b})}, 0);
  const TensorPtr ones = Tensor::from_doubles(a->type, std::vector<double>(64, 255));
  const Operand operands[] = {{&ones->type(), ones->ref().data()}, b->operand()};
  EXPECT_EQ(matmul.compute(Inputs(operands))[0]->ref().get_int64(0), 2072640);
}

TEST(CpuQuantizedMatMul, RoundsHalfToEvenBeforeAddingZeroPoint) {
  KernelCase test;
  const auto unit = QuantizedType::per_tensor(DataType::int8, 1, 0).quantization;
  const TensorPtr odd = Tensor::from_int64s({DataType::int8, {4, 1}, unit}, Shape{-3, 1, 3, 5});
  Value* one = test.constant({DataType::int8, {1, 1}, unit}, 1, 1);
  const Op halve = ops::Quantized{ops::MatMul{}, QuantizedType::per_tensor(DataType::int8, 2, 1)};
  test.check({test.add(halve, {test.input(odd), one})}, 0);
  const Operand operands[] = {{&odd->type(), odd->ref().data()}, one->operand()};
  EXPECT_EQ(halve.compute(Inputs(operands))[0]->ref().to_int64s(), (Shape{-1, 1, 3, 3}));
}

TEST(CpuQuantizedMatMul, RejectsUnsupportedQuantizedTypes) {
  const auto is_unsupported = [](int32_t input_zero_point, DataType output) {
    KernelCase test;
    const QuantizedType unit = QuantizedType::per_tensor(DataType::uint8, 1, 0);
    Value* a = make_full_range_input(test, QuantizedType::per_tensor(DataType::uint8, 1, input_zero_point), {2, 8});
    Value* y = test.add(ops::Quantized{ops::MatMul{}, QuantizedType::per_tensor(output, 2, 0)},
                        {a, test.constant({unit.dtype, {8, 3}, unit.quantization})});
    return make_cpu_backend()->get_unsupported_reason(*y->producer).has_value();
  };
  EXPECT_FALSE(is_unsupported(255, DataType::int16));
  EXPECT_TRUE(is_unsupported(256, DataType::int16));
  EXPECT_TRUE(is_unsupported(255, DataType::int32));
}

TEST(CpuQuantizedPool, AveragePoolMatchesReference) {
  for (uint32_t seed = 0; seed < 40; ++seed) {
    SCOPED_TRACE(seed);
    KernelCase test(seed);
    const int64_t size = test.random_int(2, 5);
    const int64_t pad = test.random_int(0, size - 1);
    const ops::Pool pool{ops::PoolKind::average,
                         {size, size},
                         {.strides = {2, 1}, .pads_begin = {pad, 0}, .pads_end = {0, pad}},
                         test.random_int(0, 1) == 1};
    const DataType dtype = choose_dtype(test, {DataType::int8, DataType::uint8, DataType::int16});
    Value* x = make_quantized_input(test, dtype, {2, 7, 6, test.random_choice({1, 5, 16, 37})});
    test.check({test.add(ops::Quantized{pool, make_random_type(test, dtype, test.random_int(0, 1) ? 1 : 0.7F)}, {x})},
               0);
  }
}

}  // namespace
}  // namespace intarsia::testing
