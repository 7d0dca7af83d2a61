#include "ops/shape/shape.h"

#include <algorithm>

namespace intarsia::ops {

std::span<const int64_t> ShapeOf::select(const Shape& shape) const {
  const int64_t rank = std::ssize(shape);
  const auto clamped = [rank](int64_t axis) { return std::clamp<int64_t>(axis < 0 ? axis + rank : axis, 0, rank); };
  return std::span(shape).subspan(clamped(start), std::max<int64_t>(clamped(end) - clamped(start), 0));
}

Types ShapeOf::infer_unranked(const Inputs& /*inputs*/) const { return {{DataType::int64, {free_dim}}}; }

Types ShapeOf::infer(const Inputs& inputs) const { return {{DataType::int64, {std::ssize(select(inputs.shape(0)))}}}; }

void ShapeOf::evaluate(const Inputs& inputs, Outputs outputs) const { outputs[0].set_int64s(select(inputs.shape(0))); }

Attributes ShapeOf::attributes() const {
  if (*this == ShapeOf{}) return {};
  return {{"start", start}, {"end", end}};
}

}  // namespace intarsia::ops
