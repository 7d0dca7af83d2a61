#include "ops/generator/range.h"

#include <algorithm>
#include <cmath>

#include "ops/support/element_iteration.h"
#include "ops/support/operand_checks.h"

namespace intarsia::ops {
namespace {

int64_t compute_range_length(ConstTensorRef start, ConstTensorRef limit, ConstTensorRef delta) {
  INTARSIA_REQUIRE(delta.get_double(0) != 0, "delta must not be zero");
  const double length = std::ceil((limit.get_double(0) - start.get_double(0)) / delta.get_double(0));
  INTARSIA_REQUIRE(length < 0x1p62, "range length is too large or undefined for start={}, limit={}, delta={}",
                   start.get_double(0), limit.get_double(0), delta.get_double(0));
  if (is_floating(start.dtype())) return static_cast<int64_t>(std::max(length, 0.0));
  const WideInteger step = load_wide_integer(delta, 0);
  const WideInteger distance = load_wide_integer(limit, 0) - load_wide_integer(start, 0);
  return static_cast<int64_t>(std::max<WideInteger>((distance + step - (step > 0 ? 1 : -1)) / step, 0));
}

}  // namespace

Types Range::infer(const Inputs& inputs) const {
  for (size_t index = 0; index < 3; ++index) {
    require_same_dtype(inputs, 0, index);
    require_one_element(inputs, index);
  }
  const auto start = inputs.value(0);
  const auto limit = inputs.value(1);
  const auto delta = inputs.value(2);
  return {{inputs.dtype(0), {start && limit && delta ? compute_range_length(*start, *limit, *delta) : free_dim}}};
}

Types Range::infer_unranked(const Inputs& inputs) const { return infer(inputs); }

void Range::evaluate(const Inputs& inputs, Outputs outputs) const {
  const ConstTensorRef start = inputs[0];
  const ConstTensorRef delta = inputs[2];
  for (int64_t i = 0, count = outputs[0].size(); i < count; ++i) {
    if (is_floating(start.dtype())) {
      outputs[0].set_double(i, start.get_double(0) + static_cast<double>(i) * delta.get_double(0));
    } else {
      outputs[0].set_int64(i, static_cast<int64_t>(load_wide_integer(start, 0) + i * load_wide_integer(delta, 0)));
    }
  }
}

}  // namespace intarsia::ops
