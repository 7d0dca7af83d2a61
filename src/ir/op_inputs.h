#pragma once

#include <optional>

#include "ir/tensor.h"

namespace intarsia {

/// One input of an operator. Its type and value may be only partly known.
struct Operand {
  const TensorType* type = nullptr;  ///< Null when an optional input is omitted.
  const std::byte* data = nullptr;   ///< Null while the value is not known.
};

/// An operator's inputs. In `evaluate` everything is known. In `infer`, dimensions may be free and values unknown.
class Inputs {
 public:
  explicit Inputs(std::span<const Operand> operands) : operands_(operands) {}

  std::span<const Operand> operands() const { return operands_; }
  size_t size() const { return operands_.size(); }
  bool has(size_t index) const { return index < size() && operands_[index].type != nullptr; }

  /// Throws if the input is omitted, as do all the accessors below.
  const TensorType& type(size_t index) const;
  DataType dtype(size_t index) const { return type(index).dtype; }
  const Shape& shape(size_t index) const { return type(index).shape; }
  int64_t rank(size_t index) const { return type(index).rank(); }

  /// The value, for `evaluate`.
  ConstTensorRef operator[](size_t index) const;

  /// The value if it is known, for `infer`. Request only values that determine an output's shape: the runtime ends a
  /// stage to compute a missing value, and compiles the next stage again for each distinct value.
  std::optional<ConstTensorRef> value(size_t index) const;
  std::optional<std::vector<int64_t>> get_int64s(size_t index) const;
  /// The indices of the inputs whose values were requested but unknown.
  const std::vector<size_t>& missing_values() const { return missing_; }

 private:
  std::span<const Operand> operands_;
  mutable std::vector<size_t> missing_;
};

using Outputs = std::span<const TensorRef>;
using Types = std::vector<TensorType>;

}  // namespace intarsia
