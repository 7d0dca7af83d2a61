// Fused attention with an online softmax: the score matrix is never stored. A work-group takes a block of queries and
// of value columns, and iterates over blocks of keys. LANES adjacent work-items share TILE_QUERIES queries.
//
// TILE_QUERIES   Queries for each work-item.
// VALUE_VECTORS  Vectors of four value columns in a block: 8 or 16. With 8, two work-items split a vector's keys.

#define LANES 16
#define TILE_KEYS 4
#define TEAMS (GROUP_SIZE / LANES)
#define BLOCK_QUERIES (TEAMS * TILE_QUERIES)
#define BLOCK_KEYS (LANES * TILE_KEYS)
#define KEY_SPLIT (LANES / VALUE_VECTORS)
#define DEPTH_VECTORS 8
#define DEPTH_STRIDE (DEPTH_VECTORS + 1)
#define WEIGHT_STRIDE (BLOCK_KEYS + 4)

// Defines `name` as this work-item's share of a block of `rows` by `vectors`, which is zero outside the matrix.
#define LOAD_BLOCK(name, rows, vectors, matrix, row_stride, row_count, column_count)                              \
  float4 name[CEIL_DIV((rows) * (vectors), GROUP_SIZE)];                                                          \
  FOR_EACH_SHARE(rows, vectors) {                                                                                 \
    const int column = item % (vectors) * 4;                                                                      \
    name[i] = load_vector((matrix) + row * (row_stride) + column, row < (row_count) ? (column_count) - column : 0); \
  }
#define STORE_BLOCK(name, rows, vectors, block, stride) \
  FOR_EACH_SHARE(rows, vectors) {                       \
    if (row < (rows)) (block)[row * (stride) + item % (vectors)] = name[i]; \
  }
#define FOR_EACH_SHARE(rows, vectors)                                                                 \
  UNROLL for (int i = 0, row = item / (vectors); i < CEIL_DIV((rows) * (vectors), GROUP_SIZE); \
              ++i, row += GROUP_SIZE / (vectors))

