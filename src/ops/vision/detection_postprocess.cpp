#include "ops/vision/detection_postprocess.h"

#include <algorithm>
#include <cmath>

#include "base/checked_math.h"
#include "base/error.h"
#include "base/function_ref.h"
#include "ops/support/double_tensor.h"
#include "ops/vision/non_max_suppression.h"

namespace intarsia::ops {
namespace {

struct Detection {
  float score;
  int64_t box;
  int64_t label;
};

float dequantize_value(const TensorType& type, double raw_value) {
  const Quantization* quantization = type.quantization.get();
  return quantization ? static_cast<float>(raw_value - quantization->zero_points[0]) * quantization->scales[0]
                      : raw_value;
}

float dequantize_element(ConstTensorRef x, int64_t index) { return dequantize_value(x.type(), x.get_double(index)); }

template <typename T>
double find_max_raw_value(ConstTensorRef x, int64_t first, int64_t count) {
  T largest = x.load<T>(first);
  // A constant trip count lets the compiler vectorize. The last batch overlaps the previous one.
  constexpr int64_t batch = 32;
  for (int64_t start = 0; count >= batch && start < count; start += batch) {
    const int64_t from = first + std::min(start, count - batch);
    for (int64_t i = 0; i < batch; ++i) largest = std::max(largest, x.load<T>(from + i));
  }
  for (int64_t i = 1; count < batch && i < count; ++i) largest = std::max(largest, x.load<T>(first + i));
  return largest;
}

/// The per-box class scores, excluding the background class.
class ClassScores {
 public:
  ClassScores(ConstTensorRef scores, int64_t class_count) : scores_(scores), class_count_(class_count) {}

  float get_score(int64_t box, int64_t label) const { return dequantize_element(scores_, get_row_offset(box) + label); }

  float get_max_score(int64_t box) const {
    const auto largest = scores_.dtype() == DataType::uint8  ? find_max_raw_value<uint8_t>
                         : scores_.dtype() == DataType::int8 ? find_max_raw_value<int8_t>
                                                             : find_max_raw_value<float>;
    return dequantize_value(scores_.type(), largest(scores_, get_row_offset(box), class_count_));
  }

 private:
  int64_t get_row_offset(int64_t box) const { return (box + 1) * scores_.shape()[2] - class_count_; }

