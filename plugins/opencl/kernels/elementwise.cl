// Evaluates a fused expression of float operators, as a stack machine. Every work-item runs the same instructions, so
// the dispatch does not diverge, and one compiled program serves every expression.
//
// With ALIGNED, a work-item computes four elements of the innermost dimension. Otherwise it computes one.

INLINE float4 load_operand(global const uchar* data, int type, struct AxisValues coordinates, struct AxisValues strides) {
  const int offset = get_offset(coordinates, strides);
  if (!ALIGNED || strides.values[0] == 0) return load_float(data, type, offset);
  if (type == element_float32) return *(global const float4*)((global const float*)data + offset);
  const ushort4 bits = *(global const ushort4*)((global const ushort*)data + offset);
  return vload_half4(0, (const half*)&bits);
}

INLINE float4 apply_binary(int opcode, float4 a, float4 b) {
  switch (opcode) {
    case op_add: return a + b;
    case op_sub: return a - b;
    case op_mul: return a * b;
    case op_min: return b < a || isnan(b) ? b : a;
    case op_max: return b > a || isnan(b) ? b : a;
    case op_prelu: return a < 0 ? a * b : a;
#if EXTENDED_MATH
    case op_pow: return pow(a, b);
#endif
    default: return a / b;
  }
}

KERNEL elementwise(struct ElementwiseParams p, INPUT(x0), INPUT(x1), INPUT(x2), INPUT(x3), OUTPUT(y)) {
  if (get_global_id(0) >= p.item_count) return;
  const struct AxisValues coordinates = get_coordinates(get_global_id(0), p.space);
#define LOAD_OPERAND(i) x##i##_buffer ? load_operand(DATA(x##i), TYPE(x##i), coordinates, p.operand_strides[i]) : (float4)0
  const float4 x0 = LOAD_OPERAND(0), x1 = LOAD_OPERAND(1), x2 = LOAD_OPERAND(2), x3 = LOAD_OPERAND(3);

  float4 top = 0, second = 0, third = 0, fourth = 0;
  for (int i = 0; i < p.instruction_count; ++i) {
    const struct Instruction instruction = p.instructions[i];
    if (instruction.opcode <= op_constant) {
      fourth = third, third = second, second = top;
      const int operand = instruction.operand;
      top = operand == 0 ? x0 : operand == 1 ? x1 : operand == 2 ? x2 : x3;
      if (instruction.opcode == op_constant) top = instruction.arguments.alpha;
    } else if (instruction.opcode < op_clip) {
      top = apply_binary(instruction.opcode, second, top);
      second = third, third = fourth;
    } else {
      top = apply_unary(instruction.opcode, top, instruction.arguments);
    }
  }
  store_vector(DATA(y), TYPE(y), get_offset(coordinates, p.y_strides), ALIGNED ? 4 : 1, top);
}
