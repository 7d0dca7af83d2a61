#include "ops/nn/col2im.h"

#include <algorithm>

#include "base/error.h"
#include "ir/shapes.h"
#include "ops/support/double_tensor.h"
#include "ops/support/operand_checks.h"

namespace intarsia::ops {

Types Col2Im::infer(const Inputs& inputs) const {
  require_shape(inputs, 0, "the columns", Shape(3, free_dim));
  require_shape(inputs, 1, "image_shape", {free_dim});
  const Shape& columns = inputs.shape(0);
  const auto image = inputs.get_int64s(1);
  const auto kernel = inputs.get_int64s(2);
  if (!image || !kernel) {
    const int64_t spatial = std::min(get_list_length(inputs, 1), max_tensor_rank);
    return {make_rearranged_type_with_rank(inputs.type(0), spatial == free_dim ? free_dim : spatial + 2)};
  }
  INTARSIA_REQUIRE(!image->empty() && !kernel->empty() && std::ranges::min(*image) > 0 && std::ranges::min(*kernel) > 0,
                   "image_shape {} and block_shape {} must be positive", to_string(*image), to_string(*kernel));
  const int64_t windows = compute_dim_product(make_window_output_shape(1, window.resolve(*image, *kernel), 1));
  const int64_t taps = compute_dim_product(*kernel);
  INTARSIA_REQUIRE(are_dims_compatible(columns[2], windows) && (columns[1] == free_dim || columns[1] % taps == 0),
                   "columns shape {} does not match {} windows of {} taps", to_string(columns), windows, taps);
  Shape shape{columns[0], columns[1] == free_dim ? free_dim : columns[1] / taps};
  shape.insert(shape.end(), image->begin(), image->end());
  return {make_rearranged_type({inputs.dtype(0)}, std::move(shape))};
}

void Col2Im::evaluate(const Inputs& inputs, Outputs outputs) const {
  const ConstTensorRef columns = inputs[0];
  const Shape kernel = inputs[2].to_int64s();
  const int64_t taps = compute_dim_product(kernel);
  const int64_t windows = columns.shape()[2];
  DoubleTensor images = DoubleTensor::make_filled(outputs[0].shape());
  const int64_t planes = images.shape[0] * images.shape[1];
  for_each_window(planes, window.resolve(inputs[1].to_int64s(), kernel), 1, [&](const WindowPosition& position) {
    const int64_t first = position.pixel / windows * taps * windows + position.pixel % windows;
    for (const WindowTap& tap : position.taps)
      images.values[tap.pixel] += columns.get_double(first + tap.kernel * windows);
  });
  outputs[0].set_doubles(images.values);
}

Attributes Col2Im::attributes() const { return window.attributes(); }

}  // namespace intarsia::ops
