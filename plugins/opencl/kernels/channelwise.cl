// Depthwise convolution and pooling, channels last. A work-item computes four channels of one output pixel.
//
// WINDOW_OP    A WindowOp.
// KERNEL_SIZE  The size of a square 2-D kernel, whose loads are then all in flight at once. Otherwise 0.
// ACTIVATION   An Opcode.

#if KERNEL_SIZE
#define FOR_EACH_TAP(index) UNROLL for (int index = 0; index < KERNEL_SIZE * KERNEL_SIZE; ++index)
INLINE struct WindowPoint get_tap(int index, struct Window window) {
  struct WindowPoint tap = {0};
  advance_tap(&tap, 0, index % KERNEL_SIZE, window);
  advance_tap(&tap, 1, index / KERNEL_SIZE, window);
  return tap;
}
#else
#define TAP_COUNT(axis) p.window.axes[axis].kernel_size.value
#define FOR_EACH_TAP(index) \
  _Pragma("unroll 4") for (int index = 0; index < TAP_COUNT(0) * TAP_COUNT(1) * TAP_COUNT(2); ++index)
#define get_tap locate_tap
#endif

// The filter is [tap, channel], and the residual is laid out as y is.
KERNEL channelwise(struct WindowParams p, INPUT(x), INPUT(filter), INPUT(bias), INPUT(residual), OUTPUT(y)) {
  int pixel = get_global_id(0);
  if (pixel >= p.item_count) return;
  const int channel = pop_coordinate(&pixel, p.channel_vectors) * 4;
  const int count = ALIGNED ? 4 : p.channels - channel;
  const int y_offset = pixel * p.channels + channel;
  const struct WindowPoint origin = locate_pixel(pixel, p.window);
  const float4 bias = load_vector(REAL_DATA(bias) + channel, bias_buffer ? count : 0);
  const float4 residual = load_vector(REAL_DATA(residual) + y_offset, residual_buffer ? count : 0);

  float4 result = WINDOW_OP == window_max_pool ? -INFINITY : 0;
  int counted_taps = 0;
  FOR_EACH_TAP(index) {
    const struct WindowPoint tap = get_tap(index, p.window);
    int offset;
    const bool is_inside = find_input(origin, tap, p.window, &offset);
    const float4 value = load_vector(REAL_DATA(x) + channel + offset, is_inside ? count : 0);
    if (WINDOW_OP == window_depthwise_conv) {
      result += value * load_vector(REAL_DATA(filter) + index * p.channels + channel, count);
    } else if (WINDOW_OP == window_max_pool) {
      result = is_inside ? fmax(result, value) : result;
    } else {
      result += value;
      bool is_counted = true;
      UNROLL for (int i = 0; i < WINDOW_RANK; ++i) {
        const int coordinate = origin.coordinates[i] + tap.coordinates[i];
        is_counted &= (coordinate >= p.counted_begin[i]) & (coordinate < p.counted_end[i]);
      }
      counted_taps += is_counted;
    }
  }
  if (WINDOW_OP == window_average_pool) result /= (float)max(counted_taps, 1);
  if (WINDOW_OP == window_depthwise_conv) result = apply_unary(ACTIVATION, result + bias + residual, p.activation);
  store_vector(DATA(y), TYPE(y), y_offset, count, result);
}
