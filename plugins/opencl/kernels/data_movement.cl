// Gather, Pad and Resize.

// Moves units of 1, 2, 4, 8 or 16 bytes. An index out of range sets `*fault`.
KERNEL gather(struct GatherParams p, INPUT(x), INPUT(indices), OUTPUT(y), global int* fault) {
  const int item = get_global_id(0);
  if (item >= p.item_count) return;
  int outer = item;
  const int inner = pop_coordinate(&outer, p.inner);
  const int position = pop_coordinate(&outer, p.index_count);
  long index = load_integer(DATA(indices), TYPE(indices), divide(outer, p.outer_per_batch) * p.index_count.value + position);
  if (index < 0) index += p.axis_size;
  if (index < 0 || index >= p.axis_size) {
    *fault = 1;
    return;
  }
  const int source = (outer * p.axis_size + (int)index) * p.inner.value + inner;
#define MOVE_UNIT(type) ((global type*)DATA(y))[item] = ((global const type*)DATA(x))[source]
  switch (p.unit_size) {
    case 1: MOVE_UNIT(uchar); break;
    case 2: MOVE_UNIT(ushort); break;
    case 4: MOVE_UNIT(uint); break;
    case 8: MOVE_UNIT(uint2); break;
    default: MOVE_UNIT(uint4);
  }
}

// Maps a coordinate outside [0, size) into it, for a mode other than pad_constant.
INLINE int map_into_input(int coordinate, int size, int mode) {
  if (mode == pad_edge) return clamp(coordinate, 0, size - 1);
  const int period = mode == pad_wrap ? size : mode == pad_reflect ? max(2 * size - 2, 1) : 2 * size;
  coordinate %= period;
  if (coordinate < 0) coordinate += period;
  if (mode == pad_wrap) return coordinate;
  return min(coordinate, period - coordinate - (mode == pad_symmetric));
}

// An absent `value` is zero.
KERNEL pad(struct PadParams p, INPUT(x), INPUT(value), OUTPUT(y)) {
  const int item = get_global_id(0);
  if (item >= p.item_count) return;
  struct AxisValues coordinates = get_coordinates(item, p.space);
  bool is_constant = false;
  UNROLL for (int axis = 0; axis < max_rank; ++axis) {
    const int coordinate = coordinates.values[axis] - p.padding.values[axis];
    const bool is_outside = axis < p.space.rank && (uint)coordinate >= (uint)p.input_sizes.values[axis];
    is_constant |= is_outside && p.mode == pad_constant;
    coordinates.values[axis] =
        is_outside && !is_constant ? map_into_input(coordinate, p.input_sizes.values[axis], p.mode) : coordinate;
  }
  const float result = !is_constant  ? load_float(DATA(x), TYPE(x), get_offset(coordinates, p.x_strides))
                       : value_buffer ? load_float(DATA(value), TYPE(value), 0)
                                      : 0;
  store_float(DATA(y), TYPE(y), item, result);
}

// Resamples two axes at once. Each table holds that axis's taps for each of its outputs.
KERNEL resize(struct ResizeParams p, INPUT(x), INPUT(row_table), INPUT(column_table), OUTPUT(y)) {
  const int item = get_global_id(0);
  if (item >= p.item_count) return;
  const struct AxisValues coordinates = get_coordinates(item, p.space);
  const int first = coordinates.values[0] * 4;
  global const struct ResizeTap* rows = (global const struct ResizeTap*)DATA(row_table) + coordinates.values[3] * p.row_taps;
  global const struct ResizeTap* columns =
      (global const struct ResizeTap*)DATA(column_table) + coordinates.values[1] * p.column_taps;
  global const real* x = REAL_DATA(x) + coordinates.values[4] * p.x_strides.values[4] +
                         coordinates.values[2] * p.x_strides.values[2] + first;
  float4 sum = 0;
  for (int i = 0; i < p.row_taps; ++i) {
    for (int j = 0; j < p.column_taps; ++j) {
      const int offset = rows[i].index * p.x_strides.values[3] + columns[j].index * p.x_strides.values[1];
      sum += rows[i].weight * columns[j].weight * load_vector(x + offset, p.inner - first);
    }
  }
  store_vector(DATA(y), TYPE(y), divide(item, p.space.dims[0]) * p.inner + first, p.inner - first, sum);
}
