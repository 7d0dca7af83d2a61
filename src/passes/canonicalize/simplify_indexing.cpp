#include "ops/indexing/gather_scatter.h"

#include "ir/shapes.h"
#include "ops/indexing/gather.h"
#include "passes/canonicalize/patterns.h"

namespace intarsia::passes {
namespace {

/// Returns x with the region that starts at `corner` replaced by `patch`, which has x's rank.
Value* replace_region(Rewriter& r, Value* x, Value* patch, const Integers& corner, int64_t axis = 0) {
  if (axis == std::ssize(corner)) return patch;
  const int64_t begin = corner[axis];
  const int64_t end = begin + patch->type.shape[axis];
  const int64_t axis_size = x->type.shape[axis];
  if (end - begin == axis_size) return replace_region(r, x, patch, corner, axis + 1);
  Values parts;
  if (begin > 0) parts.push_back(r.slice(x, axis, 0, begin));
  parts.push_back(replace_region(r, r.slice(x, axis, begin, end), patch, corner, axis + 1));
  if (end < axis_size) parts.push_back(r.slice(x, axis, end, axis_size));
  return r.concat(std::move(parts), axis);
}

}  // namespace

Value* convert_gather_to_slice(Rewriter& r, const Node& node) {
  const auto* gather = node.op.as<ops::Gather>();
  if (!gather || gather->batch_dims != 0) return nullptr;
  auto indices = get_constant_integers(node.inputs[1]);
  Value* x = node.inputs[0];
  const int64_t axis = normalize_axis(gather->axis, x->type.rank());
  const int64_t axis_size = x->type.shape[axis];
  // Slice clamps an out-of-range index where Gather fails, so the indices must be provably in range.
  if (!indices || indices->empty() || axis_size == free_dim) return nullptr;
  for (int64_t& index : *indices) {
    if (index < -axis_size || index >= axis_size) return nullptr;
    if (index < 0) index += axis_size;
  }
  const int64_t step = indices->size() > 1 ? (*indices)[1] - (*indices)[0] : 1;
  for (size_t i = 1; i < indices->size(); ++i) {
    if (step == 0 || (*indices)[i] - (*indices)[i - 1] != step) return nullptr;
  }
  const int64_t end = indices->back() + (step > 0 ? 1 : -1);
  Value* sliced = r.slice(x, axis, indices->front(), end < 0 ? INT64_MIN : end, step);
  return node.inputs[1]->type.rank() == 0 ? r.squeeze(sliced, {axis}) : r.reshape_as(sliced, r.dims(node.outputs[0]));
}

Value* convert_scatter_to_concat(Rewriter& r, const Node& node) {
  const auto* scatter = node.op.as<ops::ScatterND>();
  if (!scatter || scatter->reduction || !node.inputs[0]->type.is_static()) return nullptr;
  const auto indices = get_constant_integers(node.inputs[1]);
  if (!indices || indices->empty()) return nullptr;
  const Shape& shape = node.inputs[0]->type.shape;
  const int64_t tuple_length = node.inputs[1]->type.shape.back();
  const Integers corner(indices->begin(), indices->begin() + tuple_length);
  Shape region_shape = shape;
  for (int64_t axis = 0; axis < tuple_length; ++axis) {
    const int64_t last = (*indices)[indices->size() - tuple_length + axis];
    if (corner[axis] < 0 || last < corner[axis] || last >= shape[axis]) return nullptr;
    region_shape[axis] = last - corner[axis] + 1;
  }
  const std::span indexed_dims = std::span(region_shape).first(tuple_length);
  if (compute_dim_product(indexed_dims) != std::ssize(*indices) / tuple_length) return nullptr;
  Integers offset(tuple_length);
  auto index = indices->begin();
  do {
    for (int64_t axis = 0; axis < tuple_length; ++axis) {
      if (*index++ != corner[axis] + offset[axis]) return nullptr;
    }
  } while (intarsia::increment_index(offset, indexed_dims));
  return replace_region(r, node.inputs[0], r.reshape_to(node.inputs[2], r.indices(region_shape)), corner);
}

}  // namespace intarsia::passes
