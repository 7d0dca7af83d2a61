#pragma once

#include <cstdint>

namespace intarsia::kernels {

/// Scores of a block of keys (rows) against a panel of queries (columns), with the online softmax state from the
/// preceding blocks. Each row has `width` floats, a multiple of the vector length.
struct ScoreBlock {
  float* scores = nullptr;
  int64_t key_count = 0;
  int64_t width = 0;
  const float* key_bias = nullptr;  ///< Optional bias added to each key's scores.
  int64_t key_bias_stride = 0;
  /// Number of keys that column 0 attends to. Key k is masked in the columns below k - causal_limit + 1.
  int64_t causal_limit = 0;
  bool is_first = true;
  float* row_max = nullptr;  ///< One row: each query's running maximum score.
  float* row_sum = nullptr;  ///< One row: each query's running softmax denominator.
  float* values = nullptr;   ///< Unnormalized output, [value_rows][width].
  int64_t value_rows = 0;
};

/// Attention for one query (the decode path). Keys and values are read in place.
struct SingleQueryParams {
  const float* query = nullptr;
  const float* keys = nullptr;
  const float* values = nullptr;
  const float* mask = nullptr;  ///< Optional.
  int64_t key_count = 0, head_size = 0, value_head_size = 0;
  int64_t key_stride = 0, value_stride = 0, mask_stride = 0;
  float scale = 1;
  bool zero_if_masked = false;
  float* scores = nullptr;  ///< Scratch for `key_count` floats.
  float* output = nullptr;
};

struct AttentionKernels {
  /// Replaces each score by exp(score - row_max) with the updated `row_max`, and rescales `row_sum` and `values`.
  void (*online_softmax_update)(const ScoreBlock& block);
  /// Divides `values` by `row_sum`.
  void (*normalize_output)(const ScoreBlock& block, bool zero_if_masked);
  void (*attend_single_query)(const SingleQueryParams& query);
};

}  // namespace intarsia::kernels
