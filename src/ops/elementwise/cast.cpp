#include "ops/elementwise/cast.h"

#include "base/error.h"
#include "base/float16.h"
#include "ops/support/element_iteration.h"

namespace intarsia::ops {

Types Cast::infer_unranked(const Inputs& inputs) const { return infer(inputs); }

Types Cast::infer(const Inputs& inputs) const { return {{to, inputs.shape(0), nullptr, inputs.type(0).has_rank}}; }

void Cast::evaluate(const Inputs& inputs, Outputs outputs) const {
  const ConstTensorRef x = inputs[0];
  const int64_t count = x.size();
  if (x.dtype() == DataType::float16 && to == DataType::float32) {
    // Fast path: whole weight tensors are converted here at load time.
    from_float16(x.data(), count, outputs[0].data());
  } else if (is_floating(x.dtype()) || is_floating(to)) {
    for (int64_t i = 0; i < count; ++i) outputs[0].set_double(i, x.get_double(i));
  } else {
    for (int64_t i = 0; i < count; ++i) outputs[0].set_int64(i, x.get_int64(i));
  }
}

Attributes Cast::attributes() const { return {{"to", std::string(name_of(to))}}; }

Types BitCast::infer(const Inputs& inputs) const {
  INTARSIA_REQUIRE(size_of(inputs.dtype(0)) == size_of(to), "BitCast requires equal element sizes, got {} and {}",
                   name_of(inputs.dtype(0)), name_of(to));
  return Cast{to}.infer(inputs);
}

void BitCast::evaluate(const Inputs& inputs, Outputs outputs) const {
  // Kernels may rely on a bool being 0 or 1.
  if (to == DataType::boolean) return Cast{to}.evaluate(inputs, outputs);
  copy_element_range(inputs[0], 0, outputs[0], 0, inputs[0].size());
}

}  // namespace intarsia::ops
