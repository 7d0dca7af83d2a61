#include <algorithm>

#include "import/onnx/converter_registry.h"
#include "ops/vision/grid_sample.h"
#include "ops/vision/non_max_suppression.h"
#include "ops/vision/resize.h"
#include "ops/vision/roi_pool.h"

namespace intarsia::onnx {
namespace {

/// Returns the enumerator whose entry in `names` equals the attribute. The default is the first.
template <typename Enum>
Enum parse_enum_attribute(const NodeContext& node, std::string_view attribute,
                          std::span<const std::string_view> names) {
  const std::string actual = node.get_string(attribute, names[0]);
  const auto found = std::ranges::find(names, actual);
  INTARSIA_REQUIRE(found != names.end(), "attribute {} has invalid value \"{}\"", attribute, actual);
  return static_cast<Enum>(found - names.begin());
}

ops::ResizeMode parse_interpolation_mode(const NodeContext& node, ops::ResizeMode default_value) {
  if (!node.has_attribute("mode")) return default_value;
  return node.get_enum<ops::ResizeMode>("mode", {{"nearest", ops::ResizeMode::nearest},
                                                 {"linear", ops::ResizeMode::linear},
                                                 {"bilinear", ops::ResizeMode::linear},
                                                 {"cubic", ops::ResizeMode::cubic},
                                                 {"bicubic", ops::ResizeMode::cubic}});
}

Values convert_upsample(NodeContext& node) {
  const ops::Resize resize{parse_interpolation_mode(node, ops::ResizeMode::nearest), ops::ResizeCoordinates::asymmetric,
                           ops::NearestRounding::floor};
  const std::vector<double> scale_values = node.get_floats("scales");
  Value* scales =
      scale_values.empty()
          ? node.input(1)
          : node.constant(Tensor::from_doubles({DataType::float32, {std::ssize(scale_values)}}, scale_values));
  return {node.emit(resize, {node.input(0), nullptr, scales})};
}

Values convert_resize(NodeContext& node) {
  if (node.opset() < 11) return convert_upsample(node);
  const ops::Resize resize{
      .mode = parse_interpolation_mode(node, ops::ResizeMode::nearest),
      .coordinates = parse_enum_attribute<ops::ResizeCoordinates>(node, "coordinate_transformation_mode",
                                                                  ops::resize_coordinates_names),
      .rounding = parse_enum_attribute<ops::NearestRounding>(node, "nearest_mode", ops::nearest_rounding_names),
      .aspect = parse_enum_attribute<ops::AspectPolicy>(node, "keep_aspect_ratio_policy", ops::aspect_policy_names),
      .axes = node.get_ints("axes"),
      .cubic_coefficient = node.get_float("cubic_coeff_a", -0.75),
      .extrapolation_value = node.get_float("extrapolation_value", 0),
      .exclude_outside = node.get_bool("exclude_outside"),
      .antialias = node.get_bool("antialias"),
      // The specification defines a fractional output length from opset 19, and its conformance tests depend on it.
      .fractional_length = node.opset() >= 19};
  const auto get_non_empty_input = [&](size_t index) {
    Value* input = node.optional_input(index);
    return input && compute_dim_product(input->type.shape) != 0 ? input : nullptr;
  };
  Value* roi = resize.coordinates == ops::ResizeCoordinates::tf_crop_and_resize ? get_non_empty_input(1) : nullptr;
  Value* sizes = get_non_empty_input(3);
  return {node.emit(resize, {node.input(0), roi, sizes ? nullptr : get_non_empty_input(2), sizes})};
}

Values convert_grid_sample(NodeContext& node) {
  const ops::GridSample sample{parse_interpolation_mode(node, ops::ResizeMode::linear),
                               parse_enum_attribute<ops::GridPadding>(node, "padding_mode", ops::grid_padding_names),
                               node.get_bool("align_corners")};
  return {node.emit(sample, {node.input(0), node.input(1)})};
}

/// Each grid point is theta's last column plus its other columns weighted by the point's normalized coordinates.
Values convert_affine_grid(NodeContext& node) {
  Value* size = node.input(1);
  const Shape& size_shape = size->type.shape;
  INTARSIA_REQUIRE(size_shape == Shape{4} || size_shape == Shape{5}, "input size must have 4 or 5 elements, got {}",
                   to_string(size->type));
  const int64_t spatial_rank = size_shape[0] - 2;
  const bool align_corners = node.get_bool("align_corners");
  const auto make_double = [&](double value) { return node.scalar(DataType::float64, value); };

  Integers theta_shape(spatial_rank + 3, 1);
  theta_shape[0] = 0;
  theta_shape[spatial_rank + 1] = spatial_rank;
  theta_shape[spatial_rank + 2] = spatial_rank + 1;
  Value* theta = node.reshape(node.cast(node.input(0), DataType::float64), theta_shape);
  const auto get_theta_column = [&](int64_t index) { return node.gather(theta, node.index(index), -1); };
  Value* grid = get_theta_column(spatial_rank);
  for (int64_t i = 0; i < spatial_rank; ++i) {
    Value* dim = node.slice(size, 0, spatial_rank + 1 - i, spatial_rank + 2 - i);
    Value* length = node.cast(dim, DataType::float64);
    Value* index_value = node.cast(node.iota(dim), DataType::float64);
    if (align_corners) length = node.unary(UnaryKind::clip, node.sub(length, make_double(1)), 1, 0x1p63);
    if (!align_corners) index_value = node.add(index_value, make_double(0.5));
    Value* fraction = node.div(index_value, length);
    Value* doubled = node.add(fraction, fraction);
    Integers coordinate_shape(i + 2, 1);
    coordinate_shape[0] = -1;
    Value* coordinate = node.reshape(node.sub(doubled, make_double(1)), coordinate_shape);
    grid = node.add(grid, node.mul(coordinate, get_theta_column(i)));
  }
  return {node.cast(grid, node.input(0)->type.dtype)};
}

Values convert_roi_align(NodeContext& node) {
  const bool half_pixel =
      node.opset() >= 16 &&
      node.get_enum<bool>("coordinate_transformation_mode", {{"half_pixel", true}, {"output_half_pixel", false}});
  const ops::RoiAlign align{.height = node.get_int("output_height", 1),
                            .width = node.get_int("output_width", 1),
                            .sampling_ratio = node.get_int("sampling_ratio", 0),
                            .scale = node.get_float("spatial_scale", 1),
                            .use_max = node.get_enum<bool>("mode", {{"avg", false}, {"max", true}}),
                            .half_pixel = half_pixel};
  return {node.emit(align, {node.input(0), node.input(1), node.input(2)})};
}

Values convert_max_roi_pool(NodeContext& node) {
  const Integers shape = node.get_ints("pooled_shape");
  INTARSIA_REQUIRE(shape.size() == 2, "pooled_shape must have 2 elements, got {}", to_string(shape));
  return {node.emit(ops::MaxRoiPool{shape[0], shape[1], node.get_float("spatial_scale", 1)},
                    {node.input(0), node.input(1)})};
}

Values convert_non_max_suppression(NodeContext& node) {
  return {node.emit(ops::NonMaxSuppression{node.get_bool("center_point_box")}, node.inputs())};
}

}  // namespace

OpConverters get_resize_and_roi_converters() {
  static constexpr OpConverter converters[] = {
      {"AffineGrid", convert_affine_grid},  {"GridSample", convert_grid_sample},
      {"MaxRoiPool", convert_max_roi_pool}, {"NonMaxSuppression", convert_non_max_suppression},
      {"Resize", convert_resize},           {"RoiAlign", convert_roi_align},
      {"Upsample", convert_upsample},
  };
  return converters;
}

}  // namespace intarsia::onnx
