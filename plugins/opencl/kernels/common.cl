// Tensor access and index arithmetic, for every kernel. Launches are one-dimensional, in work-groups of GROUP_SIZE.
//
// FLOAT16  1 if `real` tensors are stored as float16. Arithmetic is float32.
// ALIGNED  1 if every vector of four elements is whole and aligned.

#ifndef ALIGNED
#define ALIGNED 0
#endif

#define KERNEL kernel __attribute__((reqd_work_group_size(GROUP_SIZE, 1, 1))) void
#define INLINE static inline __attribute__((always_inline))
#define UNROLL _Pragma("unroll")
#define CEIL_DIV(a, b) (((a) + (b) - 1) / (b))

// A tensor is two arguments: its buffer, which is null if the tensor is absent, and (byte offset, ElementType).
#define INPUT(name) global const uchar *restrict name##_buffer, long2 name##_info
#define OUTPUT(name) global uchar *restrict name##_buffer, long2 name##_info
#define DATA(name) (name##_buffer + name##_info.x)
#define TYPE(name) ((int)name##_info.y)
#define REAL_DATA(name) ((global const real*)DATA(name))

#if FLOAT16
typedef half real;
INLINE float load_real(global const real* address) { return vload_half(0, address); }
INLINE float4 load_aligned(global const real* address) {
  const ushort4 bits = *(global const ushort4*)address;
  return vload_half4(0, (const half*)&bits);
}
#else
typedef float real;
INLINE float load_real(global const real* address) { return *address; }
INLINE float4 load_aligned(global const real* address) { return *(global const float4*)address; }
#endif

// Loads the first `count` of four elements. The others are zero.
INLINE float4 load_vector(global const real* address, int count) {
#if ALIGNED
  return count > 0 ? load_aligned(address) : (float4)0;
#else
  return (float4)(count > 0 ? load_real(address) : 0, count > 1 ? load_real(address + 1) : 0,
                  count > 2 ? load_real(address + 2) : 0, count > 3 ? load_real(address + 3) : 0);
#endif
}

// A finite value stays finite in float16, since models build masks by multiplying zero and the lowest float32.
#define SATURATE_TO_FLOAT16(x) (fabs(x) < INFINITY ? clamp(x, -65504.0f, 65504.0f) : (x))

// `type` is element_float32 or element_float16.
INLINE void store_float(global uchar* data, int type, int index, float value) {
  if (type == element_float16) {
    vstore_half_rte(SATURATE_TO_FLOAT16(value), index, (global half*)data);
  } else {
    ((global float*)data)[index] = value;
  }
}

// Stores the first `count` of four elements, for count > 0.
INLINE void store_vector(global uchar* data, int type, int index, int count, float4 value) {
#if ALIGNED
  if (type == element_float16) {
    ushort4 bits;
    vstore_half4_rte(SATURATE_TO_FLOAT16(value), 0, (half*)&bits);
    *(global ushort4*)((global ushort*)data + index) = bits;
  } else {
    *(global float4*)((global float*)data + index) = value;
  }
#else
  for (int i = 0; i < min(count, 4); ++i, value = value.yzwx) store_float(data, type, index + i, value.x);
#endif
}

INLINE long load_integer(global const uchar* data, int type, int index) {
  switch (type) {
    case element_int8: return ((global const char*)data)[index];
    case element_int32: return ((global const int*)data)[index];
    case element_int64: return ((global const long*)data)[index];
    default: return data[index];
  }
}

// Loads an element of any type, converted to float32.
INLINE float load_float(global const uchar* data, int type, int index) {
  if (type == element_float32) return ((global const float*)data)[index];
  if (type == element_float16) return vload_half(index, (global const half*)data);
  return (float)load_integer(data, type, index);
}

INLINE int divide(int index, struct Divisor divisor) {
  return ((uint)((ulong)(uint)index * divisor.multiplier >> 32) + (uint)index) >> divisor.shift;
}

// Divides `*index` by `divisor` and returns the remainder.
INLINE int pop_coordinate(int* index, struct Divisor divisor) {
  const int quotient = divide(*index, divisor);
  const int remainder = *index - quotient * divisor.value;
  *index = quotient;
  return remainder;
}

INLINE struct AxisValues get_coordinates(int index, struct IndexSpace space) {
  struct AxisValues coordinates;
  UNROLL for (int axis = 0; axis < max_rank; ++axis) {
    coordinates.values[axis] = axis < space.rank ? pop_coordinate(&index, space.dims[axis]) : 0;
  }
  return coordinates;
}

INLINE int get_offset(struct AxisValues coordinates, struct AxisValues strides) {
  int offset = 0;
  UNROLL for (int axis = 0; axis < max_rank; ++axis) offset += coordinates.values[axis] * strides.values[axis];
  return offset;
}

// Selects, where fmin and fmax would drop a NaN.
INLINE float4 clip(float4 x, float low, float high) {
  x = x < low ? (float4)low : x;
  return x > high ? (float4)high : x;
}

INLINE float4 sigmoid(float4 x) { return 1 / (1 + exp(-x)); }
INLINE float4 softplus(float4 x) { return fmax(x, 0.0f) + log1p(exp(-fabs(x))); }

INLINE float4 apply_unary(int opcode, float4 x, struct Activation arguments) {
  const float alpha = arguments.alpha;
  const float beta = arguments.beta;
  switch (opcode) {
    case op_leaky_relu: return x < 0 ? alpha * x : x;
    case op_thresholded_relu: return x > alpha ? x : (float4)0;
    case op_hard_sigmoid: return clip(alpha * x + beta, 0, 1);
    case op_hard_swish: return x * clip(alpha * x + beta, 0, 1);
    case op_sigmoid: return sigmoid(x);
    case op_silu: return x * sigmoid(alpha * x);
    case op_gelu: return 0.5f * x * (1 + erf(x * M_SQRT1_2_F));
    case op_gelu_tanh: return x * sigmoid(1.5957691216f * (x + 0.044715f * x * x * x));
    case op_abs: return fabs(x);
    case op_neg: return -x;
    case op_sign: return x > 0 ? (float4)1 : x < 0 ? (float4)-1 : x;
    case op_square: return x * x;
    case op_floor: return floor(x);
    case op_ceil: return ceil(x);
    case op_round: return rint(x);
    case op_reciprocal: return 1 / x;
    case op_sqrt: return sqrt(x);
    case op_rsqrt: return rsqrt(x);
    case op_exp: return exp(x);
    case op_softsign: return x / (1 + fabs(x));
#if EXTENDED_MATH
    case op_log: return log(x);
    case op_erf: return erf(x);
    case op_sin: return sin(x);
    case op_cos: return cos(x);
    case op_tanh: return tanh(x);
    case op_elu: return beta * (x > 0 ? x : alpha * expm1(x));
    case op_celu: return x > 0 ? x : alpha * expm1(x / alpha);
    case op_softplus: return softplus(x);
    case op_mish: return x * tanh(softplus(x));
#endif
    default: return clip(x, alpha, beta);
  }
}
