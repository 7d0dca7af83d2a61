#include <algorithm>

#include "ir/shapes.h"
#include "ops/attention/attention.h"
#include "ops/generator/range.h"
#include "ops/indexing/gather.h"
#include "ops/linalg/matmul.h"
#include "ops/nn/conv.h"
#include "ops/nn/conv_transpose.h"
#include "ops/nn/layer_norm.h"
#include "ops/nn/pool.h"
#include "ops/nn/softmax.h"
#include "ops/shape/concat.h"
#include "ops/shape/expand.h"
#include "ops/shape/pad.h"
#include "ops/shape/reshape.h"
#include "ops/shape/slice.h"
#include "passes/analysis/symbolic_shapes.h"
#include "passes/pattern_match.h"

namespace intarsia::passes {
namespace {

using PartialDims = std::vector<std::optional<Dim>>;

PartialDims broadcast_dims(PartialDims a, PartialDims b) {
  if (a.size() < b.size()) std::swap(a, b);
  for (size_t i = 0; i < b.size(); ++i) {
    std::optional<Dim>& dim = a[a.size() - b.size() + i];
    if (b[i] == Dim{1} || b[i] == dim) continue;
    if (dim == Dim{1} || (b[i] && b[i]->is_static())) {
      dim = std::move(b[i]);
    } else if (dim && !dim->is_static()) {
      dim.reset();
    }
  }
  return a;
}

/// Returns the dimensions of a @ b, for operands of rank >= 2.
PartialDims infer_matmul_dims(PartialDims a, PartialDims b, const ops::MatMul& matmul) {
  if (a.size() < 2 || b.size() < 2) return {};
  const std::optional<Dim> rows = a[a.size() - (matmul.transpose_a ? 1 : 2)];
  const std::optional<Dim> columns = b[b.size() - (matmul.transpose_b ? 2 : 1)];
  a.resize(a.size() - 2);
  b.resize(b.size() - 2);
  PartialDims result = broadcast_dims(std::move(a), std::move(b));
  result.insert(result.end(), {rows, columns});
  return result;
}

PartialDims infer_reshape_dims(const Dims& x, PartialDims target, bool allow_zero) {
  for (size_t axis = 0; axis < target.size(); ++axis) {
    if (target[axis] == Dim{0} && !allow_zero && axis < x.size()) target[axis] = x[axis];
    if (target[axis] && target[axis]->factor < 0) target[axis].reset();
  }
  // Solve for the only unknown dimension, or else the only dynamic one, from the element count of x.
  const auto is_free = [](const std::optional<Dim>& dim) { return !dim || !dim->is_static(); };
  auto unknown = std::ranges::find(target, std::optional<Dim>());
  if (unknown == target.end() && std::ranges::count_if(target, is_free) == 1)
    unknown = std::ranges::find_if(target, is_free);
  if (unknown == target.end()) return target;
  std::optional<Dim> remaining = multiply_dims(x);
  for (auto dim = target.begin(); dim != target.end() && remaining; ++dim) {
    if (dim != unknown) remaining = *dim ? divide_exact(*remaining, **dim) : std::nullopt;
  }
  if (remaining) *unknown = remaining;
  return target;
}

/// For operators that only insert or remove axes of size 1, so that the dynamic dimensions keep their order.
PartialDims infer_squeeze_dims(const Shape& input, const Dims& x, const Shape& output) {
  if (std::ranges::count(input, free_dim) != std::ranges::count(output, free_dim)) return {};
  PartialDims result(output.size());
  size_t source = 0;
  for (size_t axis = 0; axis < output.size(); ++axis) {
    if (output[axis] != free_dim) continue;
    while (input[source] != free_dim) ++source;
    result[axis] = x[source++];
  }
  return result;
}

PartialDims infer_slice_dims(const Node& node, PartialDims x) {
  const auto axes = get_axes_operand(node, 3, node.inputs[1]->type.shape);
  if (!axes) return {};
  const auto starts = get_constant_integers(node.input(1));
  const auto ends = get_constant_integers(node.input(2));
  const auto steps = node.input(4) ? get_constant_integers(node.input(4)) : Integers(axes->size(), 1);
  for (size_t i = 0; i < axes->size(); ++i) {
    // Exporters encode "to the end" as INT32_MAX or INT64_MAX, and tf2onnx also as 10^9.
    const bool is_full_range =
        starts && ends && steps && starts->at(i) == 0 && ends->at(i) >= 1000000000 && steps->at(i) == 1;
    if (!is_full_range) x[(*axes)[i]].reset();
  }
  return x;
}

PartialDims infer_reduce_dims(const Node& node, const ops::Reduce& reduce, const PartialDims& x) {
  const auto reduced = reduce.get_reduced_axes(Inputs(node.operands()));
  PartialDims result;
  for (size_t axis = 0; reduced && axis < x.size(); ++axis) {
    if (!(*reduced)[axis] || reduce.keep_dims) result.push_back((*reduced)[axis] ? Dim{1} : x[axis]);
  }
  return result;
}

PartialDims infer_pad_dims(const Node& node, const ops::Pad& pad, PartialDims x) {
  const auto pads = pad.resolve_pads(Inputs(node.operands()));
  for (size_t axis = 0; axis < x.size(); ++axis) {
    if (!pads || (*pads)[axis] != 0 || (*pads)[x.size() + axis] != 0) x[axis].reset();
  }
  return x;
}

}  // namespace

PartialDims infer_dims(const Node& node, SymbolicShapes& shapes) {
  if (!node.input(0)) return {};
  const auto get_input_dims = [&](size_t input) {
    if (!node.input(input)) return PartialDims();
    const Dims& dims = shapes.dims(node.inputs[input]);
    return PartialDims(dims.begin(), dims.end());
  };
  const Op& op = unwrap_quantized(node.op);
  const Dims& x = shapes.dims(node.inputs[0]);
  const int64_t rank = std::ssize(x);
  PartialDims result = get_input_dims(0);

  if (op.as<ops::Softmax>() || op.as<ops::LayerNorm>()) return result;
  if (const size_t operands = count_elementwise_operands(node)) {
    for (size_t i = 1; i < operands; ++i) result = broadcast_dims(std::move(result), get_input_dims(i));
    return result;
  }
  if (op.as<ops::Transpose>()) {
    const Integers permutation = get_permutation(node);
    for (int64_t axis = 0; axis < rank; ++axis) result[axis] = x[permutation[axis]];
    return result;
  }
  if (const auto* reshape = op.as<ops::Reshape>()) {
    return infer_reshape_dims(x, shapes.get_symbolic_values(node.inputs[1]), reshape->allow_zero);
  }
  if (op.as<ops::Squeeze>() || op.as<ops::Unsqueeze>()) {
    if (node.input(1) && !node.inputs[1]->constant) return {};
    return infer_squeeze_dims(node.inputs[0]->type.shape, x, node.outputs[0]->type.shape);
  }
  if (const auto* flatten = op.as<ops::Flatten>()) {
    const int64_t axis = flatten->axis < 0 ? flatten->axis + rank : flatten->axis;
    return {multiply_dims(std::span(x).first(axis)), multiply_dims(std::span(x).subspan(axis))};
  }
  if (op.as<ops::Expand>()) {
    const SymbolicValues& target = shapes.get_symbolic_values(node.inputs[1]);
    return target.empty() ? PartialDims() : broadcast_dims(result, target);
  }
  if (const auto* matmul = op.as<ops::MatMul>()) {
    result = infer_matmul_dims(result, get_input_dims(1), *matmul);
    return result.empty() ? result : broadcast_dims(result, get_input_dims(3));
  }
  if (op.as<ops::Attention>()) {
    return infer_matmul_dims(
        broadcast_dims(infer_matmul_dims(result, get_input_dims(1), {.transpose_b = true}), get_input_dims(3)),
        get_input_dims(2), {});
  }
  if (op.as<ops::Conv>() || op.as<ops::ConvTranspose>() || op.as<ops::Pool>()) {
    std::fill(result.begin() + 1, result.end() - (op.as<ops::Pool>() ? 1 : 0), std::nullopt);
    return broadcast_dims(result, get_input_dims(3));
  }
  if (op.as<ops::Concat>() || op.as<ops::Split>()) {
    result[normalize_axis(op.as<ops::Concat>() ? op.as<ops::Concat>()->axis : op.as<ops::Split>()->axis, rank)].reset();
    return result;
  }
  if (const auto* gather = op.as<ops::Gather>(); gather && gather->batch_dims == 0) {
    const PartialDims indices = get_input_dims(1);
    result.insert(result.erase(result.begin() + normalize_axis(gather->axis, rank)), indices.begin(), indices.end());
    return result;
  }
  if (op.as<ops::Range>()) {
    const SymbolicValues& limit = shapes.get_symbolic_values(node.inputs[1]);
    const bool is_iota = get_splat_value(node.inputs[0]) == 0 && get_splat_value(node.inputs[2]) == 1;
    return is_iota && limit.size() == 1 && limit[0] && limit[0]->factor > 0 ? limit : PartialDims();
  }
  if (op.as<ops::Slice>()) return infer_slice_dims(node, result);
  if (const auto* reduce = op.as<ops::Reduce>()) return infer_reduce_dims(node, *reduce, result);
  if (const auto* pad = op.as<ops::Pad>()) return infer_pad_dims(node, *pad, result);
  return {};
}

}  // namespace intarsia::passes
