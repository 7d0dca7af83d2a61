// Reductions, softmax and layer normalization. LANES work-items share a row.
//
// ADJACENT_LANES  1 if a row's work-items are adjacent, for contiguous rows. Otherwise adjacent work-items take
//                 adjacent rows.
// REDUCTION       For `reduce`: reduce_sum, reduce_min or reduce_max.
// WITHIN_RANK_1   For `reduce`: 1 if one stride spans the reduced axes.

#define GROUP_ROWS (GROUP_SIZE / LANES)
#define LANE_STRIDE (ADJACENT_LANES ? 1 : GROUP_ROWS)

// Every work-item must reach every barrier, so those past the end repeat the last row and store nothing.
#define DEFINE_ROW                                                                                            \
  local float4 partials[2 * GROUP_SIZE];                                                                      \
  const int lane = get_local_id(0) / LANE_STRIDE % LANES;                                                     \
  const int unclamped_row =                                                                                   \
      get_group_id(0) * GROUP_ROWS + (ADJACENT_LANES ? get_local_id(0) / LANES : get_local_id(0) % GROUP_ROWS); \
  const int row = min(unclamped_row, p.row_count - 1)

// The minimum and maximum propagate NaN.
INLINE float4 combine(int reduction, float4 total, float4 value) {
  if (reduction == reduce_max) return value > total || isnan(value) ? value : total;
  if (reduction == reduce_min) return value < total || isnan(value) ? value : total;
  return total + value;
}

// Returns the reduction of `value` over the row's lanes to each of them, in two rounds of at most 16 terms.
INLINE float4 reduce_lanes(int reduction, float4 value, int lane, local float4* partials) {
  if (LANES == 1) return value;
#define FIRST_ROUND (LANES > 64 ? 16 : LANES > 8 ? 8 : LANES / 2)
#define SECOND_ROUND (LANES > 1 ? LANES / FIRST_ROUND : 1)
  local float4* lanes = partials + get_local_id(0) - lane * LANE_STRIDE;
  lanes[lane * LANE_STRIDE] = value;
  barrier(CLK_LOCAL_MEM_FENCE);
  if (lane < SECOND_ROUND) {
    UNROLL for (int i = 1; i < FIRST_ROUND; ++i) {
      value = combine(reduction, value, lanes[(lane + i * SECOND_ROUND) * LANE_STRIDE]);
    }
    lanes[GROUP_SIZE + lane * LANE_STRIDE] = value;
  }
  barrier(CLK_LOCAL_MEM_FENCE);
  value = lanes[GROUP_SIZE];
  UNROLL for (int i = 1; i < SECOND_ROUND; ++i) value = combine(reduction, value, lanes[GROUP_SIZE + i * LANE_STRIDE]);
  return value;
}

#ifdef REDUCTION
// With ALIGNED, a row is four adjacent outputs.
KERNEL reduce(struct RowParams p, INPUT(x), OUTPUT(y)) {
  DEFINE_ROW;
  const int width = ALIGNED ? 4 : 1;
  int segment = row;
  global const real* x =
      REAL_DATA(x) + get_offset(get_coordinates(pop_coordinate(&segment, p.rows_per_segment), p.rows), p.row_strides);
  const int end = min(p.length, (segment + 1) * p.segment_length);
  const float identity = REDUCTION == reduce_max ? -INFINITY : REDUCTION == reduce_min ? INFINITY : 0;

  float4 total = identity;
  for (int first = segment * p.segment_length + lane; first < end; first += 8 * LANES) {
    float4 values[8];
    UNROLL for (int i = 0; i < 8; ++i) {
      const int index = first + i * LANES;
      const int offset = WITHIN_RANK_1 ? index * p.within_strides.values[0]
                                       : get_offset(get_coordinates(index, p.within), p.within_strides);
      values[i] = index < end ? load_vector(x + offset, width) : (float4)identity;
    }
    UNROLL for (int i = 0; i < 8; ++i) {
      const float4 value = values[i];
      total = combine(REDUCTION, total, p.kind == reduce_l1 ? fabs(value) : p.kind >= reduce_l2 ? value * value : value);
    }
  }
  total = reduce_lanes(REDUCTION, total, lane, partials);
  if (lane > 0 || row != unclamped_row) return;
  if (p.mean_divisor != 1) total /= (float)p.mean_divisor;
  store_vector(DATA(y), TYPE(y), row * width, width, p.takes_square_root ? sqrt(total) : total);
}
#endif