  ConstTensorRef scores_;
  int64_t class_count_;
};

Box decode_box(const DetectionPostprocess& op, ConstTensorRef offsets, ConstTensorRef anchors, int64_t b) {
  const auto decode_edges = [&](int axis) {
    const auto offset = [&](int k) { return dequantize_element(offsets, b * offsets.shape()[2] + k) / op.scales[k]; };
    const double side = dequantize_element(anchors, 4 * b + 2 + axis);
    const auto center = static_cast<float>(offset(axis) * side + dequantize_element(anchors, 4 * b + axis));
    const auto half = static_cast<float>(std::exp(offset(2 + axis)) * side / 2);
    return std::pair{center - half, center + half};
  };
  Box box;
  std::tie(box.top, box.bottom) = decode_edges(0);
  std::tie(box.left, box.right) = decode_edges(1);
  return box;
}

void keep_top_scores(std::vector<Detection>& detections, int64_t count) {
  std::erase_if(detections, [](const Detection& detection) { return std::isnan(detection.score); });
  std::ranges::stable_sort(detections, std::greater{}, &Detection::score);
  detections.resize(std::min(std::ssize(detections), count));
}

std::vector<ScoredBox> select_boxes(const DetectionPostprocess& op, const Inputs& inputs, int64_t max_detections,
                                    FunctionRef<float(int64_t box)> get_box_score) {
  std::vector<ScoredBox> candidates;
  for (int64_t box = 0, count = inputs.shape(2)[0]; box < count; ++box) {
    if (const float score = get_box_score(box); score >= op.score_threshold) candidates.push_back({score, box});
  }
  const auto get_box = [&](int64_t box) { return decode_box(op, inputs[0], inputs[2], box); };
  return run_greedy_nms(get_box, std::move(candidates), op.iou_threshold, max_detections);
}

}  // namespace

Types DetectionPostprocess::infer_unranked(const Inputs& /*inputs*/) const {
  INTARSIA_REQUIRE(
      class_count >= 1 && max_detections >= 0 && max_classes_per_detection >= 1,
      "expected num_classes >= 1, max_detections >= 0 and max_classes_per_detection >= 1, got {}, {} and {}",
      class_count, max_detections, max_classes_per_detection);
  const int64_t rows = checked_mul(max_detections, max_classes_per_detection);
  return {{DataType::float32, {1, rows, 4}},
          {DataType::float32, {1, rows}},
          {DataType::float32, {1, rows}},
          {DataType::float32, {1}}};
}

Types DetectionPostprocess::infer(const Inputs& inputs) const {
  Types types = infer_unranked(inputs);
  for (size_t i = 0; i < 3; ++i) {
    const TensorType& type = inputs.type(i);
    INTARSIA_REQUIRE(type.dtype == DataType::float32 ||
                         (type.quantization && type.quantization->per_tensor() && size_of(type.dtype) == 1),
                     "input {} must be float32 or 8-bit per-tensor quantized, got {}", i, to_string(type));
  }
  require_shape(inputs, 2, "the anchors", {free_dim, 4});
  require_shape(inputs, 0, "the offsets", {1, inputs.shape(2)[0], free_dim});
  require_shape(inputs, 1, "the scores", {1, inputs.shape(2)[0], free_dim});
  const int64_t offsets = inputs.shape(0)[2];
  const int64_t columns = inputs.shape(1)[2];
  INTARSIA_REQUIRE(offsets == free_dim || offsets >= 4, "expected at least 4 offsets per box, got {}", offsets);
  INTARSIA_REQUIRE(columns == free_dim || columns == class_count || columns - 1 == class_count,
                   "{} scores per box do not match num_classes={}", columns, class_count);
  return types;
}

void DetectionPostprocess::evaluate(const Inputs& inputs, Outputs outputs) const {
  const ClassScores scores(inputs[1], class_count);
  std::vector<Detection> results;
  int64_t count = 0;
  if (per_class_nms) {
    for (int64_t label = 0; label < class_count; ++label) {
      const auto selected = select_boxes(*this, inputs, max_detections_per_class,
                                         [&](int64_t box) { return scores.get_score(box, label); });
      for (const ScoredBox& box : selected) results.push_back({box.score, box.index, label});
    }
    keep_top_scores(results, max_detections);
    count = std::ssize(results);
  } else {
    for (const ScoredBox& box :
         select_boxes(*this, inputs, max_detections, [&](int64_t index) { return scores.get_max_score(index); })) {
      std::vector<Detection> labels(class_count);
      for (int64_t label = 0; label < class_count; ++label)
        labels[label] = {scores.get_score(box.index, label), box.index, label};
      keep_top_scores(labels, max_classes_per_detection);
      results.insert(results.end(), labels.begin(), labels.end());
      ++count;
    }
  }
  for (int64_t row = 0; row < outputs[1].size(); ++row) {
    const bool used = row < std::ssize(results);
    outputs[0].store(row, used ? decode_box(*this, inputs[0], inputs[2], results[row].box) : Box{});
    outputs[1].set_int64(row, used ? results[row].label : 0);
    outputs[2].set_double(row, used ? results[row].score : 0);
  }
  outputs[3].set_int64(0, count);
}

Attributes DetectionPostprocess::attributes() const {
  return {{"classes", class_count},
          {"limit", max_detections},
          {"classes_per_box", max_classes_per_detection},
          {"limit_per_class", max_detections_per_class},
          {"by_class", int64_t{per_class_nms}},
          {"least_score", score_threshold},
          {"overlap", iou_threshold},
          {"scales", std::vector<double>(scales.begin(), scales.end())}};
}

}  // namespace intarsia::ops
