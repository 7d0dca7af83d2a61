#include "ops/shape/pad.h"

#include <algorithm>
#include <utility>

#include "base/checked_math.h"
#include "ops/support/element_iteration.h"
#include "ops/support/operand_checks.h"

namespace intarsia::ops {
namespace {

constexpr int64_t pad_value_index = -1;

/// Maps `index`, which may be out of range, to its source index in [0, count), or to `pad_value_index`.
int64_t map_pad_index(PadMode mode, int64_t index, int64_t count) {
  const auto wrap_modulo = [index](int64_t period) { return (index % period + period) % period; };
  switch (mode) {
    case PadMode::constant: return index >= 0 && index < count ? index : pad_value_index;
    case PadMode::edge: return std::clamp<int64_t>(index, 0, count - 1);
    case PadMode::wrap: return wrap_modulo(count);
    case PadMode::reflect:
      return count == 1 ? 0 : std::min(wrap_modulo(2 * count - 2), 2 * count - 2 - wrap_modulo(2 * count - 2));
    case PadMode::symmetric: return std::min(wrap_modulo(2 * count), 2 * count - 1 - wrap_modulo(2 * count));
  }
  return pad_value_index;
}

/// Returns the input index, or `pad_value_index`, for each index of a padded axis. Cropping is applied first.
std::vector<int64_t> compute_pad_sources(PadMode mode, int64_t dim_size, int64_t before, int64_t after) {
  const int64_t first = std::max<int64_t>(-before, 0);
  const int64_t cropped_size = dim_size - first + std::min<int64_t>(after, 0);
  std::vector<int64_t> sources(dim_size + before + after);
  for (int64_t i = 0; i < std::ssize(sources); ++i) {
    const int64_t index = map_pad_index(mode, i - std::max<int64_t>(before, 0), cropped_size);
    sources[i] = index == pad_value_index ? index : first + index;
  }
  return sources;
}

int64_t compute_padded_size(PadMode mode, int64_t dim_size, int64_t before, int64_t after) {
  if (dim_size == free_dim) return free_dim;
  const int64_t cropped_size =
      checked_add(checked_add(dim_size, std::min<int64_t>(before, 0)), std::min<int64_t>(after, 0));
  const int64_t padded = checked_add(checked_add(dim_size, before), after);
  INTARSIA_REQUIRE(padded >= 0 && before > INT64_MIN, "cannot pad an axis of size {} by {} and {}", dim_size, before,
                   after);
  INTARSIA_REQUIRE(mode == PadMode::constant || cropped_size > 0 || padded == 0,
                   "padding an empty axis requires mode=constant");
  return padded;
}

}  // namespace

std::optional<std::vector<int64_t>> Pad::resolve_pads(const Inputs& inputs) const {
  const int64_t rank = inputs.rank(0);
  auto pads = get_list_values(inputs, 1);
  const auto axes = inputs.has(3) ? get_list_values(inputs, 3) : std::nullopt;
  if (!pads || (inputs.has(3) && !axes)) return std::nullopt;
  const int64_t count = axes ? std::ssize(*axes) : rank;
  INTARSIA_REQUIRE(std::ssize(*pads) == 2 * count, "{} axes require {} pads, got {}", count, 2 * count, pads->size());
  if (!axes) return pads;

  make_axis_mask(*axes, rank);
  std::vector<int64_t> all_pads(2 * rank);
  for (int64_t i = 0; i < count; ++i) {
    const int64_t axis = normalize_axis((*axes)[i], rank);
    all_pads[axis] = (*pads)[i];
    all_pads[rank + axis] = (*pads)[count + i];
  }
  return all_pads;
}

Types Pad::infer(const Inputs& inputs) const {
  const TensorType& x = inputs.type(0);
  if (inputs.has(2)) {
    require_same_dtype(inputs, 0, 2);
    require_one_element(inputs, 2);
  }
  TensorType type = make_rearranged_type_with_rank(x, x.rank());
  if (const auto pads = resolve_pads(inputs)) {
    for (int64_t axis = 0; axis < x.rank(); ++axis) {
      type.shape[axis] = compute_padded_size(mode, x.shape[axis], (*pads)[axis], (*pads)[x.rank() + axis]);
    }
  }
  return {std::move(type)};
}

void Pad::evaluate(const Inputs& inputs, Outputs outputs) const {
  const ConstTensorRef x = inputs[0];
  const TensorRef result = outputs[0];
  const TensorPtr zero = Tensor::make_scalar(x.dtype(), 0);
  const ConstTensorRef value = inputs.has(2) ? inputs[2] : zero->ref();
  const std::vector<int64_t> pads = *resolve_pads(inputs);
  std::vector<std::vector<int64_t>> sources(x.rank());
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    sources[axis] = compute_pad_sources(mode, x.shape()[axis], pads[axis], pads[x.rank() + axis]);
  }

  std::vector<int64_t> index(x.rank());
  int64_t n = 0;
  do {
    int64_t offset = 0;
    for (int64_t axis = 0; axis < x.rank() && offset != pad_value_index; ++axis) {
      const int64_t source = sources[axis][index[axis]];
      offset = source == pad_value_index ? source : offset * x.shape()[axis] + source;
    }
    copy_element_range(offset == pad_value_index ? value : x, std::max<int64_t>(offset, 0), result, n++);
  } while (intarsia::increment_index(index, result.shape()));
}

Attributes Pad::attributes() const {
  constexpr const char* names[] = {"constant", "edge", "reflect", "symmetric", "wrap"};
  return {{"mode", names[std::to_underlying(mode)]}};
}

}  // namespace intarsia::ops
