#include "io/tensor_convert.h"

#include <bit>
#include <cmath>
#include <format>
#include <limits>

namespace intarsia::cli {
namespace {

struct Bfloat16 {
  uint16_t bits;

  explicit Bfloat16(double value) {
    const auto float_bits = std::bit_cast<uint32_t>(static_cast<float>(value));
    bits = std::isnan(value) ? 0x7fc0 : (float_bits + 0x7fff + (float_bits >> 16 & 1)) >> 16;
  }
  explicit operator double() const { return std::bit_cast<float>(uint32_t{bits} << 16); }
};

/// Calls `action` with `bytes` cast to a pointer to the element type of `dtype`.
template <typename Action>
void dispatch_element_type(DataType dtype, void* bytes, const Action& action) {
  switch (dtype) {
    case DataType::float32: return action(static_cast<float*>(bytes));
    case DataType::float64: return action(static_cast<double*>(bytes));
    case DataType::float16: return action(static_cast<_Float16*>(bytes));
    case DataType::bfloat16: return action(static_cast<Bfloat16*>(bytes));
    case DataType::int8: return action(static_cast<int8_t*>(bytes));
    case DataType::int16: return action(static_cast<int16_t*>(bytes));
    case DataType::int32: return action(static_cast<int32_t*>(bytes));
    case DataType::int64: return action(static_cast<int64_t*>(bytes));
    case DataType::boolean:
    case DataType::uint8: return action(static_cast<uint8_t*>(bytes));
    case DataType::uint16: return action(static_cast<uint16_t*>(bytes));
    case DataType::uint32: return action(static_cast<uint32_t*>(bytes));
    case DataType::uint64: return action(static_cast<uint64_t*>(bytes));
  }
}

template <typename T>
T narrow_double(double value) {
  if constexpr (std::is_integral_v<T>) {
    using Limits = std::numeric_limits<T>;
    if (value >= static_cast<double>(Limits::max())) return Limits::max();
    if (value <= static_cast<double>(Limits::min())) return Limits::min();
    return std::isnan(value) ? 0 : static_cast<T>(std::rint(value));
  } else {
    return static_cast<T>(value);
  }
}

/// Replaces each value by `convert(value, scale, zero_point)`, if the type is quantized.
template <typename Convert>
void apply_quantization(const TensorType& type, std::span<double> values, const Convert& convert) {
  const Quantization* quantization = type.quantization.get();
  if (!quantization) return;
  size_t channel_size = values.size();
  for (int64_t axis = 0; channel_size > 0 && !quantization->per_tensor() && axis <= quantization->axis; ++axis) {
    channel_size /= type.shape[axis];
  }
  for (size_t start = 0; start < values.size(); start += channel_size) {
    const size_t channel = start / channel_size % quantization->scales.size();
    const double scale = quantization->scales[channel];
    const double zero_point = quantization->zero_points[channel];
    for (double& value : values.subspan(start, channel_size)) value = convert(value, scale, zero_point);
  }
}

}  // namespace

std::vector<double> to_doubles(const ConstTensorHandle& tensor) {
  std::vector<double> values(tensor.type().element_count());
  dispatch_element_type(tensor.dtype(), const_cast<std::byte*>(tensor.bytes().data()), [&](const auto* elements) {
    for (size_t i = 0; i < values.size(); ++i) values[i] = static_cast<double>(elements[i]);
  });
  apply_quantization(tensor.type(), values, [](double q, double scale, double zero) { return scale * (q - zero); });
  return values;
}

TensorHandle from_doubles(std::vector<double> values, const TensorType& type) {
  apply_quantization(type, values, [](double x, double scale, double zero) { return std::rint(x / scale) + zero; });
  if (type.dtype == DataType::boolean) {
    for (double& value : values) value = value != 0;
  }
  TensorHandle tensor = TensorHandle::owning(type);
  dispatch_element_type(type.dtype, tensor.bytes().data(), [&]<typename T>(T* elements) {
    for (const double value : values) *elements++ = narrow_double<T>(value);
  });
  return tensor;
}

TensorHandle to_float32(const ConstTensorHandle& tensor) {
  return from_doubles(to_doubles(tensor), {DataType::float32, tensor.shape()});
}

std::string format_json_elements(const ConstTensorHandle& tensor) {
  std::string text;
  dispatch_element_type(tensor.dtype(), const_cast<std::byte*>(tensor.bytes().data()),
                        [&]<typename T>(const T* elements) {
                          for (const T element : std::span(elements, tensor.type().element_count())) {
                            if (!text.empty()) text += ',';
                            if constexpr (std::is_integral_v<T>) {
                              text += std::to_string(element);
                            } else {
                              using PrintedType = std::conditional_t<std::is_same_v<T, double>, double, float>;
                              const auto value = static_cast<PrintedType>(static_cast<double>(element));
                              text += std::isfinite(value) ? std::format("{}", value) : "null";
                            }
                          }
                        });
  return text;
}

}  // namespace intarsia::cli
