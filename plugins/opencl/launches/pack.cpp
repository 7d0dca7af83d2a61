#include "opencl/launches/pack.h"

#include "base/checked_math.h"
#include "opencl/launches/indexing.h"

namespace intarsia::opencl {

WeightPacking WeightPacking::make_flat(int64_t element_count) { return {Layout::make_dense({element_count, 1, 1})}; }

Shape WeightPacking::get_packed_shape(int64_t column_count) const {
  Shape shape = drop_last_dims(source, 3).shape;
  const int64_t k = checked_product(std::span(source.shape).last(2));
  shape.insert(shape.end(), {k, round_up(column_count, column_multiple)});
  return shape;
}

Launch make_pack_launch(const Target& target, const WeightPacking& packing, const DeviceTensor& x,
                        const DeviceTensor& y, int64_t first_column) {
  const std::span<const int64_t> shape = std::span(packing.source.shape).last(3);
  const std::span<const int64_t> strides = std::span(packing.source.strides).last(3);
  const Layout batches = drop_last_dims(packing.source, 3);
  const int64_t k = shape[1] * shape[2];
  const PackParams params{.item_count = to_int32(batches.element_count() * shape[0] * k),
                          .n = make_divisor(shape[0]),
                          .k = make_divisor(k),
                          .channels = make_divisor(shape[2]),
                          .packed_columns = to_int32(y.layout.shape.back()),
                          .first_column = to_int32(first_column),
                          .column_stride = to_int32(strides[0]),
                          .tap_stride = to_int32(strides[1]),
                          .channel_stride = to_int32(strides[2]),
                          .batches = make_index_space(batches.shape),
                          .batch_strides = make_axis_values(batches.strides)};
  Launch launch = target.make_launch(KernelFile::pack, "pack", params.item_count);
  launch.set_params(params);
  launch.inputs = {x};
  launch.output = y;
  return launch;
}

}  // namespace intarsia::opencl
