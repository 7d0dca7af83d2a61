#include <limits>

#include "import/tflite/converter_registry.h"
#include "ops/generator/range.h"
#include "ops/indexing/gather.h"
#include "ops/indexing/gather_scatter.h"
#include "ops/indexing/non_zero.h"
#include "ops/indexing/one_hot.h"
#include "ops/quantization/quantize.h"

namespace intarsia::tflite {
namespace {

Values convert_gather(NodeContext& node) {
  const auto& options = node.options<schema::GatherOptions>();
  const int64_t batch_dims = options.batch_dims() + (options.batch_dims() < 0 ? require_known_rank(node.input(1)) : 0);
  return {node.emit(ops::Gather{options.axis(), batch_dims}, {node.input(0), node.input(1)})};
}

/// A quantized table remains quantized; only the gathered rows are dequantized.
Values convert_embedding_lookup(NodeContext& node) {
  Value* table = node.input(1);
  const auto quantization = table->type.quantization;
  Value* rows = node.gather(table, node.input(0));
  if (!quantization || !is_floating(node.output_type(0).dtype)) return {rows};
  if (quantization->per_tensor()) return {node.dequantize(rows)};
  if (quantization->axis != 0)
    fail(ErrorCode::unsupported, "per-channel quantization along axis {} is not supported; expected axis 0",
         quantization->axis);
  Shape column(require_known_rank(table), 1);
  column[0] = std::ssize(quantization->scales);
  const auto gather_per_row = [&](const auto& row_values) {
    const std::vector<double> values(row_values.begin(), row_values.end());
    return node.gather(node.constant(Tensor::from_doubles({DataType::float32, column}, values)), node.input(0));
  };
  Value* raw_values = node.cast(rows, DataType::float32);
  Value* centered = node.sub(raw_values, gather_per_row(quantization->zero_points));
  return {node.mul(centered, gather_per_row(quantization->scales))};
}

Value* make_zeros(NodeContext& node, Value* shape, const Value* like) {
  return node.full(shape, like->type.dtype, like->type.quantization ? like->type.quantization->zero_points[0] : 0);
}

Values convert_scatter_nd(NodeContext& node) {
  Value* updates = node.dequantized_input(1);
  const BinaryKind sum = updates->type.dtype == DataType::boolean ? BinaryKind::logical_or : BinaryKind::add;
  return {
      node.emit(ops::ScatterND{sum}, {make_zeros(node, node.int64_vector_input(2), updates), node.input(0), updates})};
}

Values convert_sparse_to_dense(NodeContext& node) {
  Value* indices = require_known_rank(node.input(0)) == 2 ? node.input(0) : node.reshape(node.input(0), {-1, 1});
  Value* defaults = node.expand(node.input(3), node.int64_vector_input(1));
  return {node.emit(ops::ScatterND{}, {defaults, indices, node.expand(node.input(2), node.dim_size(indices, 0))})};
}

/// Returns the value of an empty segment: the identity of the reduction `kind`.
Value* make_reduction_identity(NodeContext& node, BinaryKind kind, DataType dtype) {
  if (kind == BinaryKind::add || kind == BinaryKind::mul) return node.scalar(dtype, kind == BinaryKind::mul);
  const double max_float = std::numeric_limits<float>::max();
  if (is_floating(dtype)) return node.scalar(dtype, kind == BinaryKind::min ? max_float : -max_float);
  const ops::QuantizedType range{dtype};
  return node.cast(node.index(kind == BinaryKind::min ? range.max_value() : range.min_value()), dtype);
}

/// Reduces the slices of input 0 by the segment IDs in input 1. Negative IDs go to an extra segment that is discarded.
Values emit_segment_reduction(NodeContext& node, BinaryKind kind, Value* count) {
  Value* x = node.input(0);
  Value* segments = node.int64_input(1);
  Value* shape = node.concat({node.add(count, node.index(1)), node.shape_of(x, require_known_rank(segments))});
  Value* indices = node.unsqueeze(node.binary(BinaryKind::max, segments, node.index(-1)), {-1});
  Value* all = node.emit(ops::ScatterND{kind},
                         {node.expand(make_reduction_identity(node, kind, x->type.dtype), shape), indices, x});
  return {node.slice(all, 0, 0, -1)};
}

template <BinaryKind Kind>
Values convert_unsorted_segment(NodeContext& node) {
  return emit_segment_reduction(node, Kind, node.int64_vector_input(2));
}

Values convert_segment_sum(NodeContext& node) {
  Value* last = node.reduce(ReduceKind::max, node.concat({node.int64_vector_input(1), node.indices({-1})}), {0}, true);
  return emit_segment_reduction(node, BinaryKind::add, node.add(last, node.index(1)));
}

/// Scatters the update by flat index, so that the start indices can change without recompiling the program.
Values convert_dynamic_update_slice(NodeContext& node) {
  Value* x = node.input(0);
  Value* update = node.input(1);
  INTARSIA_REQUIRE(require_known_rank(update) == require_known_rank(x),
                   "update {} must have the same rank as operand {}", to_string(update->type), to_string(x->type));
  Value* shape = node.shape_of(x);
  Value* max_starts = node.sub(shape, node.shape_of(update));
  Value* starts = node.int64_vector_input(2);
  starts = node.binary(BinaryKind::min, node.binary(BinaryKind::max, starts, node.index(0)), max_starts);
  Value* indices = node.index(0);
  for (int64_t axis = 0; axis < x->type.rank(); ++axis) {
    Value* steps = node.iota(node.dim_size(update, axis));
    Value* axis_indices = node.add(steps, node.slice(starts, 0, axis, axis + 1));
    Value* outer = node.unsqueeze(indices, {-1});
    indices = node.add(node.mul(outer, node.dim_size(x, axis)), axis_indices);
  }
  Value* flat = node.emit(ops::ScatterElements{},
                          {node.reshape(x, {-1}), node.reshape(indices, {-1}), node.reshape(update, {-1})});
  return {node.reshape_from_parts(flat, {shape})};
}

Values convert_one_hot(NodeContext& node) {
  Value* off_on_values = node.concat({node.reshape(node.input(3), {1}), node.reshape(node.input(2), {1})});
  return {node.emit(ops::OneHot{node.options<schema::OneHotOptions>().axis(), false},
                    {node.input(0), node.int64_vector_input(1), off_on_values})};
}

/// Returns `matrices` with their diagonals replaced by `diagonals`.
Value* set_diagonal(NodeContext& node, Value* matrices, Value* diagonals) {
  Value* rows = node.unsqueeze(node.iota(node.dim_size(matrices, -2)), {1});
  Value* columns = node.iota(node.dim_size(matrices, -1));
  Value* last = node.dim_size(diagonals, -1);
  last = node.sub(last, node.index(1));
  Value* row_diagonals = node.gather(diagonals, node.binary(BinaryKind::min, rows, last), -1);
  return node.where(node.binary(BinaryKind::equal, rows, columns), row_diagonals, matrices);
}

Values convert_matrix_diag(NodeContext& node) {
  Value* x = node.input(0);
  return {set_diagonal(node, make_zeros(node, node.concat({node.dim_size(x, -1), node.dim_size(x, -1)}), x), x)};
}

/// Takes the shape of a broadcasting binary op whose elements are never read.
Values convert_broadcast_args(NodeContext& node) {
  const Values shapes{node.full(node.int64_vector_input(0), DataType::boolean, 0),
                      node.full(node.int64_vector_input(1), DataType::boolean, 0)};
  return {node.shape_of(node.binary(BinaryKind::logical_or, shapes[0], shapes[1]))};
}

}  // namespace

OpConverters get_indexing_converters() {
  using Node = NodeContext&;
  static constexpr OpConverter converters[] = {
      {"BROADCAST_ARGS", convert_broadcast_args},
      {"DYNAMIC_UPDATE_SLICE", convert_dynamic_update_slice},
      {"EMBEDDING_LOOKUP", convert_embedding_lookup},
      {"FILL", [](Node node) -> Values { return {node.expand(node.input(1), node.int64_vector_input(0))}; }},
      {"GATHER", convert_gather},
      {"GATHER_ND", [](Node node) -> Values { return {node.emit(ops::GatherND{}, {node.input(0), node.input(1)})}; }},
      {"MATRIX_DIAG", convert_matrix_diag},
      {"MATRIX_SET_DIAG", [](Node node) -> Values { return {set_diagonal(node, node.input(0), node.input(1))}; }},
      {"ONE_HOT", convert_one_hot},
      {"RANGE",
       [](Node node) -> Values { return {node.emit(ops::Range{}, {node.input(0), node.input(1), node.input(2)})}; }},
      {"RANK", [](Node node) -> Values { return {node.index(require_known_rank(node.input(0)))}; }},
      {"SCATTER_ND", convert_scatter_nd},
      {"SEGMENT_SUM", convert_segment_sum},
      {"SHAPE", [](Node node) -> Values { return {node.shape_of(node.input(0))}; }},
      {"SPARSE_TO_DENSE", convert_sparse_to_dense},
      {"UNSORTED_SEGMENT_MAX", convert_unsorted_segment<BinaryKind::max>},
      {"UNSORTED_SEGMENT_MIN", convert_unsorted_segment<BinaryKind::min>},
      {"UNSORTED_SEGMENT_PROD", convert_unsorted_segment<BinaryKind::mul>},
      {"UNSORTED_SEGMENT_SUM", convert_unsorted_segment<BinaryKind::add>},
      {"WHERE",
       [](Node node) -> Values { return {node.transpose(node.emit(ops::NonZero{}, {node.input(0)}), {1, 0})}; }},
      {"ZEROS_LIKE",
       [](Node node) -> Values { return {make_zeros(node, node.shape_of(node.input(0)), node.input(0))}; }},
  };
  return converters;
}

}  // namespace intarsia::tflite
