#include "opencl/launches/gemm.h"

#include <algorithm>

#include "base/checked_math.h"
#include "ir/shapes.h"
#include "opencl/launches/indexing.h"

namespace intarsia::opencl {
namespace {

bool is_pointwise(const ops::WindowAxis& axis) {
  return axis.kernel == 1 && axis.stride == 1 && axis.pad_begin == 0 && axis.input == axis.output;
}

}  // namespace

bool has_vector_loads(const Target& target, const DeviceTensor& a, int64_t channels) {
  return a.type == target.real_type && channels % 4 == 0 && is_vectorizable(a.layout, 4);
}

Gemm::Gemm(const Target& target, DeviceTensor a, DeviceTensor b) : target_(target), a_(std::move(a)), b_(std::move(b)) {
  params_.a_channel_stride = to_int32(a_.layout.strides.back());
  params_.b_row_stride = to_int32(b_.layout.shape.back());
}

void Gemm::set_batches(const Layout& a_batches, const Layout& b_batches) {
  const Shape shape = broadcast_shapes(a_batches.shape, b_batches.shape);
  Layout layouts[] = {a_batches.broadcast_to(shape), b_batches.broadcast_to(shape)};
  coalesce_axes(layouts);
  problem_.batch_count = checked_product(shape);
  params_.batches = make_index_space(layouts[0].shape);
  params_.a_batch_strides = make_axis_values(layouts[0].strides);
  params_.b_batch_strides = make_axis_values(layouts[1].strides);
}

Gemm Gemm::make_matmul(const Target& target, DeviceTensor a, DeviceTensor b, int64_t n) {
  const int64_t k = a.layout.shape.back();
  const Layout b_batches = drop_last_dims(b.layout, 2);
  // Matrices that share one B are one taller matrix, whose tiles are full.
  if (b_batches.element_count() == 1 && k > 0) {
    if (const auto rows = a.layout.try_reshape({a.layout.element_count() / k, k})) a.layout = *rows;
  }
  Gemm gemm(target, a, std::move(b));
  const int64_t row_axis = a.layout.rank() - 2;
  gemm.problem_ = {.m = a.layout.shape[row_axis], .n = n, .k = k, .has_vector_loads = has_vector_loads(target, a, k)};
  gemm.set_batches(drop_last_dims(a.layout, 2), b_batches);
  gemm.params_.a_row_stride = to_int32(a.layout.strides[row_axis]);
  gemm.params_.y_row_stride = to_int32(n);
  gemm.params_.y_batch_stride = to_int32(gemm.problem_.m * n);
  return gemm;
}

Gemm Gemm::make_conv(const Target& target, DeviceTensor x, DeviceTensor b, int64_t n,
                     std::span<const ops::WindowAxis> axes, bool is_transposed) {
  const int64_t group_count = b.layout.shape[0];
  const int64_t channels = x.layout.shape.back() / group_count;
  Gemm gemm(target, x, b);
  GemmProblem& problem = gemm.problem_;
  problem = {.m = x.layout.shape[0], .n = n, .k = channels, .has_vector_loads = has_vector_loads(target, x, channels)};
  for (const ops::WindowAxis& axis : axes) {
    problem.m = checked_mul(problem.m, axis.output);
    problem.k = checked_mul(problem.k, axis.kernel);
  }
  const std::optional<Layout> rows =
      std::ranges::all_of(axes, is_pointwise) ? drop_last_dims(x.layout, 1).try_reshape({problem.m}) : std::nullopt;
  if (rows) {
    gemm.params_.a_row_stride = to_int32(rows->strides[0]);
  } else {
    problem.window_rank = std::max<int>(axes.size(), 2);
    gemm.is_transposed_ = is_transposed;
    gemm.params_.window = make_window(axes, x.layout);
    gemm.params_.channels = make_divisor(channels);
  }
  gemm.set_batches({{group_count}, {channels * x.layout.strides.back()}}, drop_last_dims(b.layout, 2));
  gemm.params_.y_row_stride = to_int32(group_count * n);
  gemm.params_.y_batch_stride = gemm.params_.bias_batch_stride = to_int32(n);
  return gemm;
}

Launch Gemm::make_launch(const Epilogue& epilogue, const GemmConfig& config) const {
  const int64_t m_blocks = ceil_div(problem_.m, config.get_block_m());
  const int64_t n_blocks = ceil_div(problem_.n, config.get_block_n());
  GemmParams params = params_;
  params.m = to_int32(problem_.m);
  params.n = to_int32(problem_.n);
  params.k = to_int32(problem_.k);
  params.m_blocks = make_divisor(m_blocks);
  params.n_blocks = make_divisor(n_blocks);
  params.activation = epilogue.activation.arguments;

  Launch launch(KernelFile::gemm, "gemm", config.get_group_size());
  launch.group_count = problem_.batch_count * m_blocks * n_blocks;
  config.define_macros(launch);
  launch.define("FLOAT16", target_.real_type == element_float16);
  launch.define("ALIGNED", problem_.n % 4 == 0);
  launch.define("VECTOR_A", problem_.has_vector_loads);
  launch.define("A_TYPE", a_.type);
  launch.define("A_ELEMENT_SIZE", get_element_size(a_.type));
  launch.define("WINDOW_RANK", problem_.window_rank);
  launch.define("TRANSPOSED", is_transposed_);
  epilogue.activation.define_activation(launch);
  launch.set_params(params);
  launch.inputs = {a_, b_, epilogue.bias, epilogue.residual};
  launch.output = epilogue.y;
  return launch;
}

}  // namespace intarsia::opencl
