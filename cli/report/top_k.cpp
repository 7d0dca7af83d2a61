#include "report/top_k.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "io/labels.h"
#include "io/tensor_convert.h"
#include "support/console.h"
#include "support/error.h"
#include "support/string_utils.h"

namespace intarsia::cli {
namespace {

/// Returns the size of the last dimension that is not 1.
size_t get_class_count(const Output& output) {
  const Shape& shape = output.tensor.shape();
  const auto last = std::find_if(shape.rbegin(), shape.rend(), [](int64_t dim) { return dim != 1; });
  return last == shape.rend() ? 1 : *last;
}

/// Raw quantized scores have at most 16 bits. Wider integers are indices or counts.
bool has_score_dtype(const Output& output) {
  return is_floating(output.tensor.dtype()) || size_of(output.tensor.dtype()) <= 2;
}

bool is_row_of_scores(const Output& output) {
  return has_score_dtype(output) && get_class_count(output) > 1 &&
         get_class_count(output) == output.tensor.type().element_count();
}

/// Returns the indices of the `count` highest scores. Ties are ordered by index, and NaN sorts last.
std::vector<size_t> find_top_k(std::span<const double> scores, size_t count) {
  const auto get_sort_key = [&](size_t i) { return std::pair(std::isnan(scores[i]) ? HUGE_VAL : -scores[i], i); };
  std::vector<size_t> order(scores.size());
  std::iota(order.begin(), order.end(), 0);
  const auto end = order.begin() + std::min(count, order.size());
  std::partial_sort(order.begin(), end, order.end(),
                    [&](size_t a, size_t b) { return get_sort_key(a) < get_sort_key(b); });
  return {order.begin(), end};
}

RankedClass make_ranked_class(size_t index, double score, const std::vector<std::string>& labels) {
  return {index, score, index < labels.size() ? std::optional(labels[index]) : std::nullopt};
}

}  // namespace

std::string format_class(const RankedClass& ranked) {
  std::string line = std::format("{} {:.6g}", ranked.index, ranked.score);
  if (ranked.label) line += " " + escape_control_characters(*ranked.label);
  if (ranked.box.empty()) return line;
  return line + " at " + join(ranked.box, [](double coordinate) { return std::format("{:.3f}", coordinate); }, ",");
}

Ranker::Ranker(const Model& model, std::string model_path, std::string labels_path)
    : model_path_(std::move(model_path)), labels_path_(std::move(labels_path)) {
  const std::vector<TensorInfo>& outputs = model.outputs();
  if (outputs.size() != 4) return;
  for (const NodeDescription& node : model.describe().nodes) {
    if (node.op != "Detections") continue;
    for (const TensorInfo& result : node.outputs) {
      const auto is_result = [&](const TensorInfo& output) { return output.name == result.name; };
      const auto found = std::find_if(outputs.begin(), outputs.end(), is_result);
      if (found != outputs.end()) detection_output_indices_.push_back(found - outputs.begin());
    }
    for (const Attribute& attribute : node.attributes) {
      if (attribute.name == "classes") detector_class_count_ = std::get<int64_t>(attribute.value);
    }
    break;
  }
  if (detection_output_indices_.size() != outputs.size()) detection_output_indices_.clear();
}

bool Ranker::has_labels_for(const std::vector<Output>& outputs) {
  if (!detection_output_indices_.empty()) return !get_labels(detector_class_count_).empty();
  return outputs.size() == 1 && is_row_of_scores(outputs[0]) && !get_labels(get_class_count(outputs[0])).empty();
}

std::vector<Ranking> Ranker::rank(const std::vector<Output>& outputs, size_t count) {
  if (!detection_output_indices_.empty()) return {rank_detections(outputs, count)};
  auto scores = std::find_if(outputs.begin(), outputs.end(), is_row_of_scores);
  if (scores == outputs.end()) scores = std::find_if(outputs.begin(), outputs.end(), has_score_dtype);
  if (scores == outputs.end()) {
    fail("--top and --labels require a score output, but output \"{}\" is {}; save it with -o", outputs[0].name,
         to_string(outputs[0].tensor.type()));
  }
  if (outputs.size() > 1 && !has_reported_score_output_)
    print_note("ranking the classes of output \"{}\"", scores->name);
  has_reported_score_output_ = true;
  return rank_scores(*scores, count);
}

const std::vector<std::string>& Ranker::get_labels(size_t class_count) {
  if (!labels_.contains(class_count)) {
    labels_[class_count] =
        labels_path_.empty() ? read_embedded_labels(model_path_, class_count) : read_labels(labels_path_, class_count);
  }
  return labels_[class_count];
}

std::vector<Ranking> Ranker::rank_scores(const Output& output, size_t count) {
  const std::vector<double> scores = to_doubles(output.tensor);
  const size_t class_count = get_class_count(output);
  std::vector<Ranking> rankings;
  for (size_t row = 0; row < scores.size(); row += class_count) {
    Ranking& ranking = rankings.emplace_back();
    for (const size_t i : find_top_k(std::span(scores).subspan(row, class_count), count)) {
      ranking.push_back(make_ranked_class(i, scores[row + i], get_labels(class_count)));
    }
  }
  return rankings;
}

Ranking Ranker::rank_detections(const std::vector<Output>& outputs, size_t count) {
  const auto read_values = [&](size_t result_index) {
    return to_doubles(outputs[detection_output_indices_[result_index]].tensor);
  };
  const std::vector<double> boxes = read_values(0);
  const std::vector<double> class_ids = read_values(1);
  const std::vector<double> scores = read_values(2);
  Ranking ranking;
  for (const size_t i : find_top_k(scores, count)) {
    if (scores[i] == 0) continue;  // An unused detection slot.
    ranking.push_back(
        make_ranked_class(static_cast<size_t>(class_ids[i]), scores[i], get_labels(detector_class_count_)));
    ranking.back().box.assign(boxes.begin() + 4 * i, boxes.begin() + 4 * (i + 1));
  }
  return ranking;
}

}  // namespace intarsia::cli
