#include "ops/vision/non_max_suppression.h"

#include <algorithm>
#include <cmath>

#include "base/cancellation_poller.h"
#include "base/error.h"
#include "ops/support/double_tensor.h"

namespace intarsia::ops {

float Box::compute_iou(const Box& other) const {
  const float height = std::min(bottom, other.bottom) - std::max(top, other.top);
  const float width = std::min(right, other.right) - std::max(left, other.left);
  if (height <= 0 || width <= 0) return 0;
  const auto area = [](const Box& box) { return (box.bottom - box.top) * (box.right - box.left); };
  return height * width / (area(*this) + area(other) - height * width);
}

std::vector<ScoredBox> run_greedy_nms(FunctionRef<Box(int64_t index)> get_box, std::vector<ScoredBox> candidates,
                                      float threshold, int64_t limit) {
  // A heap avoids a full sort, since `limit` is usually reached long before the last candidate.
  const auto has_lower_priority = [](const ScoredBox& a, const ScoredBox& b) {
    return a.score != b.score ? a.score < b.score : a.index > b.index;
  };
  std::ranges::make_heap(candidates, has_lower_priority);
  std::vector<ScoredBox> kept;
  std::vector<Box> selected_boxes;
  for (; !candidates.empty() && std::ssize(kept) < limit; candidates.pop_back()) {
    poll_cancellation(std::ssize(kept));
    std::ranges::pop_heap(candidates, has_lower_priority);
    const Box box = get_box(candidates.back().index);
    if (std::ranges::any_of(selected_boxes,
                            [&](const Box& selected_box) { return selected_box.compute_iou(box) > threshold; }))
      continue;
    kept.push_back(candidates.back());
    selected_boxes.push_back(box);
  }
  return kept;
}

Types NonMaxSuppression::infer(const Inputs& inputs) const {
  require_floats(inputs, {1});
  require_shape(inputs, 0, "the boxes", {free_dim, free_dim, 4});
  INTARSIA_REQUIRE(inputs.has(1), "required input 1 (scores) is missing");
  require_shape(inputs, 1, "the scores", {inputs.shape(0)[0], free_dim, inputs.shape(0)[1]});
  return infer_unranked(inputs);
}

std::vector<TensorPtr> NonMaxSuppression::compute(const Inputs& inputs) const {
  const auto has_value = [&](size_t index) { return inputs.has(index) && inputs[index].size() > 0; };
  const int64_t limit = has_value(2) ? inputs[2].get_int64(0) : 0;
  const float iou_threshold = has_value(3) ? inputs[3].get_double(0) : 0;
  const double score_threshold = has_value(4) ? inputs[4].get_double(0) : -INFINITY;
  const ConstTensorRef scores = inputs[1];
  const int64_t classes = scores.shape()[1];
  const int64_t count = scores.shape()[2];
  std::vector<int64_t> selected;
  for (int64_t image = 0; image < scores.shape()[0] && scores.size() > 0; ++image) {
    std::vector<Box> boxes(count);
    for (int64_t b = 0; b < count; ++b) {
      const auto at = [&](int k) { return static_cast<float>(inputs[0].get_double((image * count + b) * 4 + k)); };
      const auto [y, x, p, q] = Box{at(0), at(1), at(2), at(3)};
      boxes[b] = center_point_box ? Box{y - p / 2, x - q / 2, y + p / 2, x + q / 2}
                                  : Box{std::min(y, p), std::min(x, q), std::max(y, p), std::max(x, q)};
    }
    for (int64_t c = 0; c < classes; ++c) {
      std::vector<ScoredBox> candidates;
      for (int64_t b = 0; b < count; ++b) {
        const double score = scores.get_double((image * classes + c) * count + b);
        if (score > score_threshold) candidates.push_back({static_cast<float>(score), b});
      }
      for (const ScoredBox& box :
           run_greedy_nms([&](int64_t b) { return boxes[b]; }, std::move(candidates), iou_threshold, limit)) {
        selected.insert(selected.end(), {image, c, box.index});
      }
    }
  }
  return {Tensor::from_int64s({DataType::int64, {std::ssize(selected) / 3, 3}}, selected)};
}

}  // namespace intarsia::ops
