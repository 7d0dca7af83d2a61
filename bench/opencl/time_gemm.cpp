// Times tilings of the OpenCL GEMM on convolution shapes: opencl_time_gemm fp32|fp16 SHAPES [CONFIGS]
//
// A line of SHAPES is: batch, input size, input channels, output channels, kernel size, stride. A line of CONFIGS is:
// is_staged, tile_m, tile_n, items_m, items_n, split_k, steps. The default is the tilings that the plug-in ships.
// The output is CSV. Weights are read from device memory, as in a network that is larger than the cache.
#include <algorithm>
#include <fstream>
#include <print>
#include <random>

#include "base/checked_math.h"
#include "base/float16.h"
#include "opencl/device/bound_kernel.h"
#include "opencl/launches/gemm.h"
#include "opencl/lowering/partition.h"

namespace intarsia::opencl {
namespace {

constexpr size_t buffer_bytes = size_t{256} << 20;
constexpr int repeat_count = 5;

struct ConvShape {
  int64_t batch, size, input_channels, output_channels, kernel, stride;
};

std::vector<ConvShape> read_shapes(const char* path) {
  std::ifstream file(path);
  std::vector<ConvShape> shapes;
  for (ConvShape s; file >> s.batch >> s.size >> s.input_channels >> s.output_channels >> s.kernel >> s.stride;) {
    shapes.push_back(s);
  }
  return shapes;
}

std::vector<GemmConfig> read_configs(const char* path, const Target& target) {
  std::ifstream file(path);
  std::vector<GemmConfig> configs;
  for (GemmConfig c; file >> c.is_staged >> c.tile_m >> c.tile_n >> c.items_m >> c.items_n >> c.split_k >> c.steps;) {
    if (c.is_supported(target.device)) configs.push_back(c);
  }
  return configs;
}

class GemmTimer {
 public:
  GemmTimer(Accelerator& accelerator, const Target& target)
      : accelerator_(accelerator),
        target_(target),
        queue_(target.device.make_queue(CL_QUEUE_PROFILING_ENABLE)),
        operands_(upload_random_values()),
        output_(accelerator.memory.allocate(buffer_bytes)) {}

  void print_times(const ConvShape& shape, std::span<const GemmConfig> configs) {
    std::vector<LaunchPtr> launches;
    for (const GemmConfig& config : configs) {
      for (int i = 0; i < repeat_count; ++i) launches.push_back(make_launch(shape, config));
    }
    accelerator_.programs.resolve(launches, "");
    const GemmProblem problem = make_gemm(shape).get_problem();
    const GemmConfig selected = select_gemm_config(target_, problem);
    for (size_t i = 0; i < configs.size(); ++i) {
      const GemmConfig& c = configs[i];
      std::println("{},{},{},{},{:d},{:d},{},{},{},{},{},{},{:d},{:.2f}", problem.m, problem.n, problem.k,
                   problem.window_rank, problem.has_vector_loads, c.is_staged, c.tile_m, c.tile_n, c.items_m, c.items_n,
                   c.split_k, c.steps, c == selected,
                   measure_median_microseconds(std::span(launches).subspan(i * repeat_count, repeat_count)));
    }
  }

 private:
  BufferPtr upload_random_values() {
    std::minstd_rand random;  // NOLINT(bugprone-random-generator-seed): runs are repeatable.
    std::uniform_real_distribution<float> distribution(-1, 1);
    std::vector<uint32_t> words(buffer_bytes / sizeof(uint32_t));
    const auto pattern = std::span(words).first(1 << 16);
    for (uint32_t& word : pattern) {
      const float value = distribution(random);
      word = target_.real_type == element_float16 ? to_float16(value) * 0x10001U : std::bit_cast<uint32_t>(value);
    }
    for (size_t i = pattern.size(); i < words.size(); ++i) words[i] = words[i - pattern.size()];
    return accelerator_.memory.upload(std::as_bytes(std::span(words)));
  }

  /// Each call returns other weights than the last, so that they are not cached.
  Gemm make_gemm(const ConvShape& s) {
    const Layout x = Layout::make_dense({s.batch, s.size, s.size, s.input_channels});
    Layout weights = Layout::make_dense({1, s.kernel * s.kernel * s.input_channels, round_up(s.output_channels, 4)});
    if ((weight_offset_ + weights.element_count()) * get_element_size(target_.real_type) > buffer_bytes)
      weight_offset_ = 0;
    weights.offset = weight_offset_;
    weight_offset_ += weights.element_count();
    const ops::WindowAxis axis{.input = s.size,
                               .output = ceil_div(s.size, s.stride),
                               .kernel = s.kernel,
                               .stride = s.stride,
                               .pad_begin = s.kernel / 2};
    return Gemm::make_conv(target_, {.constant = operands_, .type = target_.real_type, .layout = x},
                           {.constant = operands_, .type = target_.real_type, .layout = weights}, s.output_channels,
                           std::array{axis, axis}, false);
  }

  LaunchPtr make_launch(const ConvShape& shape, const GemmConfig& config) {
    const Epilogue epilogue{.bias = {.constant = operands_}, .y = {.constant = output_, .type = target_.real_type}};
    return std::make_shared<Launch>(make_gemm(shape).make_launch(epilogue, config));
  }

  double measure_median_microseconds(std::span<const LaunchPtr> launches) {
    std::vector<cl_event> events;
    for (const LaunchPtr& launch : launches) BoundKernel(*launch).enqueue(queue_.get(), &events.emplace_back());
    check_status(clFinish(queue_.get()), "clFinish");
    std::vector<cl_ulong> nanoseconds;
    for (cl_event event : events) {
      nanoseconds.push_back(get_info<cl_ulong>(clGetEventProfilingInfo, event, CL_PROFILING_COMMAND_END) -
                            get_info<cl_ulong>(clGetEventProfilingInfo, event, CL_PROFILING_COMMAND_START));
      clReleaseEvent(event);
    }
    std::ranges::sort(nanoseconds);
    return nanoseconds[nanoseconds.size() / 2] / 1e3;
  }

  Accelerator& accelerator_;
  const Target& target_;
  Owned<cl_command_queue> queue_;
  BufferPtr operands_;
  BufferPtr output_;
  int64_t weight_offset_ = 0;
};

}  // namespace
}  // namespace intarsia::opencl

int main(int argument_count, char** arguments) try {
  using namespace intarsia::opencl;
  if (argument_count != 3 && argument_count != 4) throw std::runtime_error("expected: fp32|fp16 SHAPES [CONFIGS]");
  Accelerator accelerator(select_device(""));
  const Target target{accelerator.device, arguments[1] == std::string_view("fp16") ? element_float16 : element_float32};
  const std::vector<GemmConfig> configs =
      argument_count == 4 ? read_configs(arguments[3], target) : get_gemm_configs(target.device);
  GemmTimer timer(accelerator, target);
  std::println(
      "m,n,k,window_rank,has_vector_loads,is_staged,tile_m,tile_n,items_m,items_n,split_k,steps,is_selected,"
      "microseconds");
  for (const ConvShape& shape : read_shapes(arguments[2])) timer.print_times(shape, configs);
} catch (const std::exception& error) {
  std::fputs(error.what(), stderr);
  return 1;
}
