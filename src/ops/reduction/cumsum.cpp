#include "ops/reduction/cumsum.h"

#include "ops/elementwise/binary.h"
#include "ops/support/element_iteration.h"
#include "ops/support/operand_checks.h"

namespace intarsia::ops {

Types Cumulative::infer(const Inputs& inputs) const {
  INTARSIA_REQUIRE(inputs.dtype(0) != DataType::boolean, "unsupported input type {}", to_string(inputs.type(0)));
  require_integers(inputs, 1);
  require_one_element(inputs, 1);
  return {{inputs.dtype(0), inputs.shape(0)}};
}

void Cumulative::evaluate(const Inputs& inputs, Outputs outputs) const {
  const ConstTensorRef x = inputs[0];
  const AxisDecomposition decomposition(x.shape(), inputs[1].get_int64(0));
  const Binary combine{product ? BinaryKind::mul : BinaryKind::add};
  // Accumulate 16-bit floats in float32; otherwise small addends are lost to rounding.
  const bool is_16_bit_float = is_floating(x.dtype()) && size_of(x.dtype()) == 2;
  const auto accumulator = Tensor::allocate({is_16_bit_float ? DataType::float32 : x.dtype()});
  const TensorRef total = accumulator->mutable_ref();
  decomposition.for_each_outer_inner([&](int64_t o, int64_t i) {
    total.set_int64(0, product);
    for (int64_t step = 0; step < decomposition.axis_size; ++step) {
      const int64_t offset = decomposition.at(o, reverse ? decomposition.axis_size - 1 - step : step, i);
      if (!exclusive) combine.apply(total, 0, x, offset, total, 0);
      if (is_16_bit_float) {
        outputs[0].set_double(offset, total.get_double(0));
      } else {
        copy_element_range(total, 0, outputs[0], offset);
      }
      if (exclusive) combine.apply(total, 0, x, offset, total, 0);
    }
  });
}

Attributes Cumulative::attributes() const { return {{"exclusive", int64_t{exclusive}}, {"reverse", int64_t{reverse}}}; }

}  // namespace intarsia::ops
