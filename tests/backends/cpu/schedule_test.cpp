#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>

#include "backends/cpu/harness.h"
#include "ops/nn/conv.h"
#include "ops/nn/pool.h"
#include "ops/reduction/reduce.h"
#include "ops/shape/concat.h"
#include "ops/shape/slice.h"

namespace intarsia::testing {
namespace {

/// Adds a convolution with SAME padding, whose weights roughly preserve the magnitude of the values.
Value* add_same_conv(KernelCase& test, Value* x, int64_t outputs, int64_t kernel, int64_t stride = 1,
                     int64_t groups = 1, Value* residual = nullptr) {
  const int64_t channels = x->type.shape[3] / groups;
  const double bound = 2 / std::sqrt(static_cast<double>(channels * kernel * kernel));
  const ops::Conv conv{{.strides = {stride, stride}, .auto_pad = ops::AutoPad::same_upper},
                       groups,
                       ops::Unary{ops::UnaryKind::clip, -0.5, 6}};
  return test.add(conv, {x, test.constant({DataType::float32, {outputs, channels, kernel, kernel}}, -bound, bound),
                         nullptr, residual});
}

Value* add_random_block(KernelCase& test, Value* x) {
  const int64_t channels = x->type.shape[3];
  const int64_t width = test.random_choice({8, 19, 32});
  const int64_t kernel = test.random_choice({1, 3, 3, 5});
  switch (test.random_int(0, 5)) {
    case 0: return add_same_conv(test, x, width, kernel, test.random_int(1, 2));
    case 1:
      return add_same_conv(test, add_same_conv(test, x, width, kernel), channels, test.random_choice({1, 3}), 1, 1, x);
    case 2: return add_same_conv(test, add_same_conv(test, x, channels, kernel, 1, channels), channels, 1, 1, 1, x);
    case 3:
      return test.add(ops::Concat{3},
                      {add_same_conv(test, x, 8, 1), test.random_int(0, 1) ? x : add_same_conv(test, x, 5, kernel)});
    case 4:
      return add_same_conv(test, add_same_conv(test, x, width, kernel, 2), width, 1, 1, 1,
                           add_same_conv(test, x, width, 1, 2));
    default:
      return test.add(ops::Slice{}, {x, test.index_constant({1}), test.index_constant({1000}),
                                     test.index_constant({test.random_choice({2, 3, 3})})});
  }
}

bool has_band(const KernelCase& test) {
  return std::ranges::any_of(test.kernels(), [](const std::string& kernel) { return kernel.starts_with("band"); });
}

TEST(CpuSchedule, BandsMatchReferenceOnRandomNetworks) {
  int banded_count = 0;
  constexpr int network_count = 60;
  for (uint32_t seed = 0; seed < network_count && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    KernelCase test(seed);
    Value* x = add_same_conv(
        test, test.input({test.random_choice({1, 1, 2}), test.random_int(30, 90), test.random_int(20, 40), 3}), 16, 3);
    std::vector<Value*> outputs;
    for (int64_t blocks = test.random_int(1, 5); blocks > 0; --blocks) {
      x = add_random_block(test, x);
      if (test.random_int(0, 7) == 0) outputs.push_back(x);
    }
    outputs.push_back(add_same_conv(test, x, 4, 1));
    test.check(outputs, 2e-5);
    banded_count += has_band(test);
  }
  EXPECT_GT(banded_count, network_count / 2);
}

// No window covers the last input row, but the last Winograd tile reads it, so it must already be computed.
TEST(CpuSchedule, ComputesInputRowsOfPartialLastTile) {
  for (const int64_t height : {81, 89}) {
    KernelCase test;
    Value* x = test.add(ops::Unary{ops::UnaryKind::tanh}, {test.input({1, height, 100, 32})});
    test.check({test.add(ops::Conv{{.strides = {2, 1}}}, {x, test.constant({32, 32, 8, 1})})}, 2e-5);
    EXPECT_EQ(test.kernels()[0], "band(elementwise, conv.winograd_columns)");
  }
}

TEST(CpuSchedule, DoesNotMaterializeExpandedTensor) {
  KernelCase test;
  Value* expanded = add_same_conv(test, test.input({1, 96, 96, 8}), 48, 1);
  test.check({add_same_conv(test, add_same_conv(test, expanded, 48, 3, 1, 48), 8, 1)});
  EXPECT_LT(test.internal_bytes(), expanded->type.byte_size() / 8);
}

TEST(CpuSchedule, GlobalPoolReducesRowByRow) {
  for (int variant = 0; variant < 4; ++variant) {
    const ops::ReduceKind kind = variant % 2 ? ops::ReduceKind::max : ops::ReduceKind::mean;
    KernelCase test;
    Value* image = add_same_conv(test, test.input({2, 121, 47, 3}), 35, 3);
    const ops::Pool pool{kind == ops::ReduceKind::max ? ops::PoolKind::max : ops::PoolKind::average, {121, 47}};
    test.check(
        {variant < 2 ? test.add(ops::Reduce{kind}, {image, test.index_constant({1, 2})}) : test.add(pool, {image})});
    EXPECT_LT(test.internal_bytes(), image->type.byte_size() / 4);
  }
}

TEST(CpuSchedule, AccumulatesResidualsInPlace) {
  KernelCase test;
  Value* input = test.input({1, 1, 1, 64});
  Value* x = add_same_conv(test, input, 64, 1);
  for (int i = 0; i < 4; ++i) x = add_same_conv(test, input, 64, 1, 1, 1, x);
  test.check({x});
  EXPECT_EQ(test.internal_bytes(), 0U);
}

}  // namespace
}  // namespace intarsia::testing
