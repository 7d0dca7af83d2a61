// MatMul, and convolution as an implicit GEMM. GemmConfig describes the tiling macros. In one step a work-item
// multiplies TILE_M rows of A by TILE_N columns of B over four values of k.
//
// VECTOR_A    1 if A is `real` with aligned vectors along k. Otherwise it is gathered by element, with any strides.
// A_TYPE      The ElementType of A, which has A_ELEMENT_SIZE bytes.
// ACTIVATION  An Opcode.

#define TILE_VECTORS (TILE_N / 4)
#define BLOCK_M (ITEMS_M * TILE_M)
#define BLOCK_N (ITEMS_N * TILE_N)
#define BLOCK_VECTORS (BLOCK_N / 4)
#define BLOCK_STEPS (SPLIT_K * STEPS)

// Four adjacent work-items take a 2x2 patch of tiles, so that each of their reads is shared by two of them.
#define PATCH (ITEMS_M % 2 == 0 && ITEMS_N % 2 == 0 ? 2 : 1)

// The paddings avoid bank conflicts in local memory.
#define STAGED_A_STRIDE (BLOCK_M + 1)
#define PARTIAL_STRIDE (BLOCK_VECTORS + 2)

INLINE struct WindowPoint locate_row(int row, struct GemmParams p) {
  row = min(row, p.m - 1);  // Rows past the end repeat the last one, and are not stored.
  if (WINDOW_RANK > 0) return locate_pixel(row, p.window);
  const struct WindowPoint origin = {row * p.a_row_stride};
  return origin;
}

// Returns whether A[row, k] is inside the input, and then `*offset` is its element offset.
INLINE bool locate_a(struct WindowPoint row, int k, struct GemmParams p, int* offset) {
  struct WindowPoint tap = {0};
  int channel = k;
  if (WINDOW_RANK > 0) {
    int tap_index = k;
    channel = pop_coordinate(&tap_index, p.channels);
    tap = locate_tap(tap_index, p.window);
  }
  tap.offset += VECTOR_A ? channel : channel * p.a_channel_stride;
  return find_input(row, tap, p.window, offset) & (k < p.k);
}

// Loads the four values of k of one step. Padding, and k past the end, read as zero.
INLINE float4 load_a(global const uchar* a, struct WindowPoint row, int step, struct GemmParams p) {
  int offset;
  if (VECTOR_A) return locate_a(row, step * 4, p, &offset) ? load_aligned((global const real*)a + offset) : (float4)0;
  float values[4];
  UNROLL for (int i = 0; i < 4; ++i) {
    values[i] = locate_a(row, step * 4 + i, p, &offset) ? load_float(a, A_TYPE, offset) : 0;
  }
  return (float4)(values[0], values[1], values[2], values[3]);
}

// Loads four columns. Those past the end repeat the last ones, and k past the end reads as zero.
INLINE float4 load_b(global const real* b, int k, int column, struct GemmParams p) {
  return k < p.k ? load_aligned(b + k * p.b_row_stride + min(column, (p.n - 1) & -4)) : (float4)0;
}

INLINE void multiply(float4 acc[TILE_M][TILE_VECTORS], const float4 a[TILE_M], float4 b[4][TILE_VECTORS]) {
  UNROLL for (int j = 0; j < TILE_VECTORS; ++j) {
    UNROLL for (int i = 0; i < TILE_M; ++i) acc[i][j] += a[i].x * b[0][j];
    UNROLL for (int i = 0; i < TILE_M; ++i) acc[i][j] += a[i].y * b[1][j];
    UNROLL for (int i = 0; i < TILE_M; ++i) acc[i][j] += a[i].z * b[2][j];
    UNROLL for (int i = 0; i < TILE_M; ++i) acc[i][j] += a[i].w * b[3][j];
  }
}