#ifdef SOFTMAX
// x and y are laid out alike.
KERNEL softmax(struct RowParams p, INPUT(x), OUTPUT(y)) {
  DEFINE_ROW;
  const int offset = get_offset(get_coordinates(row, p.rows), p.row_strides);
  const int stride = p.within_strides.values[0];
  global const real* x = REAL_DATA(x) + offset;

  float4 row_max = -INFINITY;
  for (int i = lane; i < p.length; i += LANES) row_max = combine(reduce_max, row_max, load_real(x + i * stride));
  const float shift = reduce_lanes(reduce_max, row_max, lane, partials).x;
  float sum = 0;
  for (int i = lane; i < p.length; i += LANES) sum += exp(load_real(x + i * stride) - shift);
  sum = reduce_lanes(reduce_sum, sum, lane, partials).x;

  const bool is_log = p.kind;
  for (int i = lane; i < p.length && row == unclamped_row; i += LANES) {
    const float shifted = load_real(x + i * stride) - shift;
    store_float(DATA(y), TYPE(y), offset + i * stride, is_log ? shifted - log(sum) : exp(shifted) / sum);
  }
}
#endif

#ifdef LAYER_NORM
INLINE float sum_lanes(float4 value, int lane, local float4* partials) {
  return reduce_lanes(reduce_sum, (value.x + value.y) + (value.z + value.w), lane, partials).x;
}

// The rows are dense. `scale` and `bias` are one row each, or absent.
KERNEL layer_norm(struct RowParams p, INPUT(x), INPUT(scale), INPUT(bias), OUTPUT(y)) {
  DEFINE_ROW;
  global const real* x = REAL_DATA(x) + row * p.length;
#define FOR_EACH_VECTOR(i) for (int i = lane * 4; i < p.length; i += LANES * 4)
#define LOAD_SCALE(i) (scale_buffer ? load_vector(REAL_DATA(scale) + (i), p.length - (i)) : (float4)1)
#define LOAD_BIAS(i) load_vector(REAL_DATA(bias) + (i), bias_buffer ? p.length - (i) : 0)
#define LOAD_CENTERED(i, center) \
  ((int4)(0, 1, 2, 3) < p.length - (i) ? load_vector(x + (i), p.length - (i)) - (center) : (float4)0)
  // These are requested first, so that their latency passes during the reductions.
  float4 scale = LOAD_SCALE(lane * 4), bias = LOAD_BIAS(lane * 4);

  const bool is_rms = p.kind;
  float4 sum = 0;
  FOR_EACH_VECTOR(i) sum += load_vector(x + i, p.length - i);
  const float total = sum_lanes(sum, lane, partials);
  const float mean = is_rms ? 0 : total / p.length;
  float4 deviations = 0, squares = 0;
  FOR_EACH_VECTOR(i) {
    const float4 centered = LOAD_CENTERED(i, mean);
    deviations += centered;
    squares += centered * centered;
  }
  // The mean of the deviations is the rounding error of `mean`. Removing it makes a constant row exactly zero.
  const float2 moments =
      reduce_lanes(reduce_sum, (float4)(dot(deviations, (float4)1), dot(squares, (float4)1), 0, 0), lane, partials).xy;
  const float residue = is_rms ? 0 : moments.x / p.length;
  const float variance = moments.y / p.length - residue * residue;
  const float factor = rsqrt((variance < 0 ? 0 : variance) + p.epsilon);

  if (row != unclamped_row) return;
  FOR_EACH_VECTOR(i) {
    const float4 result = (LOAD_CENTERED(i, mean) - residue) * factor * scale + bias;
    scale = LOAD_SCALE(i + LANES * 4), bias = LOAD_BIAS(i + LANES * 4);
    store_vector(DATA(y), TYPE(y), row * p.length + i, p.length - i, result);
  }
}
#endif
