// Elementwise operators on any element type, for the masks and indices around a network's float tensors. Each work-item
// computes one element.

#define DEFINE_OFFSETS                                                           \
  if (get_global_id(0) >= p.item_count) return;                                  \
  const struct AxisValues coordinates = get_coordinates(get_global_id(0), p.space); \
  const int y_offset = get_offset(coordinates, p.y_strides)
#define OFFSET(operand) get_offset(coordinates, p.operand_strides[operand])

INLINE bool is_float(int type) { return type <= element_float16; }

INLINE void store_integer(global uchar* data, int type, int index, long value) {
  switch (type) {
    case element_int32: ((global uint*)data)[index] = value; break;
    case element_int64: ((global long*)data)[index] = value; break;
    default: data[index] = type == element_bool ? value != 0 : value;
  }
}

// Converts to an integer or boolean type. Between equal types it is a strided copy.
KERNEL cast_to_integer(struct StridedParams p, INPUT(x), OUTPUT(y)) {
  DEFINE_OFFSETS;
  long result;
  if (is_float(TYPE(x))) {
    const float value = load_float(DATA(x), TYPE(x), OFFSET(0));
    result = TYPE(y) == element_bool ? value != 0 : isnan(value) ? 0 : convert_long_sat(value);
  } else {
    result = load_integer(DATA(x), TYPE(x), OFFSET(0));
  }
  store_integer(DATA(y), TYPE(y), y_offset, result);
}

#define COMPARE(opcode, a, b)         \
  (opcode == op_equal        ? a == b \
   : opcode == op_less       ? a < b  \
   : opcode == op_less_equal ? a <= b \
   : opcode == op_greater    ? a > b  \
                             : a >= b)

INLINE long apply_integer_binary(int opcode, long a, long b) {
  switch (opcode) {
    case op_add: return (ulong)a + (ulong)b;
    case op_sub: return (ulong)a - (ulong)b;
    case op_mul: return (ulong)a * (ulong)b;
    case op_min: return min(a, b);
    case op_max: return max(a, b);
    case op_and: return a & b;
    case op_or: return a | b;
    case op_xor: return a ^ b;
    default: return COMPARE(opcode, a, b);
  }
}

// Binary operators with an integer or boolean result.
KERNEL integer_binary(struct StridedParams p, INPUT(a), INPUT(b), OUTPUT(y)) {
  DEFINE_OFFSETS;
  long result;
  if (is_float(TYPE(a))) {
    const float a = load_float(DATA(a), TYPE(a), OFFSET(0));
    const float b = load_float(DATA(b), TYPE(b), OFFSET(1));
    result = COMPARE(p.opcode, a, b);
  } else {
    result = apply_integer_binary(p.opcode, load_integer(DATA(a), TYPE(a), OFFSET(0)),
                                  load_integer(DATA(b), TYPE(b), OFFSET(1)));
  }
  store_integer(DATA(y), TYPE(y), y_offset, result);
}

KERNEL where(struct StridedParams p, INPUT(condition), INPUT(a), INPUT(b), OUTPUT(y)) {
  DEFINE_OFFSETS;
  const bool selects_a = DATA(condition)[OFFSET(0)];
  global const uchar* data = selects_a ? DATA(a) : DATA(b);
  const int type = selects_a ? TYPE(a) : TYPE(b);
  const int offset = selects_a ? OFFSET(1) : OFFSET(2);
  if (is_float(type)) {
    store_float(DATA(y), TYPE(y), y_offset, load_float(data, type, offset));
  } else {
    store_integer(DATA(y), TYPE(y), y_offset, load_integer(data, type, offset));
  }
}
