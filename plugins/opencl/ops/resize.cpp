#include "ops/vision/resize.h"

#include "base/checked_math.h"
#include "base/error.h"
#include "opencl/launches/indexing.h"
#include "opencl/lowering/lowering.h"

namespace intarsia::opencl {
namespace {

struct ResizedAxis {
  int64_t axis;
  ops::ResizeAxis sampling;

  int64_t get_output_size() const { return std::ssize(sampling.indices) / sampling.taps; }
};

ops::Resize get_resize_op(const NodeView& node) {
  return {.mode = node.get_enum<ops::ResizeMode>("mode", ops::resize_mode_names),
          .coordinates = node.get_enum<ops::ResizeCoordinates>("coordinates", ops::resize_coordinates_names),
          .rounding = node.get_enum<ops::NearestRounding>("rounding", ops::nearest_rounding_names),
          .aspect = node.get_enum<ops::AspectPolicy>("aspect", ops::aspect_policy_names),
          .axes = node.get_ints("axes"),
          .cubic_coefficient = node.get_float("cubic_coefficient"),
          .exclude_outside = node.get_bool("exclude_outside"),
          .antialias = node.get_bool("antialias"),
          .fractional_length = node.get_bool("fractional_length")};
}

void check_resize_support(const NodeView& node, const Device& /*device*/) {
  if (get_resize_op(node).coordinates == ops::ResizeCoordinates::tf_crop_and_resize) {
    fail(ErrorCode::unsupported, "coordinates=tf_crop_and_resize is not supported");
  }
}

DeviceTensor upload_taps(const Lowering& lowering, const ops::ResizeAxis& sampling) {
  std::vector<ResizeTap> taps(sampling.indices.size());
  for (size_t i = 0; i < taps.size(); ++i) {
    taps[i] = {to_int32(sampling.indices[i]), static_cast<float>(sampling.weights[i])};
  }
  return lowering.upload_table(std::as_bytes(std::span(taps)), element_uint8);
}

void lower_resize(const NodeView& node, Lowering& lowering) {
  if (node.outputs()[0].element_count() == 0) return;
  // The kernel resamples two axes at a time. An odd count is made even with a leading axis of size 1.
  Shape shape = node.inputs().shape(0);
  shape.insert(shape.begin(), 1);
  std::vector<ResizedAxis> axes;
  int64_t axis = 1;
  for (std::optional<ops::ResizeAxis>& sampling : get_resize_op(node).compute_sampling(node.inputs())) {
    if (sampling) axes.push_back({axis, std::move(*sampling)});
    ++axis;
  }
  if (axes.empty()) return lowering.set_output(0, lowering.get_input(0));
  if (axes.size() % 2 == 1) axes.insert(axes.begin(), {0, {1, {0}, {1.0}}});

  DeviceTensor x = lowering.get_dense_input(0);
  for (size_t i = 0; i < axes.size(); i += 2) {
    const ResizedAxis& rows = axes[i];
    const ResizedAxis& columns = axes[i + 1];
    const auto multiply_dims = [&](int64_t begin, int64_t end) {
      return checked_product(std::span(shape).subspan(begin, end - begin));
    };
    const int64_t outer = multiply_dims(0, rows.axis);
    const int64_t middle = multiply_dims(rows.axis + 1, columns.axis);
    const int64_t inner = multiply_dims(columns.axis + 1, std::ssize(shape));
    const Layout source = Layout::make_dense({outer, shape[rows.axis], middle, shape[columns.axis], inner});
    const Shape items = {outer, rows.get_output_size(), middle, columns.get_output_size(), ceil_div(inner, 4)};
    shape[rows.axis] = rows.get_output_size();
    shape[columns.axis] = columns.get_output_size();

    const ResizeParams params{.item_count = to_int32(checked_product(items)),
                              .inner = to_int32(inner),
                              .row_taps = to_int32(rows.sampling.taps),
                              .column_taps = to_int32(columns.sampling.taps),
                              .space = make_index_space(items),
                              .x_strides = make_axis_values(source.strides)};
    Launch launch = lowering.get_target().make_launch(KernelFile::data_movement, "resize", params.item_count);
    launch.define("FLOAT16", x.type == element_float16);
    launch.define("ALIGNED", inner % 4 == 0);
    launch.set_params(params);
    launch.inputs = {x, upload_taps(lowering, rows.sampling), upload_taps(lowering, columns.sampling)};
    x = launch.output = i + 2 == axes.size() ? lowering.allocate_output() : lowering.allocate_temporary(shape);
    lowering.add_launch(std::move(launch));
  }
}

}  // namespace

void register_resize(OpRegistry& registry) {
  registry.add("Resize",
               {.lower = lower_resize, .host_input_mask = all_but_first_input, .check_support = check_resize_support});
}

}  // namespace intarsia::opencl
