#pragma once

#include <array>

#include "ir/op.h"

namespace intarsia::ops {

/// TFLite's SSD postprocessing: (offsets [1, B, >= 4], scores [1, B, C], anchors [B, 4]) -> (boxes [1, D, 4], classes
/// [1, D], scores [1, D], count [1]), all float32, in descending score order and zero-padded. D is `max_detections` *
/// `max_classes_per_detection`.
///
/// Offsets and anchors are (y, x, height, width), and boxes are (top, left, bottom, right). If C is `class_count` + 1,
/// score column 0 is the background. Inputs are float32 or quantized, so scores are compared without dequantizing them
/// all.
struct DetectionPostprocess {
  static constexpr std::string_view name = "Detections";
  int64_t class_count = 1;
  int64_t max_detections = 1;
  int64_t max_classes_per_detection = 1;  ///< Used unless `per_class_nms`.
  int64_t max_detections_per_class = 1;   ///< Used if `per_class_nms`.
  bool per_class_nms = false;             ///< Run NMS per class, instead of once on each box's maximum score.
  double score_threshold = 0;
  double iou_threshold = 1;
  std::array<double, 4> scales{1, 1, 1, 1};  ///< The divisor of each offset.

  Types infer_unranked(const Inputs& inputs) const;
  Types infer(const Inputs& inputs) const;
  void evaluate(const Inputs& inputs, Outputs outputs) const;
  Attributes attributes() const;
  bool operator==(const DetectionPostprocess&) const = default;
};

}  // namespace intarsia::ops
