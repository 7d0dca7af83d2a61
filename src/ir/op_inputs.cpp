#include "ir/op_inputs.h"

#include "base/error.h"

namespace intarsia {

const TensorType& Inputs::type(size_t index) const {
  INTARSIA_REQUIRE(has(index), "input {} is missing", index);
  return *operands_[index].type;
}

ConstTensorRef Inputs::operator[](size_t index) const {
  const TensorType& input_type = type(index);
  return {input_type, operands_[index].data};
}

std::optional<ConstTensorRef> Inputs::value(size_t index) const {
  const ConstTensorRef tensor = (*this)[index];
  if (tensor.data() || (tensor.type().is_static() && tensor.size() == 0)) return tensor;
  missing_.push_back(index);
  return std::nullopt;
}

std::optional<std::vector<int64_t>> Inputs::get_int64s(size_t index) const {
  INTARSIA_REQUIRE(is_integer(dtype(index)), "input {} must have an integer type, got {}", index,
                   to_string(type(index)));
  const auto tensor = value(index);
  if (!tensor) return std::nullopt;
  return tensor->to_int64s();
}

}  // namespace intarsia
