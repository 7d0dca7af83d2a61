#include "ops/support/epilogue.h"

#include "ir/shapes.h"

namespace intarsia::ops {

TensorType infer_epilogue_type(const Inputs& inputs, Shape accumulators) {
  if (inputs.has(2)) require_shape(inputs, 2, "the bias", {accumulators.back()});
  return {inputs.dtype(0), inputs.has(3) ? broadcast_shapes(accumulators, inputs.shape(3)) : std::move(accumulators)};
}

void write_epilogue(DoubleTensor accumulators, const Inputs& inputs, const std::optional<Unary>& activation,
                    TensorRef output) {
  if (accumulators.shape != output.shape()) accumulators = accumulators.broadcast_to(output.shape());
  for (const size_t input_index : {2, 3}) {
    if (!inputs.has(input_index)) continue;
    const DoubleTensor terms = DoubleTensor::from_tensor(inputs[input_index]).broadcast_to(accumulators.shape);
    for (size_t i = 0; i < accumulators.values.size(); ++i) accumulators.values[i] += terms.values[i];
  }
  if (activation) {
    for (double& value : accumulators.values) value = (*activation)(value);
  }
  output.set_doubles(accumulators.values);
}

void append_activation(const std::optional<Unary>& activation, Attributes& attributes) {
  if (!activation) return;
  attributes.push_back({"activation", std::string(activation->name())});
  for (Attribute& parameter : activation->attributes()) attributes.push_back(std::move(parameter));
}

}  // namespace intarsia::ops
