#include <gtest/gtest.h>

#include "backends/cpu/harness.h"
#include "ops/elementwise/unary.h"
#include "ops/nn/pool.h"
#include "ops/nn/softmax.h"
#include "ops/reduction/reduce.h"
#include "ops/shape/concat.h"
#include "ops/shape/pad.h"
#include "ops/vision/grid_sample.h"
#include "ops/vision/resize.h"

namespace intarsia::testing {
namespace {

TEST(CpuPool, MatchesReferenceForRandomWindows) {
  constexpr DataType types[] = {DataType::float32, DataType::float32, DataType::int8, DataType::uint8, DataType::int16};
  for (uint32_t seed = 0; seed < 80; ++seed) {
    KernelCase test(seed);
    ops::Pool pool{seed % 5 == 0 ? ops::PoolKind::average : ops::PoolKind::max};
    pool.count_include_pad = seed % 2 == 0;
    pool.window.ceil_mode = seed % 3 == 0;
    Shape shape = {test.random_int(1, 2)};
    for (int64_t axes = test.random_choice({1, 2, 2}); axes > 0; --axes) {
      shape.push_back(test.random_int(7, 15));
      pool.kernel.push_back(seed % 4 == 1 ? 2 + seed / 4 % 2 : test.random_int(1, 4));
      pool.window.strides.push_back(test.random_int(1, 3));
      pool.window.dilations.push_back(test.random_choice({1, 1, 2}));
      pool.window.pads_begin.push_back(test.random_int(0, 2));
      pool.window.pads_end.push_back(test.random_int(0, 2));
    }
    shape.push_back(test.random_choice({1, 3, 4, 9, 16, 24, 70, seed % 5 < 2 ? 64 : 270}));
    Value* x = test.input({types[seed % 5], shape}, -128, 127);
    Value* y = test.add(pool, {x});
    test.check({seed % 4 == 0 ? test.add(ops::Concat{-1}, {y, y}) : y});
  }
}

TEST(CpuPool, UsesTwoPassesForLargeWindows) {
  for (const auto kind : {ops::PoolKind::max, ops::PoolKind::average}) {
    for (const bool count_include_pad : {false, true}) {
      KernelCase test;
      const ops::Pool pool{kind, {7, 6}, {.pads_begin = {3, 2}, .pads_end = {3, 3}}, count_include_pad};
      test.check({test.add(pool, {test.input({2, 9, 11, 21})})});
      EXPECT_GT(test.internal_bytes(), 11U * 21 * sizeof(float));
    }
  }
}

TEST(CpuResize, MatchesReferenceForAllAxesAndModes) {
  constexpr DataType types[] = {DataType::uint8, DataType::int16, DataType::float32, DataType::int64};
  for (uint32_t seed = 0; seed < 72; ++seed) {
    KernelCase test(seed);
    const ops::Resize resize{.mode = static_cast<ops::ResizeMode>(seed % 3),
                             .coordinates = static_cast<ops::ResizeCoordinates>(test.random_int(0, 4)),
                             .antialias = seed % 3 != 0 && seed % 5 == 0};
    Shape shape(test.random_choice({1, 2, 3, 4, 4, 4, 5}));
    for (int64_t& dim : shape) dim = test.random_int(1, 5);
    shape.back() = test.random_choice({1, 3, 8, 21, 40});
    Shape sizes = shape;
    for (int64_t& size : sizes) size = test.random_int(0, 1) == 0 ? size : test.random_int(1, 9);
    Value* x = test.input({seed % 3 == 0 ? types[seed % 4] : DataType::float32, shape}, 0, 200);
    test.check({test.add(resize, {x, nullptr, nullptr, test.index_constant(sizes)})});
  }
}

TEST(CpuResize, UpsamplesWithFewChannels) {
  for (uint32_t seed = 0; seed < 18; ++seed) {
    KernelCase test(seed);
    const Shape shape = {2, 3, test.random_choice({2, 9, 23}), test.random_int(1, 4)};
    const Shape sizes = {2, test.random_int(2, 7), shape[2] * test.random_int(2, 5) - 1, shape[3]};
    test.check({test.add(ops::Resize{static_cast<ops::ResizeMode>(seed % 3)},
                         {test.input(shape), nullptr, nullptr, test.index_constant(sizes)})});
  }
}

TEST(CpuSampling, GridSampleMatchesReference) {
  for (uint32_t seed = 0; seed < 12; ++seed) {
    KernelCase test(seed);
    const ops::GridSample op{.padding = seed % 2 == 0 ? ops::GridPadding::zeros : ops::GridPadding::border,
                             .align_corners = seed % 3 == 0};
    Value* x = test.input({2, test.random_choice({1, 3, 21}), test.random_int(1, 9), test.random_int(1, 9)});
    test.check({test.add(op, {x, test.input({DataType::float32, {2, 7, 11, 2}}, -1.8, 1.8)})});
  }
}

TEST(CpuSampling, RunsInBands) {
  for (const auto mode : {ops::ResizeMode::nearest, ops::ResizeMode::linear}) {
    KernelCase test;
    Value* x = test.add(ops::Unary{ops::UnaryKind::neg}, {test.input({2, 60, 31, 10})});
    x = test.add(ops::Resize{mode}, {x, nullptr, nullptr, test.index_constant({2, 140, 62, 10})});
    const auto pad_mode = mode == ops::ResizeMode::linear ? ops::PadMode::edge : ops::PadMode::constant;
    x = test.add(ops::Pad{pad_mode}, {x, test.index_constant({0, 3, 1, 0, 0, 2, 2, 0})});
    x = test.add(ops::Softmax{}, {x});
    x = test.add(ops::Pool{ops::PoolKind::max, {3, 3}, {.strides = {2, 2}, .pads_begin = {1, 1}}}, {x});
    test.check({test.add(ops::Reduce{ops::ReduceKind::sum_square}, {x, test.index_constant({3})})});
    EXPECT_LT(test.internal_bytes(), 2U * 140 * 62 * 10 * sizeof(float));
  }
}

}  // namespace
}  // namespace intarsia::testing
