#include "ops/quantization/quantize.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "ir/shapes.h"

namespace intarsia::ops {
namespace {

void validate_quantization(const TensorType& type) {
  const Quantization& quantization = *type.quantization;
  const auto channels = std::ssize(quantization.scales);
  INTARSIA_REQUIRE(is_integer(type.dtype), "a quantized type must have an integer dtype, got {}", to_string(type));
  INTARSIA_REQUIRE(channels > 0 && channels == std::ssize(quantization.zero_points),
                   "quantization requires one zero point per scale, got {} zero points and {} scales",
                   quantization.zero_points.size(), channels);
  if (quantization.per_tensor() || !type.has_rank) return;
  INTARSIA_REQUIRE(quantization.axis >= 0 && quantization.axis < type.rank() &&
                       are_dims_compatible(type.shape[quantization.axis], channels),
                   "scale count {} does not match axis {} of {}", channels, quantization.axis, to_string(type));
}

template <typename Raw>
void dequantize_range(ConstTensorRef x, TensorRef y, int64_t first, int64_t count, float scale, int64_t zero_point) {
  for (int64_t i = first; i < first + count; ++i) {
    y.store(i, static_cast<float>(x.load<Raw>(i) - zero_point) * scale);
  }
}

}  // namespace

QuantizedType QuantizedType::per_tensor(DataType dtype, float scale, int32_t zero_point) {
  return {dtype, std::make_shared<Quantization>(Quantization{{scale}, {zero_point}})};
}

TensorType QuantizedType::apply_to(const TensorType& other) const {
  TensorType type{dtype, other.shape, quantization, other.has_rank};
  if (quantization) validate_quantization(type);
  return type;
}

int64_t QuantizedType::min_value() const { return is_signed_integer(dtype) ? -max_value() - 1 : 0; }

int64_t QuantizedType::max_value() const {
  const size_t bits = 8 * size_of(dtype) - (is_signed_integer(dtype) ? 1 : 0);
  return bits >= 63 ? INT64_MAX : (int64_t{1} << bits) - 1;
}

int64_t QuantizedType::quantize(float x, size_t channel) const {
  const double quantized =
      double{std::nearbyint(x / quantization->scales[channel])} + quantization->zero_points[channel];
  if (quantized >= static_cast<double>(max_value())) return max_value();
  return quantized > static_cast<double>(min_value()) ? static_cast<int64_t>(quantized) : min_value();
}

Attributes QuantizedType::attributes() const {
  Attributes attributes = SetQuantization{quantization}.attributes();
  attributes.insert(attributes.begin(), {"to", std::string(name_of(dtype))});
  return attributes;
}

bool QuantizedType::operator==(const QuantizedType& other) const {
  return dtype == other.dtype && SetQuantization{quantization} == SetQuantization{other.quantization};
}

void for_each_quantization_range(const TensorType& type, FunctionRef<void(int64_t, int64_t, size_t)> body) {
  const Quantization& quantization = *type.quantization;
  const int64_t size = type.element_count();
  const int64_t range_size =
      quantization.per_tensor() ? size : compute_dim_product(std::span(type.shape).subspan(quantization.axis + 1));
  size_t channel = 0;
  for (int64_t first = 0; first < size; first += range_size) {
    body(first, range_size, channel);
    if (++channel == quantization.scales.size()) channel = 0;
  }
}

Types Quantize::infer(const Inputs& inputs) const {
  INTARSIA_REQUIRE(is_floating(inputs.dtype(0)), "input must be floating-point, got {}", to_string(inputs.type(0)));
  INTARSIA_REQUIRE(to.quantization, "output type must have a scale and a zero point");
  return {to.apply_to(inputs.type(0))};
}

void Quantize::evaluate(const Inputs& inputs, Outputs outputs) const {
  const ConstTensorRef x = inputs[0];
  for_each_quantization_range(outputs[0].type(), [&](int64_t first, int64_t count, size_t channel) {
    for (int64_t i = first; i < first + count; ++i) {
      outputs[0].set_int64(i, to.quantize(static_cast<float>(x.get_double(i)), channel));
    }
  });
}

Types Dequantize::infer(const Inputs& inputs) const {
  const TensorType& x = inputs.type(0);
  INTARSIA_REQUIRE(x.quantization, "input must be quantized, got unquantized {}", to_string(x));
  validate_quantization(x);
  return {QuantizedType{DataType::float32}.apply_to(x)};
}

void Dequantize::evaluate(const Inputs& inputs, Outputs outputs) const {
  const ConstTensorRef x = inputs[0];
  const TensorRef y = outputs[0];
  const Quantization& quantization = *x.type().quantization;
  for_each_quantization_range(x.type(), [&](int64_t first, int64_t count, size_t channel) {
    const float scale = quantization.scales[channel];
    const int64_t zero_point = quantization.zero_points[channel];
    // Fast path: whole weight tensors are dequantized here at load time.
    if (x.dtype() == DataType::int8) return dequantize_range<int8_t>(x, y, first, count, scale, zero_point);
    if (x.dtype() == DataType::uint8) return dequantize_range<uint8_t>(x, y, first, count, scale, zero_point);
    for (int64_t i = first; i < first + count; ++i) {
      y.store(i, static_cast<float>(x.get_double(i) - static_cast<double>(zero_point)) * scale);
    }
  });
}

Types SetQuantization::infer(const Inputs& inputs) const {
  return {QuantizedType{inputs.dtype(0), quantization}.apply_to(inputs.type(0))};
}

Layout SetQuantization::view(const Inputs& /*inputs*/, const Layout& input, size_t /*output*/) const { return input; }

Attributes SetQuantization::attributes() const {
  if (!quantization) return {};
  const auto& [scales, zero_points, axis] = *quantization;
  Attributes attributes = {{"scales", std::vector<double>(scales.begin(), scales.end())},
                           {"zero_points", std::vector<int64_t>(zero_points.begin(), zero_points.end())}};
  if (!quantization->per_tensor()) attributes.push_back({"axis", axis});
  return attributes;
}

bool SetQuantization::operator==(const SetQuantization& other) const {
  return quantization == other.quantization ||
         (quantization && other.quantization && *quantization == *other.quantization);
}

Types Lookup::infer(const Inputs& inputs) const {
  const TensorType& x = inputs.type(0);
  const TensorType& table = inputs.type(1);
  INTARSIA_REQUIRE(is_integer(x.dtype) && size_of(x.dtype) <= 2,
                   "input must have an 8-bit or 16-bit integer dtype, got {}", to_string(x));
  INTARSIA_REQUIRE(table.shape == Shape{int64_t{1} << (8 * size_of(x.dtype))},
                   "table must have one entry per {} value, got {}", name_of(x.dtype), to_string(table));
  return {QuantizedType::from_type(table).apply_to(x)};
}

void Lookup::evaluate(const Inputs& inputs, Outputs outputs) const {
  const ConstTensorRef x = inputs[0];
  const ConstTensorRef table = inputs[1];
  const size_t width = size_of(table.dtype());
  const int64_t mask = table.size() - 1;
  for (int64_t i = 0, size = x.size(); i < size; ++i) {
    std::memcpy(outputs[0].data() + i * width, table.data() + (x.get_int64(i) & mask) * width, width);
  }
}

}  // namespace intarsia::ops
