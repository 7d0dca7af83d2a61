#include "kernels/attention/attention.h"

#include "kernels/simd/row_math.h"

namespace intarsia::kernels::INTARSIA_ISA {
namespace {

void scale_column(float* column, int64_t rows, int64_t width, Floats factor) {
  for (int64_t row = 0; row < rows; ++row) store(load(column + row * width) * factor, column + row * width);
}

/// Applies the bias and the causal mask to one vector of queries, and returns their updated maxima.
HWY_INLINE Floats mask_scores(const ScoreBlock& block, int64_t column, Floats max_value) {
  float* scores = block.scores + column;
  const int64_t causal_limit = block.causal_limit + column;
  int64_t key = 0;
  if (!block.key_bias) {
    Floats odd_max = max_value;
    for (; key + 2 <= min(block.key_count, causal_limit); key += 2) {
      max_value = hn::Max(load(scores + key * block.width), max_value);
      odd_max = hn::Max(load(scores + (key + 1) * block.width), odd_max);
    }
    max_value = hn::Max(max_value, odd_max);
  }
  for (; key < block.key_count; ++key) {
    Floats score = load(scores + key * block.width);
    if (block.key_bias) score += splat(block.key_bias[key * block.key_bias_stride]);
    if (key >= causal_limit)
      score = hn::IfThenElse(hn::FirstN(f32, min(key - causal_limit + 1, lanes)), splat(-infinity), score);
    store(score, scores + key * block.width);
    max_value = hn::Max(score, max_value);
  }
  return max_value;
}

HWY_FLATTEN void online_softmax_update(const ScoreBlock& arguments) {
  const ScoreBlock block = arguments;
  for (int64_t column = 0; column < block.width; column += lanes) {
    // A finite initial maximum gives a masked key zero weight; with -inf, the subtraction would produce NaN.
    const Floats previous_max = block.is_first ? splat(hwy::LowestValue<float>()) : load(block.row_max + column);
    const Floats max_value = mask_scores(block, column, previous_max);
    Floats row_sum = splat(0);
    float* score = block.scores + column;
    for (int64_t key = 0; key < block.key_count; ++key, score += block.width) {
      const Floats weight = compute_shifted_exp(load(score), max_value);
      row_sum += weight;
      store(weight, score);
    }
    if (!block.is_first) {
      const Floats correction = compute_shifted_exp(previous_max, max_value);
      row_sum = hn::MulAdd(load(block.row_sum + column), correction, row_sum);
      scale_column(block.values + column, block.value_rows, block.width, correction);
    }
    store(max_value, block.row_max + column);
    store(row_sum, block.row_sum + column);
  }
}

void normalize_output(const ScoreBlock& block, bool zero_if_masked) {
  for (int64_t column = 0; column < block.width; column += lanes) {
    const Floats row_sum = load(block.row_sum + column);
    const Floats scale = splat(1) / row_sum;
    scale_column(block.values + column, block.value_rows, block.width,
                 zero_if_masked ? hn::IfThenZeroElse(row_sum == splat(0), scale) : scale);
  }
}

void compute_scores(const SingleQueryParams& query) {
  const int64_t last = get_last_vector_offset(query.head_size);
  const LaneMask lane_mask(query.head_size - last);
  const Floats tail = lane_mask.load(query.query + last);
  for (int64_t key = 0; key < query.key_count; ++key) {
    const float* row = query.keys + key * query.key_stride;
    Floats accumulator = tail * lane_mask.load(row + last);
    for (int64_t i = 0; i < last; i += lanes)
      accumulator = hn::MulAdd(load(query.query + i), load(row + i), accumulator);
    const float score = hn::GetLane(hn::SumOfLanes(f32, accumulator)) * query.scale;
    query.scores[key] = query.mask ? score + query.mask[key * query.mask_stride] : score;
  }
}

/// The last of the `Vectors` vectors has `last_count` floats.
template <int Vectors>
HWY_INLINE void accumulate_values(const SingleQueryParams& query, int64_t first, int64_t last_count) {
  const LaneMask lane_mask(last_count);
  Floats acc[Vectors];
  INTARSIA_UNROLL
  for (Floats& accumulator : acc) accumulator = splat(0);
  for (int64_t key = 0; key < query.key_count; ++key) {
    const float* row = query.values + key * query.value_stride + first;
    const Floats weight = splat(query.scores[key]);
    INTARSIA_UNROLL
    for (int v = 0; v < Vectors; ++v) {
      acc[v] = hn::MulAdd(v + 1 < Vectors ? load(row + v * lanes) : lane_mask.load(row + v * lanes), weight, acc[v]);
    }
  }
  INTARSIA_UNROLL
  for (int v = 0; v + 1 < Vectors; ++v) store(acc[v], query.output + first + v * lanes);
  lane_mask.store(acc[Vectors - 1], query.output + first + (Vectors - 1) * lanes);
}

HWY_FLATTEN void attend_single_query(const SingleQueryParams& arguments) {
  const SingleQueryParams query = arguments;
  compute_scores(query);
  const Floats max_value = compute_row_max(query.scores, query.key_count);
  if (query.zero_if_masked && hn::GetLane(max_value) == -infinity) {
    for (int64_t key = 0; key < query.key_count; ++key)
      query.scores[key] = __builtin_isnan(query.scores[key]) ? query.scores[key] : 0;
  } else {
    compute_softmax_row(query.scores, query.key_count, max_value, query.scores);
  }
  int64_t first = 0;
  const auto remaining = [&] { return query.value_head_size - first; };
  for (; remaining() > 3 * lanes; first += 4 * lanes)
    accumulate_values<4>(query, first, min(remaining() - 3 * lanes, lanes));
  for (; remaining() > lanes; first += 2 * lanes) accumulate_values<2>(query, first, min(remaining() - lanes, lanes));
  if (remaining() > 0) accumulate_values<1>(query, first, remaining());
}

}  // namespace

extern constinit const AttentionKernels attention_kernels = {online_softmax_update, normalize_output,
                                                             attend_single_query};

}  // namespace intarsia::kernels::INTARSIA_ISA
