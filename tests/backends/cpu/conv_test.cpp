#include "ops/nn/conv.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "backends/cpu/harness.h"
#include "base/checked_math.h"
#include "kernels/conv/winograd.h"
#include "kernels/dispatch.h"
#include "ops/shape/concat.h"
#include "ops/shape/slice.h"
#include "ops/shape/transpose.h"

namespace intarsia::testing {
namespace {

struct ConvSizes {
  int64_t channels;
  int64_t output_channels;
  int64_t groups;
  Shape kernel;
};

/// Returns an input that is contiguous, channels-first, or a channel slice of a wider tensor.
Value* make_random_image(KernelCase& test, Shape shape) {
  const int64_t rank = std::ssize(shape);
  const int64_t channels = shape.back();
  switch (test.random_int(0, 2)) {
    case 0: return test.input(shape);
    case 1:
      std::rotate(shape.begin() + 1, shape.end() - 1, shape.end());
      return test.add(ops::Transpose::to_channels_last(rank), {test.input(shape)});
    default:
      shape.back() += 3;
      return test.add(ops::Slice{}, {test.input(shape), test.index_constant({3}), test.index_constant({3 + channels}),
                                     test.index_constant({-1})});
  }
}

/// Checks a convolution with a random bias, residual and activation, written to its own buffer or a Concat slice.
void check_conv(KernelCase& test, const ConvSizes& sizes, const Shape& image, ops::Window window,
                double tolerance = 3e-6) {
  ops::Conv conv{std::move(window), sizes.groups};
  const int64_t activation = test.random_int(0, 2);
  if (activation == 1) conv.activation = {ops::UnaryKind::clip, -0.5, 6};
  if (activation == 2) conv.activation = {ops::UnaryKind::leaky_relu, 0.1};
  Shape x = {test.random_choice({1, 1, 2})};
  Shape filter = {sizes.output_channels, sizes.channels / sizes.groups};
  x.insert(x.end(), image.begin(), image.end());
  x.push_back(sizes.channels);
  filter.insert(filter.end(), sizes.kernel.begin(), sizes.kernel.end());
  Shape y = {x[0]};
  for (const ops::WindowAxis& axis : conv.resolve_axes(x, filter)) y.push_back(axis.output);
  y.push_back(sizes.output_channels);

  Value* input = make_random_image(test, x);
  Value* bias = test.random_int(0, 3) ? test.constant({sizes.output_channels}) : nullptr;
  Value* residual = test.random_int(0, 1) ? make_random_image(test, y) : nullptr;
  // Keep accumulators near 1, so that the clipped output is not smaller than the rounding error before the clip.
  const double bound = 2 / std::sqrt(static_cast<double>(checked_product(std::span(filter).subspan(1))));
  Value* result = test.add(conv, {input, test.constant({DataType::float32, filter}, -bound, bound), bias, residual});
  if (test.random_int(0, 2) == 0) result = test.add(ops::Concat{-1}, {test.input(y), result});
  test.check({result}, tolerance);
}

void check_random_window(KernelCase& test, const ConvSizes& sizes) {
  ops::Window window;
  Shape image;
  for (const int64_t kernel : sizes.kernel) {
    window.strides.push_back(test.random_choice({1, 1, 1, 2, 2, 3}));
    window.dilations.push_back(test.random_choice({1, 1, 1, 1, 2}));
    window.pads_begin.push_back(test.random_int(0, 1) * test.random_int(0, kernel));
    window.pads_end.push_back(test.random_int(0, 1) * test.random_int(0, kernel));
    const int64_t span = (kernel - 1) * window.dilations.back() + 1;
    image.push_back(std::max<int64_t>(1, span - window.pads_begin.back() - window.pads_end.back()) +
                    test.random_choice({0, 1, 4, 7, 12, 26}));
  }
  check_conv(test, sizes, image, window);
}

Shape make_random_kernel_shape(KernelCase& test, std::initializer_list<int64_t> sizes) {
  Shape kernel(test.random_choice({1, 2, 2, 2}));
  for (int64_t& dim : kernel) dim = test.random_choice(sizes);
  return kernel;
}

TEST(CpuConv, MatchesReferenceForDenseAndGrouped) {
  for (uint32_t seed = 0; seed < 150 && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    KernelCase test(seed);
    const int64_t groups = test.random_choice({1, 1, 1, 2, 3});
    check_random_window(
        test, {groups * test.random_choice({1, 2, 3, 8, 17}), groups * test.random_choice({1, 2, 5, 8, 16, 19, 40, 67}),
               groups, make_random_kernel_shape(test, {1, 1, 2, 3, 5})});
  }
}

TEST(CpuConv, MatchesReferenceForDepthwise) {
  for (uint32_t seed = 0; seed < 200 && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    KernelCase test(seed);
    const int64_t channels = test.random_choice({2, 3, 8, 16, 21, 35});
    check_random_window(test, {channels, channels * test.random_choice({1, 1, 1, 2, 3}), channels,
                               make_random_kernel_shape(test, {1, 2, 3, 3, 3, 5, 5, 7})});
  }
}

TEST(CpuConv, WinogradHandlesPartialTiles) {
  std::set<std::string> used;
  for (uint32_t seed = 0; seed < 40 && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    KernelCase test(seed);
    const ops::Window window{.pads_begin = {test.random_int(0, 2), test.random_int(0, 2)},
                             .pads_end = {test.random_int(0, 2), test.random_int(0, 2)}};
    Shape image = seed % 8 == 0 ? Shape{5, 140 + seed} : Shape{test.random_int(5, 20), test.random_int(5, 20)};
    // Two output rows select the small tile.
    if (seed % 4 == 1) image[0] = std::max<int64_t>(4 - window.pads_begin[0] - window.pads_end[0], 1);
    check_conv(test, {test.random_choice({32, 37, 70}), test.random_choice({16, 29, 69, 133}), 1, {3, 3}}, image,
               window, 6e-6);
    used.insert(test.kernels().begin(), test.kernels().end());
  }
  EXPECT_TRUE(used.contains("conv.winograd2"));
  EXPECT_TRUE(used.contains("conv.winograd4"));
  const bool has_compact = kernels::get_supported_kernels().back()->winograd.multiply_compact != nullptr;
  EXPECT_EQ(used.contains("conv.winograd4_compact"), has_compact);
}

TEST(CpuConv, UsesWinograd1dForTallKernels) {
  int used = 0;
  constexpr int case_count = 40;
  for (uint32_t seed = 0; seed < case_count && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    KernelCase test(seed);
    const int64_t stride = test.random_choice({1, 1, 2});
    const ConvSizes sizes{
        test.random_choice({19, 32}),
        test.random_choice({7, 24, 69}),
        1,
        {test.random_int(3, 6) * stride - test.random_int(0, stride - 1), test.random_choice({1, 2, 5})}};
    const ops::Window window{.strides = {stride, test.random_int(1, 2)},
                             .dilations = {1, test.random_int(1, 2)},
                             .pads_begin = {test.random_int(0, 2), test.random_int(0, 2)},
                             .pads_end = {test.random_int(0, 2), 0}};
    // Powers of the interpolation points up to 2^5 cancel in the output, so the rounding error is about 10x larger.
    if (seed % 4 == 0) {
      check_conv(test, {sizes.channels * 4, 69, 1, {sizes.kernel[0]}}, {test.random_int(90, 200)},
                 {.strides = {stride}}, 2e-5);
    } else {
      check_conv(test, sizes, {test.random_int(8, 20) * stride, test.random_int(9, 20)}, window, 2e-5);
    }
    used += std::ranges::any_of(
        test.kernels(), [](const std::string& name) { return name.find("winograd_columns") != std::string::npos; });
  }
  EXPECT_GT(used, case_count / 2);
}

TEST(CpuConv, HandlesStridesWithManyChannels) {
  for (uint32_t seed = 0; seed < 8; ++seed) {
    KernelCase test(seed);
    const ops::Window window{
        .strides = {2, 2}, .dilations = {1, test.random_int(1, 2)}, .pads_begin = {1, test.random_int(0, 1)}};
    check_conv(test, {test.random_choice({21, 64, 75}), 157, 1, {3, test.random_int(1, 3)}}, {13, 15}, window);
  }
}

TEST(CpuConv, HandlesMultipleKBlocks) {
  KernelCase test;
  check_conv(test, {531, 70, 1, {2, 3}}, {5, 4}, {.pads_begin = {1, 1}});
}

TEST(CpuConv, BroadcastsResidualInBothDirections) {
  for (const Shape& residual : {Shape{}, Shape{5}, Shape{4, 1, 1}, Shape{3, 4, 6, 5}}) {
    KernelCase test;
    test.check({test.add(ops::Conv{.activation = ops::Unary::relu()},
                         {test.input({1, 4, 6, 3}), test.constant({5, 3, 1, 1}), nullptr, test.input(residual)})});
  }
}

}  // namespace
}  // namespace intarsia::testing
