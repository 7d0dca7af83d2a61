#include "import/tflite/converter_registry.h"
#include "import/tflite/custom_options.h"
#include "ops/shape/pad.h"
#include "ops/vision/detection_postprocess.h"
#include "ops/vision/non_max_suppression.h"

namespace intarsia::tflite {
namespace {

Values convert_detection_post_process(NodeContext& node) {
  const Attributes options = parse_custom_options(node.scope().state().file.get_custom_options(node.op()));
  const auto get_number = [&](std::string_view name, std::optional<double> default_value = {}) {
    if (const auto* float_value = find_option<double>(options, name)) return *float_value;
    if (const auto* integer = find_option<int64_t>(options, name)) return static_cast<double>(*integer);
    INTARSIA_REQUIRE(default_value, "option {} is missing", name);
    return *default_value;
  };
  const auto get_count = [&](std::string_view name, std::optional<double> default_value = {}) {
    const double value = get_number(name, default_value);
    INTARSIA_REQUIRE(value >= 0 && value <= INT32_MAX, "option {} must be in [0, INT32_MAX], got {}", name, value);
    return static_cast<int64_t>(value);
  };
  const ops::DetectionPostprocess op{
      .class_count = get_count("num_classes"),
      .max_detections = get_count("max_detections"),
      .max_classes_per_detection = get_count("max_classes_per_detection", 1),
      .max_detections_per_class = get_count("detections_per_class", 100),
      .per_class_nms = get_number("use_regular_nms", 0) != 0,
      .score_threshold = get_number("nms_score_threshold"),
      .iou_threshold = get_number("nms_iou_threshold"),
      .scales = {get_number("y_scale"), get_number("x_scale"), get_number("h_scale"), get_number("w_scale")}};
  return node.emit_all(op, {node.input(0), node.input(1), node.input(2)});
}

/// (boxes, scores, max_output_size, iou_threshold, score_threshold, soft_nms_sigma?) -> (indices, scores if sigma is
/// present, count). The outputs are zero-padded to max_output_size.
Values convert_non_max_suppression(NodeContext& node) {
  const bool has_sigma = node.has_input(5);
  if (has_sigma && (!node.input(5)->constant || node.input(5)->constant->ref().to_doubles() != std::vector{0.0})) {
    fail(ErrorCode::unsupported, "Soft-NMS is not supported; soft_nms_sigma must be the constant 0");
  }
  Value* max_output_size = node.int64_vector_input(2);
  Value* selections =
      node.emit(ops::NonMaxSuppression{}, {node.unsqueeze(node.input(0), {0}), node.unsqueeze(node.input(1), {0, 1}),
                                           max_output_size, node.input(3), node.input(4)});
  Value* selected_indices = node.gather(selections, node.index(2), 1);
  Value* count = node.dim_size(selected_indices, 0);
  Value* pads = node.concat({node.indices({0}), node.sub(max_output_size, count)});
  Values outputs{node.emit(ops::Pad{}, {selected_indices, pads})};
  if (has_sigma) outputs.push_back(node.emit(ops::Pad{}, {node.gather(node.input(1), selected_indices), pads}));
  outputs.push_back(node.reshape(count, {}));
  return outputs;
}

}  // namespace

OpConverters get_detection_converters() {
  static constexpr OpConverter converters[] = {
      {"NON_MAX_SUPPRESSION_V4", convert_non_max_suppression},
      {"NON_MAX_SUPPRESSION_V5", convert_non_max_suppression, "No Soft-NMS"},
      {"TFLite_Detection_PostProcess", convert_detection_post_process},
  };
  return converters;
}

}  // namespace intarsia::tflite
