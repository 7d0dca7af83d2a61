#pragma once

#include "base/function_ref.h"
#include "ir/op.h"

namespace intarsia::ops {

/// Uses float32, so that an IoU equal to a float32 threshold compares equal.
struct Box {
  float top;
  float left;
  float bottom;
  float right;

  /// Returns the intersection over union, or 0 if either box is empty.
  float compute_iou(const Box& other) const;
};

struct ScoredBox {
  float score;
  int64_t index;
};

/// Greedy NMS: selects up to `limit` candidates by descending score, with ties ordered by index, and skips those whose
/// IoU with a selected box exceeds `threshold`. No score may be NaN. `get_box` is called only for visited candidates.
std::vector<ScoredBox> run_greedy_nms(FunctionRef<Box(int64_t index)> get_box, std::vector<ScoredBox> candidates,
                                      float threshold, int64_t limit);

/// (boxes [N, B, 4], scores [N, C, B], max boxes per class?, IoU threshold?, score threshold?) -> [?, 3]: the batch
/// index, class index and box index of each selected box.
struct NonMaxSuppression {
  static constexpr std::string_view name = "NonMaxSuppression";
  bool center_point_box = false;  ///< Boxes are a center and a size, instead of two opposite corners.

  Types infer_unranked(const Inputs& /*inputs*/) const { return {{DataType::int64, {free_dim, 3}}}; }
  Types infer(const Inputs& inputs) const;
  std::vector<TensorPtr> compute(const Inputs& inputs) const;
  Attributes attributes() const { return {{"centred", int64_t{center_point_box}}}; }
  bool operator==(const NonMaxSuppression&) const = default;
};

}  // namespace intarsia::ops
