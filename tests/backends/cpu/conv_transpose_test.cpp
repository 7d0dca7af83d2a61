#include "ops/nn/conv_transpose.h"

#include <gtest/gtest.h>

#include "backends/cpu/harness.h"
#include "ops/elementwise/unary.h"
#include "ops/quantization/quantized.h"
#include "ops/shape/concat.h"

namespace intarsia::testing {
namespace {

Value* add_quantized(KernelCase& test, const ops::ConvTranspose& op, const Shape& x, const Shape& filter) {
  const auto input_type = ops::QuantizedType::per_tensor(DataType::uint8, 1, 120);
  auto weights = std::make_shared<Quantization>(Quantization{.axis = filter[1] > 1 ? 1 : 0});
  for (int64_t column = 0; column < filter[1]; ++column) {
    weights->scales.push_back(static_cast<float>(test.random_int(1, 3)));
    weights->zero_points.push_back(static_cast<int32_t>(test.random_int(-3, 3)));
  }
  return test.add(ops::Quantized{op, ops::QuantizedType::per_tensor(DataType::int8, 2000, 5)},
                  {test.input({input_type.dtype, x, input_type.quantization}, 0, 255),
                   test.constant({DataType::int8, filter, weights}, -128, 127),
                   test.constant({DataType::int32, {filter[1] * op.groups}}, -9999, 9999)});
}

TEST(CpuConvTranspose, MatchesReferenceForRandomWindowsAndGroups) {
  for (uint32_t seed = 0; seed < 150; ++seed) {
    KernelCase test(seed);
    const bool depthwise = seed % 5 == 0;
    ops::ConvTranspose op{.groups = depthwise ? test.random_choice({3, 19}) : test.random_choice({1, 1, 2})};
    Shape x = {test.random_int(1, 2)};
    Shape filter = {op.groups * (depthwise ? 1 : test.random_choice({1, 5, 16})),
                    depthwise ? 1 : test.random_choice({1, 3, 18})};
    for (int64_t axes = test.random_choice({1, 2, 2}); axes > 0; --axes) {
      const int64_t dim = test.random_choice({1, 4, 7});
      x.push_back(dim);
      filter.push_back(test.random_int(1, 4));
      op.window.strides.push_back(test.random_choice({1, 2, 2, 3}));
      op.window.dilations.push_back(test.random_choice({1, 1, 1, 2}));
      op.window.pads_begin.push_back(test.random_int(0, dim / 3));
      op.window.pads_end.push_back(test.random_int(0, dim / 3));
      op.output_padding.push_back(test.random_int(0, op.window.strides.back() - 1));
    }
    x.push_back(filter[0]);
    Value* bias = seed % 4 == 0 ? nullptr : test.constant({filter[1] * op.groups});
    Value* y =
        seed % 3 == 1 ? add_quantized(test, op, x, filter) : test.add(op, {test.input(x), test.constant(filter), bias});
    if (seed % 3 == 0) y = test.add(ops::Unary{ops::UnaryKind::leaky_relu, 0.5}, {y});
    test.check({seed % 7 == 0 ? test.add(ops::Concat{-1}, {y, y}) : y});
  }
}

TEST(CpuConvTranspose, Stride2WritesDirectlyToOutput) {
  KernelCase test;
  const ops::ConvTranspose op{.window = {.strides = {2, 2}}};
  test.check({test.add(ops::Unary::relu(), {test.add(op, {test.input({2, 5, 6, 8}), test.constant({8, 20, 2, 2})})})});
  EXPECT_EQ(test.kernels(), std::vector<std::string>(2, "gemm"));
  EXPECT_EQ(test.internal_bytes(), 0U);
}

}  // namespace
}  // namespace intarsia::testing
