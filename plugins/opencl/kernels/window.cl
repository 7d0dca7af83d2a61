// Finds the input pixel under a tap of a channels-last convolution or pool.
//
// WINDOW_RANK  The number of spatial axes.
// TRANSPOSED   1 for a transposed convolution, which is gathered: each output looks up the inputs that reach it.

// An output pixel's window origin, or a tap's displacement from it. Offsets wrap, and are valid only inside the input.
struct WindowPoint {
  uint offset;
  int coordinates[3];
};

INLINE struct WindowPoint locate_pixel(int pixel, struct Window window) {
  struct WindowPoint origin = {0};
  UNROLL for (int i = 0; i < WINDOW_RANK; ++i) {
    const struct WindowAxis axis = window.axes[i];
    const int coordinate = pop_coordinate(&pixel, axis.output_size);
    origin.coordinates[i] = TRANSPOSED ? coordinate + axis.padding : coordinate * axis.stride.value - axis.padding;
    if (!TRANSPOSED) origin.offset += (uint)origin.coordinates[i] * axis.input_stride;
  }
  origin.offset += pixel * window.image_stride;
  return origin;
}

// Moves `*tap` by `index` kernel positions along the axis `i`.
INLINE void advance_tap(struct WindowPoint* tap, int i, int index, struct Window window) {
  tap->coordinates[i] = (TRANSPOSED ? -index : index) * window.axes[i].dilation;
  if (!TRANSPOSED) tap->offset += (uint)tap->coordinates[i] * window.axes[i].input_stride;
}

INLINE struct WindowPoint locate_tap(int index, struct Window window) {
  struct WindowPoint tap = {0};
  UNROLL for (int i = 0; i < WINDOW_RANK; ++i) {
    advance_tap(&tap, i, i + 1 < WINDOW_RANK ? pop_coordinate(&index, window.axes[i].kernel_size) : index, window);
  }
  return tap;
}

// Returns whether the tap is inside the input, and then `*offset` is its element offset.
INLINE bool find_input(struct WindowPoint origin, struct WindowPoint tap, struct Window window, int* offset) {
  uint sum = origin.offset + tap.offset;
  bool is_inside = true;
  UNROLL for (int i = 0; i < WINDOW_RANK; ++i) {
    int coordinate = origin.coordinates[i] + tap.coordinates[i];
    if (TRANSPOSED) {
      is_inside &= coordinate >= 0;
      coordinate = max(coordinate, 0);
      is_inside &= pop_coordinate(&coordinate, window.axes[i].stride) == 0;
      sum += (uint)coordinate * window.axes[i].input_stride;
    }
    is_inside &= (uint)coordinate < (uint)window.axes[i].input_size;
  }
  *offset = sum;
  return is_inside;
}
