#include <algorithm>
#include <cmath>
#include <numeric>

#include "ops/nn/conv.h"
#include "ops/nn/pool.h"
#include "ops/quantization/quantized.h"
#include "ops/shape/pad.h"
#include "passes/fusion/patterns.h"

namespace intarsia::passes {
namespace {

/// A constant Pad of the spatial axes of a channels-last tensor.
struct SpatialPad {
  Value* source = nullptr;
  Integers permutation;  ///< Of a Transpose after the Pad, as on a channels-first graph input.
  Integers before;
  Integers after;
  double value = 0;  ///< The raw value, not dequantized.
};

std::optional<SpatialPad> match_spatial_pad(const Value* padded) {
  const int64_t rank = padded->type.rank();
  Integers permutation(rank);
  std::iota(permutation.begin(), permutation.end(), 0);
  if (match_producer<ops::Transpose>(padded)) {
    permutation = get_permutation(*padded->producer);
    padded = get_producer_input(padded);
  }
  const auto* pad = match_producer<ops::Pad>(padded);
  if (!pad || pad->mode != ops::PadMode::constant) return std::nullopt;
  const auto pads = pad->resolve_pads(Inputs(padded->producer->operands()));
  const auto value = get_producer_input(padded, 2) ? get_splat_value(get_producer_input(padded, 2)) : 0;
  if (!pads || !value) return std::nullopt;
  SpatialPad result{.source = get_producer_input(padded), .permutation = permutation, .value = *value};
  for (int64_t axis = 0; axis < rank; ++axis) {
    const int64_t before = (*pads)[permutation[axis]];
    const int64_t after = (*pads)[rank + permutation[axis]];
    const bool is_spatial = axis > 0 && axis < rank - 1;
    if (std::min(before, after) < 0 || std::max(before, after) > (is_spatial ? INT16_MAX : 0)) return std::nullopt;
    if (!is_spatial) continue;
    result.before.push_back(before);
    result.after.push_back(after);
  }
  return result;
}

bool is_unpadded(const ops::Window& window) {
  const auto is_zero = [](int64_t pad) { return pad == 0; };
  return std::ranges::all_of(window.pads_begin, is_zero) && std::ranges::all_of(window.pads_end, is_zero);
}

bool try_add_padding(ops::Window& window, const SpatialPad& pad) {
  // In ceil mode no window may start in the window's padding, but one may start in an explicit Pad.
  if (window.auto_pad != ops::AutoPad::none || window.ceil_mode) return false;
  window.pads_begin.resize(pad.before.size());
  window.pads_end.resize(pad.after.size());
  for (size_t axis = 0; axis < pad.before.size(); ++axis) {
    window.pads_begin[axis] += pad.before[axis];
    window.pads_end[axis] += pad.after[axis];
  }
  return true;
}

/// Returns a lower bound on the raw values of `x`.
double get_lower_bound(const Value* x) {
  if (is_integer(x->type.dtype)) return static_cast<double>(ops::QuantizedType::from_type(x->type).min_value());
  return is_unary(x, UnaryKind::clip)
             ? std::min(match_producer<ops::Unary>(x)->alpha, match_producer<ops::Unary>(x)->beta)
             : -INFINITY;
}

/// MaxPool includes explicit padding but ignores its own. They are equivalent if the pad value cannot change a maximum.
bool is_pad_neutral_for_max(const ops::Pool& padded_op, const SpatialPad& pad) {
  const ops::Window& window = padded_op.window;
  for (size_t axis = 0; axis < padded_op.kernel.size(); ++axis) {
    const bool always_overlaps_input =
        std::max(window.pads_begin[axis], window.pads_end[axis]) < padded_op.kernel[axis] &&
        (window.dilations.empty() || window.dilations[axis] == 1);
    if (!always_overlaps_input) return false;
  }
  return pad.value <= get_lower_bound(pad.source);
}

}  // namespace

Value* fold_pad(Rewriter& r, const Node& node) {
  const auto* conv = unwrap_quantized(node.op).as<ops::Conv>();
  const auto* pool = unwrap_quantized(node.op).as<ops::Pool>();
  const auto pad = conv || pool ? match_spatial_pad(node.inputs[0]) : std::nullopt;
  if (!pad) return nullptr;
  const auto* quantized = node.op.as<ops::Quantized>();
  const bool pads_zeros = pad->value == (quantized ? node.inputs[0]->type.quantization->zero_points[0] : 0);

  std::optional<Op> folded;
  if (conv) {
    ops::Conv padded_op = *conv;
    if (pads_zeros && try_add_padding(padded_op.window, *pad)) folded = padded_op;
  } else if (ops::Pool padded_op = *pool; try_add_padding(padded_op.window, *pad)) {
    const bool is_average = pool->kind == ops::PoolKind::average;
    padded_op.count_include_pad = is_average;
    if (is_average ? pads_zeros && (pool->count_include_pad || is_unpadded(pool->window))
                   : pool->kind == ops::PoolKind::max && is_pad_neutral_for_max(padded_op, *pad)) {
      folded = padded_op;
    }
  }
  if (!folded) return nullptr;
  if (quantized) folded = ops::Quantized{*folded, quantized->output, quantized->low, quantized->high};
  Values inputs = node.inputs;
  inputs[0] = r.transpose(pad->source, pad->permutation);
  return r.emit(*folded, std::move(inputs));
}

}  // namespace intarsia::passes
