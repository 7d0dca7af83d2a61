// Kernel parameters. This header is both C++ and OpenCL C, and starts every program. Strides count elements.
#ifndef INTARSIA_OPENCL_PARAMS_H
#define INTARSIA_OPENCL_PARAMS_H

#ifdef __cplusplus
namespace intarsia::opencl {
#endif

enum Limit { max_rank = 8, max_operands = 4, max_instructions = 16, max_stack_depth = 4 };

/// The type of a tensor's elements in device memory.
enum ElementType {
  element_float32,
  element_float16,
  element_bool,
  element_int8,
  element_uint8,
  element_int32,
  element_int64,
};

enum Opcode {
  op_load,
  op_constant,
  // Binary.
  op_add,
  op_sub,
  op_mul,
  op_min,
  op_max,
  op_div,
  op_prelu,
  op_pow,
  // Binary, with a boolean result.
  op_equal,
  op_less,
  op_less_equal,
  op_greater,
  op_greater_equal,
  op_and,
  op_or,
  op_xor,
  // Unary.
  op_clip,
  op_leaky_relu,
  op_thresholded_relu,
  op_hard_sigmoid,
  op_hard_swish,
  op_sigmoid,
  op_silu,
  op_gelu,
  op_gelu_tanh,
  op_abs,
  op_neg,
  op_sign,
  op_square,
  op_floor,
  op_ceil,
  op_round,
  op_reciprocal,
  op_sqrt,
  op_rsqrt,
  op_exp,
  op_softsign,
  // Unary, and compiled only with EXTENDED_MATH, as op_pow is.
  op_log,
  op_erf,
  op_sin,
  op_cos,
  op_tanh,
  op_elu,
  op_celu,
  op_softplus,
  op_mish,
};

enum ReduceKind { reduce_sum, reduce_mean, reduce_min, reduce_max, reduce_l1, reduce_l2, reduce_sum_square };
enum PadMode { pad_constant, pad_edge, pad_reflect, pad_symmetric, pad_wrap };
enum WindowOp { window_depthwise_conv, window_max_pool, window_average_pool };

/// n / value == (mul_hi(n, multiplier) + n) >> shift, for 0 <= n < 2^31.
struct Divisor {
  int value;
  unsigned multiplier;
  unsigned shift;
};

/// The dimensions that a linear index runs over, innermost first.
struct IndexSpace {
  int rank;
  struct Divisor dims[max_rank];
};

/// One value for each dimension of an IndexSpace, innermost first: strides, or coordinates.
struct AxisValues {
  int values[max_rank];
};

/// One spatial axis of a convolution or pool.
struct WindowAxis {
  struct Divisor output_size;
  struct Divisor kernel_size;
  struct Divisor stride;
  int input_size;
  int dilation;
  int padding;
  int input_stride;
};

/// The axes are innermost first.
struct Window {
  struct WindowAxis axes[3];
  int image_stride;
};

struct Activation {
  float alpha;
  float beta;
};

/// Y[m, n] = activation(A[m, k] * B[k, n] + bias[n] + residual[m, n]) for each batch. k runs over (tap, channel).
struct GemmParams {
  int m;
  int n;
  int k;
  struct Divisor n_blocks;
  struct Divisor m_blocks;
  struct Divisor channels;
  int a_row_stride;  ///< Without a window.
  int a_channel_stride;
  int b_row_stride;
  int y_row_stride;
  int y_batch_stride;
  int bias_batch_stride;
  struct Activation activation;
  struct Window window;
  struct IndexSpace batches;
  struct AxisValues a_batch_strides;
  struct AxisValues b_batch_strides;
};

/// Packs B[k, n] for each batch as [k, packed_columns], from the column `first_column` on.
struct PackParams {
  int item_count;
  struct Divisor n;
  struct Divisor k;
  struct Divisor channels;
  int packed_columns;
  int first_column;
  int column_stride;
  int tap_stride;
  int channel_stride;
  struct IndexSpace batches;
  struct AxisValues batch_strides;
};

struct WindowParams {
  int item_count;
  int channels;
  struct Divisor channel_vectors;
  struct Activation activation;
  struct Window window;
  /// An average divides by the number of taps in [counted_begin, counted_end) on every axis.
  int counted_begin[3];
  int counted_end[3];
};

struct AttentionParams {
  int query_count;
  int key_count;
  int key_depth;
  int value_depth;
  float scale;
  int is_causal;
  int zeroes_masked_rows;
  struct Divisor value_blocks;
  struct Divisor query_blocks;
  int q_row_stride;
  int k_row_stride;
  int v_row_stride;
  int y_row_stride;
  int mask_row_stride;
  int mask_key_stride;
  struct IndexSpace batches;
  struct AxisValues q_strides;
  struct AxisValues k_strides;
  struct AxisValues v_strides;
  struct AxisValues mask_strides;
  struct AxisValues y_strides;
};

/// An instruction of the elementwise stack machine.
struct Instruction {
  int opcode;
  int operand;  ///< For op_load.
  struct Activation arguments;
};

struct ElementwiseParams {
  int item_count;
  int instruction_count;
  struct IndexSpace space;
  struct AxisValues operand_strides[max_operands];
  struct AxisValues y_strides;
  struct Instruction instructions[max_instructions];
};

/// For the kernels that handle one element of any type in each work-item: copy, select and integer_binary.
struct StridedParams {
  int item_count;
  int opcode;
  struct IndexSpace space;
  struct AxisValues operand_strides[3];
  struct AxisValues y_strides;
};

/// For kernels that compute a statistic of each row. `rows` enumerates the rows and `within` a row's elements.
struct RowParams {
  int row_count;
  int length;
  int kind;  ///< A ReduceKind; for softmax, whether it is LogSoftmax; for layer_norm, whether it is RMSNorm.
  float epsilon;
  /// A reduction may split each row into segments, which are the outermost dimension of its output.
  struct Divisor rows_per_segment;
  int segment_length;
  int mean_divisor;
  int takes_square_root;
  struct IndexSpace rows;
  struct AxisValues row_strides;
  struct IndexSpace within;
  struct AxisValues within_strides;
};

/// x is [outer, axis_size, inner] and y is [outer, index_count, inner]. `outer_per_batch` slices share their indices.
struct GatherParams {
  int item_count;
  int unit_size;
  int axis_size;
  struct Divisor inner;
  struct Divisor index_count;
  struct Divisor outer_per_batch;
};

struct PadParams {
  int item_count;
  int mode;
  struct IndexSpace space;
  struct AxisValues padding;
  struct AxisValues input_sizes;  ///< After cropping.
  struct AxisValues x_strides;
};

struct ResizeTap {
  int index;
  float weight;
};

/// y is [outer, rows, middle, columns, inner]. `space` counts `inner` in vectors of four.
struct ResizeParams {
  int item_count;
  int inner;
  int row_taps;
  int column_taps;
  struct IndexSpace space;
  struct AxisValues x_strides;
};

#ifdef __cplusplus
}  // namespace intarsia::opencl
#endif

#endif
