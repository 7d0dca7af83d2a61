// Every GEMM tiling that the device can run, against a direct convolution. Operands are small integers, so every
// summation order is exact.
#include "opencl/launches/gemm.h"

#include <gtest/gtest.h>

#include <numeric>
#include <random>

#include "base/checked_math.h"
#include "opencl/device/bound_kernel.h"
#include "opencl/launches/indexing.h"
#include "opencl/lowering/partition.h"

namespace intarsia::opencl {
namespace {

struct ConvCase {
  int64_t batch, height, width, channels, n, kernel, stride;
};

Accelerator& get_accelerator() {
  static Accelerator accelerator(select_device(""));
  return accelerator;
}

class GemmConfigs : public testing::TestWithParam<ElementType> {
 protected:
  struct Operand {
    std::vector<float> values;
    DeviceTensor tensor;
  };

  void run_launch(const Launch& launch) {
    const auto shared = std::make_shared<Launch>(launch);
    accelerator_.programs.resolve({&shared, 1}, "");
    BoundKernel(*shared).enqueue(queue_.get());
    ASSERT_EQ(clFinish(queue_.get()), CL_SUCCESS);
  }

  DeviceTensor upload(const std::vector<float>& values) {
    return {.constant = accelerator_.memory.upload(std::as_bytes(std::span(values)))};
  }

  Operand make_operand(const WeightPacking& packing) {
    Operand operand{std::vector<float>(packing.source.element_count())};
    for (float& value : operand.values) value = static_cast<float>(random_() % 9) - 4;
    const Layout layout = Layout::make_dense(packing.get_packed_shape(packing.get_column_count()));
    operand.tensor = {.constant = accelerator_.memory.allocate_constant(layout.element_count() * sizeof(float)),
                      .type = target_.real_type,
                      .layout = layout};
    run_launch(make_pack_launch(target_, packing, upload(operand.values), operand.tensor));
    return operand;
  }

  void check_conv(const GemmConfig& config, const ConvCase& c) {
    const auto make_axis = [&](int64_t size) {
      return ops::WindowAxis{size, ceil_div(size, c.stride), c.kernel, c.stride, 1, c.kernel / 2};
    };
    const std::array axes{make_axis(c.height), make_axis(c.width)};
    const int64_t tap_count = c.kernel * c.kernel;
    const int64_t m = c.batch * axes[0].output * axes[1].output;
    const Layout x_layout = Layout::make_dense({c.batch, c.height, c.width, c.channels});
    const Operand x = make_operand(WeightPacking::make_flat(x_layout.element_count()));
    const Operand filter =
        make_operand(WeightPacking::make_for_gemm(Layout::make_dense({1, c.n, tap_count, c.channels})));
    const Operand bias = make_operand(WeightPacking::make_flat(c.n));
    const Operand residual = make_operand(WeightPacking::make_flat(m * c.n));

    constexpr float guard = 0.5F;  // No result has this value, and the elements past the output must keep it.
    std::vector<float> expected(m * c.n + 256, guard);
    std::vector<float> actual = expected;
    ops::for_each_window(c.batch, axes, 1, [&](const ops::WindowPosition& position) {
      for (int64_t column = 0; column < c.n; ++column) {
        float sum = bias.values[column] + residual.values[position.pixel * c.n + column];
        for (const ops::WindowTap& tap : position.taps) {
          const float* weights = &filter.values[(column * tap_count + tap.kernel) * c.channels];
          sum += std::inner_product(weights, weights + c.channels, &x.values[tap.pixel * c.channels], 0.0F);
        }
        expected[position.pixel * c.n + column] = std::max(sum, -20.0F);
      }
    });

    const DeviceTensor y{.constant = accelerator_.memory.allocate_constant(actual.size() * sizeof(float))};
    const auto transfer = [&](auto function) {
      ASSERT_EQ(function(queue_.get(), y.constant->get_handle(), CL_TRUE, 0, actual.size() * sizeof(float),
                         actual.data(), 0, nullptr, nullptr),
                CL_SUCCESS);
    };
    transfer(clEnqueueWriteBuffer);
    run_launch(Gemm::make_conv(target_, x.tensor.with_layout(x_layout), filter.tensor, c.n, axes, false)
                   .make_launch({bias.tensor, residual.tensor, {op_clip, {-20, INFINITY}}, y}, config));
    transfer(clEnqueueReadBuffer);
    EXPECT_EQ(actual, expected) << "m=" << m << " n=" << c.n << " k=" << tap_count * c.channels;
  }

  int64_t draw(int64_t max_value) { return static_cast<int64_t>(random_() % max_value) + 1; }

  Accelerator& accelerator_ = get_accelerator();
  const Target target_{accelerator_.device, GetParam()};
  const Owned<cl_command_queue> queue_ = accelerator_.device.make_queue();
  std::minstd_rand random_{1};  // NOLINT(bugprone-random-generator-seed): the cases are repeatable.
};

// Each case has partial blocks along m, n and k. Compiling dominates, so the tilings alternate between the two loaders.
TEST_P(GemmConfigs, MatchDirectConvolution) {
  const std::vector<GemmConfig> configs = get_gemm_configs(target_.device);
  ASSERT_FALSE(configs.empty());
  for (size_t i = 0; i < configs.size(); ++i) {
    SCOPED_TRACE(testing::Message() << "tiling " << i);
    const GemmConfig& config = configs[i];
    const bool is_aligned = i % 3 != 2;
    for (int64_t stride = 1; stride <= 2; ++stride) {
      const int64_t channels = round_up(config.get_block_k() / 9 + draw(16), 8) - !is_aligned;
      const int64_t n = config.get_block_n() + 4 * draw(3) - !is_aligned;
      check_conv(config, {2, stride * (config.get_block_m() / 8 + draw(2)), 5 * stride, channels, n, 3, stride});
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Precisions, GemmConfigs, testing::Values(element_float32, element_float16));

TEST(Divisor, MatchesIntegerDivision) {
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): the cases are repeatable.
  for (int i = 0; i < 100000; ++i) {
    const uint32_t value = std::max<uint32_t>(random() >> (1 + i % 31), 1);
    const Divisor divisor = make_divisor(value);
    for (const uint32_t n : {0U, value - 1, value, static_cast<uint32_t>(random() >> 1), uint32_t{INT32_MAX}}) {
      ASSERT_EQ((static_cast<uint32_t>(uint64_t{n} * divisor.multiplier >> 32) + n) >> divisor.shift, n / value);
    }
  }
}

}  // namespace
}  // namespace intarsia::opencl
