#include "ops/nn/pool_indices.h"

#include <algorithm>

#include "ir/shapes.h"

namespace intarsia::ops {
namespace {

int64_t to_column_major(int64_t index, std::span<const int64_t> dims) {
  int64_t result = 0;
  for (size_t axis = dims.size(); axis-- > 0; index /= dims[axis]) {
    result = result * dims[axis] + index % dims[axis];
  }
  return result;
}

}  // namespace

Types PoolIndices::infer(const Inputs& inputs) const {
  return {{DataType::int64, pool.infer_output_shape(inputs.shape(0))}};
}

void PoolIndices::evaluate(const Inputs& inputs, Outputs outputs) const {
  const DoubleTensor x = DoubleTensor::from_tensor(inputs[0]);
  const auto dims = get_spatial_dims(x.shape);
  const int64_t area = compute_dim_product(dims);
  const int64_t channels = x.shape.back();
  for_each_window(x.shape[0], pool.resolve_axes(x.shape), channels, [&](const WindowPosition& position) {
    for (int64_t c = 0; c < channels; ++c) {
      const auto value = [&](const WindowTap& tap) { return x.values[tap.pixel * channels + c]; };
      int64_t index = -1;
      if (!position.taps.empty()) {
        const int64_t pixel = std::ranges::max_element(position.taps, {}, value)->pixel;
        const int64_t spatial_index = column_major ? to_column_major(pixel % area, dims) : pixel % area;
        index = (pixel / area * channels + c) * area + spatial_index;
      }
      outputs[0].set_int64(position.pixel * channels + c, index);
    }
  });
}

Attributes PoolIndices::attributes() const {
  Attributes result = pool.attributes();
  if (column_major) result.push_back({"column_major", int64_t{1}});
  return result;
}

}  // namespace intarsia::ops
