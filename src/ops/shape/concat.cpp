#include "ops/shape/concat.h"

#include "base/checked_math.h"
#include "ops/support/element_iteration.h"
#include "ops/support/operand_checks.h"

namespace intarsia::ops {

Types Concat::infer(const Inputs& inputs) const {
  TensorType type = make_rearranged_type(inputs.type(0), inputs.shape(0));
  const int64_t normalized_axis = normalize_axis(axis, type.rank());
  for (size_t i = 1; i < inputs.size(); ++i) {
    require_same_dtype(inputs, 0, i);
    const TensorType& part = inputs.type(i);
    bool is_compatible = part.rank() == type.rank();
    for (int64_t other = 0; is_compatible && other < type.rank(); ++other) {
      int64_t& dim_size = type.shape[other];
      if (other == normalized_axis) {
        dim_size =
            dim_size == free_dim || part.shape[other] == free_dim ? free_dim : checked_add(dim_size, part.shape[other]);
      } else {
        is_compatible = are_dims_compatible(dim_size, part.shape[other]);
        if (dim_size == free_dim) dim_size = part.shape[other];
      }
    }
    INTARSIA_REQUIRE(is_compatible, "cannot concatenate {} and {} along axis {}", to_string(inputs.type(0)),
                     to_string(part), axis);
    if (type.quantization && (!part.quantization || *part.quantization != *type.quantization)) {
      type.quantization = nullptr;
    }
  }
  return {std::move(type)};
}

void Concat::evaluate(const Inputs& inputs, Outputs outputs) const {
  const AxisDecomposition output(outputs[0].shape(), axis);
  int64_t start = 0;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const ConstTensorRef x = inputs[i];
    const AxisDecomposition part(x.shape(), axis);
    for (int64_t o = 0; o < output.outer; ++o) {
      copy_element_range(x, part.at(o, 0, 0), outputs[0], output.at(o, start, 0), part.axis_size * part.inner);
    }
    start += part.axis_size;
  }
}

Attributes Concat::attributes() const { return {{"axis", axis}}; }

}  // namespace intarsia::ops
