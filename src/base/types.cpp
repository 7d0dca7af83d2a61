#include "intarsia/types.h"

#include <algorithm>
#include <array>
#include <ranges>
#include <utility>

#include "base/checked_math.h"
#include "base/error.h"
#include "base/string_join.h"

namespace intarsia {
namespace {

struct DataTypeInfo {
  std::string_view name;
  size_t size;
};

constexpr std::array<DataTypeInfo, 13> data_types = {{
    {"float32", 4},
    {"float64", 8},
    {"float16", 2},
    {"bfloat16", 2},
    {"int8", 1},
    {"int16", 2},
    {"int32", 4},
    {"int64", 8},
    {"uint8", 1},
    {"uint16", 2},
    {"uint32", 4},
    {"uint64", 8},
    {"bool", 1},
}};

}  // namespace

size_t size_of(DataType dtype) { return data_types[std::to_underlying(dtype)].size; }

std::string_view name_of(DataType dtype) { return data_types[std::to_underlying(dtype)].name; }

bool TensorType::is_static() const {
  return has_rank && std::ranges::all_of(shape, [](int64_t dim) { return dim >= 0; });
}

int64_t TensorType::element_count() const {
  INTARSIA_REQUIRE(is_static(), "{} does not have a static shape", to_string(*this));
  return checked_product(shape);
}

size_t TensorType::byte_size() const { return checked_mul(element_count(), size_of(dtype)); }

bool TensorType::operator==(const TensorType& other) const {
  const bool same_quantization = quantization == other.quantization ||
                                 (quantization && other.quantization && *quantization == *other.quantization);
  return dtype == other.dtype && has_rank == other.has_rank && shape == other.shape && same_quantization;
}

std::string to_string(std::span<const int64_t> shape) {
  const auto format_dim = [](int64_t dim) { return dim == free_dim ? "?" : std::to_string(dim); };
  return '[' + join_strings(shape | std::views::transform(format_dim), ",") + ']';
}

std::string to_string(const TensorType& type) {
  return std::string(name_of(type.dtype)) + (type.has_rank ? to_string(type.shape) : "[...]");
}

}  // namespace intarsia
