#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "intarsia/export.h"

namespace intarsia {

enum class DataType : uint8_t {
  float32,
  float64,
  float16,
  bfloat16,
  int8,
  int16,
  int32,
  int64,
  uint8,
  uint16,
  uint32,
  uint64,
  boolean,
};

INTARSIA_API size_t size_of(DataType dtype);
/// NumPy's name for the type: "float32", "bool".
INTARSIA_API std::string_view name_of(DataType dtype);

constexpr bool is_floating(DataType dtype) { return dtype <= DataType::bfloat16; }
constexpr bool is_signed_integer(DataType dtype) { return dtype >= DataType::int8 && dtype <= DataType::int64; }
constexpr bool is_unsigned_integer(DataType dtype) { return dtype >= DataType::uint8 && dtype <= DataType::uint64; }
constexpr bool is_integer(DataType dtype) { return is_signed_integer(dtype) || is_unsigned_integer(dtype); }

/// The DataType that stores a C++ arithmetic type.
template <typename T>
  requires(std::is_arithmetic_v<T> && sizeof(T) <= 8)
constexpr DataType data_type_of() {
  if constexpr (std::is_same_v<std::remove_cv_t<T>, bool>) {
    return DataType::boolean;
  } else if constexpr (std::is_floating_point_v<T>) {
    return sizeof(T) == 4 ? DataType::float32 : DataType::float64;
  } else {
    const DataType narrowest = std::is_signed_v<T> ? DataType::int8 : DataType::uint8;
    return static_cast<DataType>(static_cast<int>(narrowest) + __builtin_ctz(sizeof(T)));
  }
}

/// Dimensions, outermost first. In a model's declared types a dimension may be `free_dim`.
using Shape = std::vector<int64_t>;
/// A dynamic dimension, which is unknown until the inputs are known.
inline constexpr int64_t free_dim = -1;

/// Affine quantization parameters: real = scale * (quantized - zero_point).
struct Quantization {
  std::vector<float> scales;         ///< One for the tensor, or one for each index along `axis`.
  std::vector<int32_t> zero_points;  ///< As many as `scales`.
  int64_t axis = 0;                  ///< Zero when there is one scale.

  bool per_tensor() const { return scales.size() == 1; }
  bool operator==(const Quantization&) const = default;
};

struct INTARSIA_API TensorType {
  DataType dtype = DataType::float32;
  Shape shape;
  std::shared_ptr<const Quantization> quantization;  ///< Null if not quantized.
  bool has_rank = true;                              ///< False if the rank is unknown.

  static TensorType unranked(DataType dtype) { return {dtype, {}, nullptr, false}; }

  int64_t rank() const { return static_cast<int64_t>(shape.size()); }
  /// Whether the rank and every dimension are known.
  bool is_static() const;
  /// Both throw unless the type is static and the size fits in int64_t.
  int64_t element_count() const;
  size_t byte_size() const;
  /// The same dtype and quantization with another shape.
  TensorType with_shape(Shape other) const { return {dtype, std::move(other), quantization}; }

  bool operator==(const TensorType& other) const;
};

/// "[1,?,224]"
INTARSIA_API std::string to_string(std::span<const int64_t> shape);
/// "float32[1,?,224]"
INTARSIA_API std::string to_string(const TensorType& type);

}  // namespace intarsia
