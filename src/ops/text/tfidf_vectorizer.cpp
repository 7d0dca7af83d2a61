#include "ops/text/tfidf_vectorizer.h"

#include <algorithm>

#include "base/cancellation_poller.h"
#include "ops/support/operand_checks.h"

namespace intarsia::ops {
namespace {

/// Counts the n-grams of `op.columns` that begin at `tokens[0]` with stride `spacing`.
void count_leading_ngrams(const TfIdfVectorizer& op, std::span<const int64_t> tokens, size_t spacing, double* counts) {
  std::vector<int64_t> ngram;
  for (size_t i = 0; i < tokens.size(); i += spacing) {
    ngram.push_back(tokens[i]);
    poll_cancellation(std::ssize(ngram));
    const auto next = op.columns.lower_bound(ngram);
    if (next == op.columns.end() || std::ranges::mismatch(ngram, next->first).in1 != ngram.end()) return;
    // A unigram is the same at every spacing, so it is counted only at spacing 1.
    if (next->first.size() == ngram.size() && (spacing == 1 || i > 0)) ++counts[next->second];
  }
}

}  // namespace

Types TfIdfVectorizer::infer(const Inputs& inputs) const {
  require_integers(inputs, 0);
  Shape shape = inputs.shape(0);
  shape[normalize_axis(-1, inputs.rank(0))] = width;
  return {{DataType::float32, std::move(shape)}};
}

void TfIdfVectorizer::evaluate(const Inputs& inputs, Outputs outputs) const {
  const std::vector<int64_t> tokens = inputs[0].to_int64s();
  const int64_t length = inputs.shape(0).back();
  std::vector<double> counts(outputs[0].size());
  for (int64_t first = 0; first < std::ssize(tokens); ++first) {
    const auto candidate = columns.lower_bound({tokens[first]});
    if (candidate == columns.end() || candidate->first.front() != tokens[first]) continue;
    const auto rest_of_row = std::span(tokens).subspan(first, length - first % length);
    for (int64_t skip = 0; skip <= std::min(max_skip, std::ssize(rest_of_row)); ++skip) {
      count_leading_ngrams(*this, rest_of_row, skip + 1, &counts[first / length * width]);
    }
  }
  outputs[0].set_doubles(counts);
}

}  // namespace intarsia::ops
