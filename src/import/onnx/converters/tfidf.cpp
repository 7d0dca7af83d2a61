#include <algorithm>

#include "base/checked_math.h"
#include "import/onnx/converter_registry.h"
#include "ops/text/tfidf_vectorizer.h"

namespace intarsia::onnx {
namespace {

/// The pool lists every 1-gram, then every 2-gram, and so on, and `ngram_counts` holds the start offset of each length.
ops::TfIdfVectorizer parse_ngram_pool(const NodeContext& node) {
  const Integers pool = node.get_ints("pool_int64s");
  const Integers columns = node.get_ints("ngram_indexes");
  Integers starts = node.get_ints("ngram_counts");
  starts.push_back(std::ssize(pool));
  INTARSIA_REQUIRE(starts[0] == 0 && std::ranges::is_sorted(starts),
                   "ngram_counts must be ascending offsets into pool_int64s, starting at 0");
  INTARSIA_REQUIRE(!columns.empty() && std::ranges::min(columns) >= 0,
                   "ngram_indexes must be non-empty and non-negative");
  const int64_t min_gram_length = node.get_int("min_gram_length");
  const int64_t max_gram_length = node.get_int("max_gram_length");

  ops::TfIdfVectorizer op{.width = checked_add(std::ranges::max(columns), 1),
                          .max_skip = node.get_int("max_skip_count")};
  INTARSIA_REQUIRE(op.max_skip >= 0, "max_skip_count must be non-negative, got {}", op.max_skip);
  auto column = columns.begin();
  for (int64_t length = 1; length < std::ssize(starts); ++length) {
    for (int64_t first = starts[length - 1]; first + length <= starts[length]; first += length, ++column) {
      INTARSIA_REQUIRE(column != columns.end(), "ngram_indexes has fewer entries than the pool has n-grams");
      if (length >= min_gram_length && length <= max_gram_length)
        op.columns[{&pool[first], &pool[first] + length}] = *column;
    }
  }
  return op;
}

Values convert_tf_idf(NodeContext& node) {
  if (node.has_attribute("pool_strings")) fail(ErrorCode::unsupported, "strings are not supported");
  enum class Mode { tf, idf, tf_idf };
  const Mode mode = node.get_enum<Mode>("mode", {{"TF", Mode::tf}, {"IDF", Mode::idf}, {"TFIDF", Mode::tf_idf}});
  const std::vector<double> weights = node.get_floats("weights");
  Value* counts = node.emit(parse_ngram_pool(node), {node.input(0)});
  if (mode == Mode::idf) counts = node.unary(UnaryKind::sign, counts);
  if (mode == Mode::tf || weights.empty()) return {counts};
  // The weights are indexed by output column, as in the ONNX reference implementation and onnxruntime.
  return {node.mul(counts, node.constant(Tensor::from_doubles({DataType::float32, {std::ssize(weights)}}, weights)))};
}

}  // namespace

OpConverters get_tfidf_converters() {
  static constexpr OpConverter converters[] = {{"TfIdfVectorizer", convert_tf_idf, "Integer tokens only"}};
  return converters;
}

}  // namespace intarsia::onnx
