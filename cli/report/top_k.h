#pragma once

#include "io/outputs.h"

/// Top-k classes of a run's outputs.
namespace intarsia::cli {

struct RankedClass {
  size_t index = 0;
  double score = 0;
  std::optional<std::string> label;
  std::vector<double> box;  ///< For a detected object: top, left, bottom and right.
};
/// In descending score order.
using Ranking = std::vector<RankedClass>;

/// "933 0.75 cheeseburger"
std::string format_class(const RankedClass& ranked);

/// Selects a model's score output and its labels. Reports the selection once, on standard error.
class Ranker {
 public:
  /// If `labels_path` is empty, uses the labels embedded in the model file, if any.
  Ranker(const Model& model, std::string model_path, std::string labels_path);

  /// Whether `outputs` consist only of scores or detections, and labels are available for them.
  bool has_labels_for(const std::vector<Output>& outputs);

  /// Returns the top `count` entries of each row of scores, or of a TFLite detector's objects.
  std::vector<Ranking> rank(const std::vector<Output>& outputs, size_t count);

 private:
  const std::vector<std::string>& get_labels(size_t class_count);
  std::vector<Ranking> rank_scores(const Output& output, size_t count);
  Ranking rank_detections(const std::vector<Output>& outputs, size_t count);

  std::string model_path_;
  std::string labels_path_;
  std::map<size_t, std::vector<std::string>> labels_;  // Keyed by class count.
  std::vector<size_t> detection_output_indices_;       // Boxes, classes, scores and count.
  size_t detector_class_count_ = 0;
  bool has_reported_score_output_ = false;
};

}  // namespace intarsia::cli