KERNEL attention(struct AttentionParams p, INPUT(q), INPUT(k), INPUT(v), INPUT(mask), OUTPUT(y)) {
  local float4 query_block[BLOCK_QUERIES * DEPTH_STRIDE];
  local float4 key_value_block[BLOCK_KEYS * (VALUE_VECTORS > DEPTH_STRIDE ? VALUE_VECTORS : DEPTH_STRIDE)];
  local float4 weights[BLOCK_QUERIES][WEIGHT_STRIDE / 4];
  local float4 lane_maxima[BLOCK_QUERIES][LANES / 4];
  const uint item = get_local_id(0);
  const int lane = item % LANES;
  const int vector = lane % VALUE_VECTORS;
  const int key_slice = lane / VALUE_VECTORS;
#define BLOCK_ROW(i) (item / LANES + (i) * TEAMS)

  int batch = get_group_id(0);
  const int first_column = pop_coordinate(&batch, p.value_blocks) * VALUE_VECTORS * 4;
  const int first_query = pop_coordinate(&batch, p.query_blocks) * BLOCK_QUERIES;
  const struct AxisValues coordinates = get_coordinates(batch, p.batches);
  global const real* q = REAL_DATA(q) + get_offset(coordinates, p.q_strides) + first_query * p.q_row_stride;
  global const real* k = REAL_DATA(k) + get_offset(coordinates, p.k_strides);
  global const real* v = REAL_DATA(v) + get_offset(coordinates, p.v_strides) + first_column;
  global const real* mask = REAL_DATA(mask) + get_offset(coordinates, p.mask_strides);
  const int y_offset = get_offset(coordinates, p.y_strides) + first_column + vector * 4;

  float row_max[TILE_QUERIES], row_sum[TILE_QUERIES];
  float4 acc[TILE_QUERIES];
  UNROLL for (int i = 0; i < TILE_QUERIES; ++i) row_max[i] = -INFINITY, row_sum[i] = 0, acc[i] = 0;

  const int key_end = p.is_causal ? min(p.key_count, first_query + BLOCK_QUERIES) : p.key_count;
  for (int first_key = 0; first_key < key_end; first_key += BLOCK_KEYS) {
    LOAD_BLOCK(values, BLOCK_KEYS, VALUE_VECTORS, v + first_key * p.v_row_stride, p.v_row_stride,
               p.key_count - first_key, p.value_depth - first_column)
    float biases[TILE_QUERIES][TILE_KEYS], scores[TILE_QUERIES][TILE_KEYS];
    UNROLL for (int i = 0; i < TILE_QUERIES; ++i) {
      const int query = min(first_query + (int)BLOCK_ROW(i), p.query_count - 1);
      UNROLL for (int j = 0; j < TILE_KEYS; ++j) {
        const int key = min(first_key + lane + j * LANES, p.key_count - 1);
        biases[i][j] = mask_buffer ? load_real(mask + query * p.mask_row_stride + key * p.mask_key_stride) : 0;
        scores[i][j] = 0;
      }
    }

    for (int depth = 0; depth < max(p.key_depth, 1); depth += DEPTH_VECTORS * 4) {
      LOAD_BLOCK(queries, BLOCK_QUERIES, DEPTH_VECTORS, q + depth, p.q_row_stride, p.query_count - first_query,
                 p.key_depth - depth)
      LOAD_BLOCK(keys, BLOCK_KEYS, DEPTH_VECTORS, k + first_key * p.k_row_stride + depth, p.k_row_stride,
                 p.key_count - first_key, p.key_depth - depth)
      barrier(CLK_LOCAL_MEM_FENCE);
      STORE_BLOCK(queries, BLOCK_QUERIES, DEPTH_VECTORS, query_block, DEPTH_STRIDE)
      STORE_BLOCK(keys, BLOCK_KEYS, DEPTH_VECTORS, key_value_block, DEPTH_STRIDE)
      barrier(CLK_LOCAL_MEM_FENCE);
      UNROLL for (int d = 0; d < DEPTH_VECTORS; ++d) {
        UNROLL for (int j = 0; j < TILE_KEYS; ++j) {
          const float4 key = key_value_block[(lane + j * LANES) * DEPTH_STRIDE + d];
          UNROLL for (int i = 0; i < TILE_QUERIES; ++i) {
            const float4 query = query_block[BLOCK_ROW(i) * DEPTH_STRIDE + d];
            scores[i][j] = scores[i][j] + query.x * key.x + query.y * key.y + query.z * key.z + query.w * key.w;
          }
        }
      }
    }

    UNROLL for (int i = 0; i < TILE_QUERIES; ++i) {
      const int key_limit = p.is_causal ? min(p.key_count, first_query + (int)BLOCK_ROW(i) + 1) : p.key_count;
      float lane_max = -INFINITY;
      UNROLL for (int j = 0; j < TILE_KEYS; ++j) {
        scores[i][j] = first_key + lane + j * LANES < key_limit ? p.scale * scores[i][j] + biases[i][j] : -INFINITY;
        lane_max = fmax(lane_max, scores[i][j]);
      }
      ((local float*)lane_maxima[BLOCK_ROW(i)])[lane] = lane_max;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    STORE_BLOCK(values, BLOCK_KEYS, VALUE_VECTORS, key_value_block, VALUE_VECTORS)
    UNROLL for (int i = 0; i < TILE_QUERIES; ++i) {
      local const float4* maxima = lane_maxima[BLOCK_ROW(i)];
      const float4 quarters = fmax(fmax(maxima[0], maxima[1]), fmax(maxima[2], maxima[3]));
      const float new_max = fmax(row_max[i], fmax(fmax(quarters.x, quarters.y), fmax(quarters.z, quarters.w)));
      const float shift = new_max == -INFINITY ? 0 : new_max;  // Every key so far is masked.
      const float correction = exp(row_max[i] - shift);
      row_max[i] = new_max;
      row_sum[i] *= correction;
      acc[i] *= correction;
      UNROLL for (int j = 0; j < TILE_KEYS; ++j) {
        ((local float*)weights[BLOCK_ROW(i)])[lane + j * LANES] = exp(scores[i][j] - shift);
      }
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    _Pragma("unroll 4") for (int index = 0; index < BLOCK_KEYS / 4 / KEY_SPLIT; ++index) {
      const int key_vector = index * KEY_SPLIT + key_slice;
      local const float4* value = key_value_block + key_vector * 4 * VALUE_VECTORS + vector;
      UNROLL for (int i = 0; i < TILE_QUERIES; ++i) {
        const float4 weight = weights[BLOCK_ROW(i)][key_vector];
        row_sum[i] += (weight.x + weight.y) + (weight.z + weight.w);
        acc[i] = acc[i] + weight.x * value[0] + weight.y * value[VALUE_VECTORS] + weight.z * value[2 * VALUE_VECTORS] +
                 weight.w * value[3 * VALUE_VECTORS];
      }
    }
  }

#if KEY_SPLIT == 2
  barrier(CLK_LOCAL_MEM_FENCE);
  UNROLL for (int i = 0; i < TILE_QUERIES; ++i) {
    weights[BLOCK_ROW(i)][lane] = acc[i];
    ((local float*)lane_maxima[BLOCK_ROW(i)])[lane] = row_sum[i];
  }
  barrier(CLK_LOCAL_MEM_FENCE);
  UNROLL for (int i = 0; i < TILE_QUERIES; ++i) {
    acc[i] += weights[BLOCK_ROW(i)][lane ^ VALUE_VECTORS];
    row_sum[i] += ((local float*)lane_maxima[BLOCK_ROW(i)])[lane ^ VALUE_VECTORS];
  }
#endif
  const int column_count = p.value_depth - first_column - vector * 4;
  UNROLL for (int i = 0; i < TILE_QUERIES; ++i) {
    const int query = first_query + BLOCK_ROW(i);
    if (key_slice > 0 || query >= p.query_count || column_count <= 0) continue;
    const float4 result = p.zeroes_masked_rows && row_sum[i] == 0 ? (float4)0 : acc[i] / row_sum[i];
    store_vector(DATA(y), TYPE(y), y_offset + query * p.y_row_stride, column_count, result);
  }
}
