// Converts a weight to the layout and type that its kernel reads. Each work-item writes one element.

KERNEL pack(struct PackParams p, INPUT(x), OUTPUT(y)) {
  int index = get_global_id(0);
  if (index >= p.item_count) return;
  const int column = pop_coordinate(&index, p.n);
  const int destination = index * p.packed_columns + p.first_column + column;
  int tap = pop_coordinate(&index, p.k);
  const int channel = pop_coordinate(&tap, p.channels);
  const int source = get_offset(get_coordinates(index, p.batches), p.batch_strides) + column * p.column_stride +
                     tap * p.tap_stride + channel * p.channel_stride;
  const float value = load_float(DATA(x), TYPE(x), source);
  store_float(DATA(y), TYPE(y), destination, value);
}
