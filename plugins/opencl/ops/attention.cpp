#include <algorithm>
#include <numeric>

#include "base/checked_math.h"
#include "base/error.h"
#include "opencl/launches/indexing.h"
#include "opencl/lowering/lowering.h"

namespace intarsia::opencl {
namespace {

constexpr size_t mask_input = 3;
/// The work-items that share a query, as in kernels/attention.cl.
constexpr int lanes_per_query = 16;

void check_attention_support(const NodeView& /*node*/, const Device& device) {
  constexpr size_t required_bytes = 32768;  // The minimum of OpenCL's full profile.
  if (device.local_memory_size < required_bytes) {
    fail(ErrorCode::unsupported, "Attention needs {} bytes of local memory, and the device has {}", required_bytes,
         device.local_memory_size);
  }
}

/// Returns a view in the storage type. Unless `allows_any_strides`, its rows are contiguous.
DeviceTensor get_operand(Lowering& lowering, size_t index, bool allows_any_strides = false) {
  const DeviceTensor view = lowering.get_input(index);
  const bool is_usable =
      view.type == lowering.get_target().real_type && (allows_any_strides || view.layout.strides.back() == 1);
  return is_usable ? view : lowering.get_dense_input(index);
}

/// Where the heads of `q` are interleaved within its rows, so are the output's, and the Transpose that follows is free.
DeviceTensor allocate_result(const NodeView& node, Lowering& lowering, const Layout& q) {
  const int64_t rank = q.rank();
  Shape shape = node.get_output_shape();
  if (lowering.output_escapes() || rank < 3 || rank != std::ssize(shape) ||
      q.strides[rank - 3] >= q.strides[rank - 2]) {
    return lowering.allocate_output();
  }
  Shape permutation(rank);
  std::ranges::iota(permutation, 0);
  std::swap(permutation[rank - 3], permutation[rank - 2]);
  std::swap(shape[rank - 3], shape[rank - 2]);
  DeviceTensor y = lowering.allocate_temporary(shape);
  y.layout = y.layout.permute_axes(permutation);
  lowering.set_output(0, y);
  return y;
}

void lower_attention(const NodeView& node, Lowering& lowering) {
  const Target& target = lowering.get_target();
  const DeviceTensor q = get_operand(lowering, 0);
  const DeviceTensor k = get_operand(lowering, 1);
  const DeviceTensor v = get_operand(lowering, 2);
  const DeviceTensor mask = get_operand(lowering, mask_input, /*allows_any_strides=*/true);
  const DeviceTensor y = allocate_result(node, lowering, q.layout);

  const Shape batch_shape = drop_last_dims(y.layout, 2).shape;
  const int64_t query_count = y.layout.shape[batch_shape.size()];
  const int64_t key_count = k.layout.shape[k.layout.rank() - 2];
  const int64_t value_depth = y.layout.shape.back();
  const auto broadcast_matrices = [&](const DeviceTensor& tensor, int64_t rows, int64_t columns) {
    Shape shape = batch_shape;
    shape.insert(shape.end(), {rows, columns});
    return tensor.layout.broadcast_to(shape);
  };
  const Layout matrices[] = {broadcast_matrices(q, query_count, q.layout.shape.back()),
                             broadcast_matrices(k, key_count, k.layout.shape.back()),
                             broadcast_matrices(v, key_count, value_depth),
                             broadcast_matrices(mask, query_count, key_count), y.layout};
  const auto get_row_stride = [&](int i) { return to_int32(matrices[i].strides[batch_shape.size()]); };
  const auto get_batch_strides = [&](int i) { return make_axis_values(drop_last_dims(matrices[i], 2).strides); };

  // Larger tiles reuse each key and value more, once there are enough work-groups to fill the device.
  const int group_size = std::min(target.device.get_default_group_size(), 128);
  const int value_vectors = value_depth <= 32 ? 8 : 16;
  const int64_t value_blocks = ceil_div(value_depth, value_vectors * 4);
  const auto count_query_blocks = [&](int tile) { return ceil_div(query_count, group_size / lanes_per_query * tile); };
  const auto count_groups = [&](int tile) {
    return checked_product(batch_shape) * count_query_blocks(tile) * value_blocks;
  };
  const int tile_queries = query_count > 16 && count_groups(4) >= 2 * target.device.compute_unit_count ? 4 : 1;

  Launch launch(KernelFile::attention, "attention", group_size);
  launch.group_count = count_groups(tile_queries);
  launch.define("FLOAT16", target.real_type == element_float16);
  launch.define("ALIGNED",
                is_vectorizable(q.layout, 4) && is_vectorizable(k.layout, 4) && is_vectorizable(v.layout, 4));
  launch.define("TILE_QUERIES", tile_queries);
  launch.define("VALUE_VECTORS", value_vectors);
  launch.set_params(AttentionParams{.query_count = to_int32(query_count),
                                    .key_count = to_int32(key_count),
                                    .key_depth = to_int32(k.layout.shape.back()),
                                    .value_depth = to_int32(value_depth),
                                    .scale = static_cast<float>(node.get_float("scale")),
                                    .is_causal = node.get_bool("causal"),
                                    .zeroes_masked_rows = node.get_bool("zero_masked_rows") || key_count == 0,
                                    .value_blocks = make_divisor(value_blocks),
                                    .query_blocks = make_divisor(count_query_blocks(tile_queries)),
                                    .q_row_stride = get_row_stride(0),
                                    .k_row_stride = get_row_stride(1),
                                    .v_row_stride = get_row_stride(2),
                                    .y_row_stride = get_row_stride(4),
                                    .mask_row_stride = get_row_stride(3),
                                    .mask_key_stride = to_int32(matrices[3].strides.back()),
                                    .batches = make_index_space(batch_shape),
                                    .q_strides = get_batch_strides(0),
                                    .k_strides = get_batch_strides(1),
                                    .v_strides = get_batch_strides(2),
                                    .mask_strides = get_batch_strides(3),
                                    .y_strides = get_batch_strides(4)});
  launch.inputs = {q, k, v, mask};
  launch.output = y;
  lowering.add_launch(std::move(launch));
}

}  // namespace

void register_attention(OpRegistry& registry) {
  registry.add("Attention", {.lower = lower_attention, .check_support = check_attention_support});
}

}  // namespace intarsia::opencl