KERNEL gemm(struct GemmParams p, INPUT(a), INPUT(b), INPUT(bias), INPUT(residual), OUTPUT(y)) {
#if LOCAL_BYTES > 0
  local float4 scratch[LOCAL_BYTES / 16];
#endif
  const uint item = get_local_id(0);
  const int item_n = item % PATCH + item / (PATCH * PATCH) % (ITEMS_N / PATCH) * PATCH;
  const int item_m = item / PATCH % PATCH + item / (PATCH * ITEMS_N) % (ITEMS_M / PATCH) * PATCH;
  const int slice = item / (ITEMS_M * ITEMS_N);
#define TILE_ROW(i) ((i) * ITEMS_M + item_m)
#define TILE_VECTOR(j) ((j) * ITEMS_N + item_n)

  int batch = get_group_id(0);
  const int first_column = pop_coordinate(&batch, p.n_blocks) * BLOCK_N;
  const int first_row = pop_coordinate(&batch, p.m_blocks) * BLOCK_M;
  global const uchar* a = DATA(a);
  global const real* b = REAL_DATA(b);
  if (batch > 0) {
    const struct AxisValues coordinates = get_coordinates(batch, p.batches);
    a += (long)get_offset(coordinates, p.a_batch_strides) * A_ELEMENT_SIZE;
    b += get_offset(coordinates, p.b_batch_strides);
  }

  float4 acc[TILE_M][TILE_VECTORS];
  UNROLL for (int i = 0; i < TILE_M; ++i) {
    UNROLL for (int j = 0; j < TILE_VECTORS; ++j) acc[i][j] = 0;
  }
  const int step_count = CEIL_DIV((uint)p.k, 4);

#if STAGED
  // The work-group copies each block of A and B to local memory, and loads the next block while it multiplies.
#define A_LOADS CEIL_DIV(BLOCK_STEPS * BLOCK_M, GROUP_SIZE)
#define B_LOADS CEIL_DIV(BLOCK_STEPS * BLOCK_N, GROUP_SIZE)
#define LOAD_INDEX(i) (item + (i) * GROUP_SIZE)
#define IS_IN_BLOCK(i, size) (BLOCK_STEPS * (size) % GROUP_SIZE == 0 || LOAD_INDEX(i) < BLOCK_STEPS * (size))
#define LOAD_BLOCK(first_step)                                                                                    \
  UNROLL for (int j = 0; j < B_LOADS; ++j) {                                                                      \
    const int k = (first_step) * 4 + LOAD_INDEX(j) / BLOCK_VECTORS;                                               \
    if (IS_IN_BLOCK(j, BLOCK_N)) next_b[j] = load_b(b, k, first_column + item % BLOCK_VECTORS * 4, p);            \
  }                                                                                                               \
  UNROLL for (int i = 0; i < A_LOADS; ++i) {                                                                      \
    if (IS_IN_BLOCK(i, BLOCK_M)) next_a[i] = load_a(a, rows[i], (first_step) + item % BLOCK_STEPS, p);            \
  }
  local float4* const staged_a = scratch;
  local float4* const staged_b = scratch + BLOCK_STEPS * STAGED_A_STRIDE;
  struct WindowPoint rows[A_LOADS];
  UNROLL for (int i = 0; i < A_LOADS; ++i) rows[i] = locate_row(first_row + LOAD_INDEX(i) / BLOCK_STEPS, p);
  float4 next_a[A_LOADS], next_b[B_LOADS];
  LOAD_BLOCK(0)
  for (int first_step = 0; first_step < step_count; first_step += BLOCK_STEPS) {
    UNROLL for (int j = 0; j < B_LOADS; ++j) {
      if (IS_IN_BLOCK(j, BLOCK_N)) staged_b[LOAD_INDEX(j)] = next_b[j];
    }
    UNROLL for (int i = 0; i < A_LOADS; ++i) {
      const int index = item % BLOCK_STEPS * STAGED_A_STRIDE + LOAD_INDEX(i) / BLOCK_STEPS;
      if (IS_IN_BLOCK(i, BLOCK_M)) staged_a[index] = next_a[i];
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    LOAD_BLOCK(first_step + BLOCK_STEPS)
    UNROLL for (int s = 0; s < STEPS; ++s) {
      const int step = slice * STEPS + s;
      float4 a_tile[TILE_M], b_tile[4][TILE_VECTORS];
      UNROLL for (int i = 0; i < TILE_M; ++i) a_tile[i] = staged_a[step * STAGED_A_STRIDE + TILE_ROW(i)];
      UNROLL for (int j = 0; j < TILE_N; ++j) {
        b_tile[j % 4][j / 4] = staged_b[(step * 4 + j % 4) * BLOCK_VECTORS + TILE_VECTOR(j / 4)];
      }
      multiply(acc, a_tile, b_tile);
    }
    barrier(CLK_LOCAL_MEM_FENCE);
  }
#else
  // Each work-item loads its own operands, STEPS steps at once.
  struct WindowPoint rows[TILE_M];
  UNROLL for (int i = 0; i < TILE_M; ++i) rows[i] = locate_row(first_row + TILE_ROW(i), p);
  for (int first_step = 0; first_step < step_count; first_step += BLOCK_STEPS) {
    float4 a_tiles[STEPS][TILE_M], b_tiles[STEPS][4][TILE_VECTORS];
    UNROLL for (int s = 0; s < STEPS; ++s) {
      const int step = first_step + slice * STEPS + s;
      UNROLL for (int j = 0; j < TILE_N; ++j) {
        b_tiles[s][j % 4][j / 4] = load_b(b, step * 4 + j % 4, first_column + TILE_VECTOR(j / 4) * 4, p);
      }
      UNROLL for (int i = 0; i < TILE_M; ++i) a_tiles[s][i] = load_a(a, rows[i], step, p);
    }
    UNROLL for (int s = 0; s < STEPS; ++s) multiply(acc, a_tiles[s], b_tiles[s]);
  }
#endif

  // These access one vector of outputs in the block, of which COUNT_OUTPUTS are inside the matrix.
  const int y_offset = batch * p.y_batch_stride + first_row * p.y_row_stride + first_column;
  global const real* biases = REAL_DATA(bias) + batch * p.bias_batch_stride + first_column;
#define COUNT_OUTPUTS(row, vector) ((row) < p.m - first_row ? p.n - first_column - (vector) * 4 : 0)
#define OUTPUT_OFFSET(row, vector) (y_offset + (row) * p.y_row_stride + (vector) * 4)
#define LOAD_BIAS(vector) load_vector(biases + (vector) * 4, bias_buffer ? COUNT_OUTPUTS(0, vector) : 0)
#define LOAD_RESIDUAL(row, vector) \
  load_vector(REAL_DATA(residual) + OUTPUT_OFFSET(row, vector), residual_buffer ? COUNT_OUTPUTS(row, vector) : 0)
#define STORE_OUTPUTS(row, vector, sum)                                                  \
  if (COUNT_OUTPUTS(row, vector) > 0) {                                                  \
    store_vector(DATA(y), TYPE(y), OUTPUT_OFFSET(row, vector), COUNT_OUTPUTS(row, vector), \
                 apply_unary(ACTIVATION, sum, p.activation));                            \
  }

#if SPLIT_K == 1
  UNROLL for (int j = 0; j < TILE_VECTORS; ++j) {
    const float4 bias = LOAD_BIAS(TILE_VECTOR(j));
    UNROLL for (int i = 0; i < TILE_M; ++i) acc[i][j] = acc[i][j] + bias + LOAD_RESIDUAL(TILE_ROW(i), TILE_VECTOR(j));
    UNROLL for (int i = 0; i < TILE_M; ++i) STORE_OUTPUTS(TILE_ROW(i), TILE_VECTOR(j), acc[i][j])
  }
#else
  // The slices of k are summed through local memory.
#define WRITES CEIL_DIV(BLOCK_M * BLOCK_VECTORS, GROUP_SIZE)
#define WRITER_ROW(i) ((int)(item + (i) * GROUP_SIZE) / BLOCK_VECTORS)
  const int vector = item % BLOCK_VECTORS;
  const float4 bias = LOAD_BIAS(vector);
  float4 residuals[WRITES];
  UNROLL for (int i = 0; i < WRITES; ++i) residuals[i] = LOAD_RESIDUAL(WRITER_ROW(i), vector);
  UNROLL for (int i = 0; i < TILE_M; ++i) {
    UNROLL for (int j = 0; j < TILE_VECTORS; ++j) {
      scratch[(slice * BLOCK_M + TILE_ROW(i)) * PARTIAL_STRIDE + TILE_VECTOR(j)] = acc[i][j];
    }
  }
  barrier(CLK_LOCAL_MEM_FENCE);
  UNROLL for (int i = 0; i < WRITES; ++i) {
    const int row = WRITER_ROW(i);
    if (row >= BLOCK_M) continue;
    float4 sum = scratch[row * PARTIAL_STRIDE + vector];
    UNROLL for (int s = 1; s < SPLIT_K; ++s) sum += scratch[(s * BLOCK_M + row) * PARTIAL_STRIDE + vector];
    STORE_OUTPUTS(row, vector, sum + bias + residuals[i])
  }
#endif
}
