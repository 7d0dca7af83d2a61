#include "import/onnx/element_type.h"

#include <algorithm>
#include <optional>

#include "base/error.h"

namespace intarsia::onnx {
namespace {

struct ElementTypeInfo {
  std::optional<DataType> dtype;
  std::string_view name = {};  ///< Set only if it differs from the name of `dtype`.
  int packed_bits = 0;
};

// Indexed by TensorProto.DataType.
constexpr ElementTypeInfo element_types[] = {
    {{}, "undefined"},
    {DataType::float32},
    {DataType::uint8},
    {DataType::int8},
    {DataType::uint16},
    {DataType::int16},
    {DataType::int32},
    {DataType::int64},
    {{}, "string"},
    {DataType::boolean},
    {DataType::float16},
    {DataType::float64},
    {DataType::uint32},
    {DataType::uint64},
    {{}, "complex64"},
    {{}, "complex128"},
    {DataType::bfloat16},
    {{}, "float8e4m3fn"},
    {{}, "float8e4m3fnuz"},
    {{}, "float8e5m2"},
    {{}, "float8e5m2fnuz"},
    {DataType::uint8, "uint4", 4},
    {DataType::int8, "int4", 4},
    {{}, "float4e2m1"},
    {{}, "float8e8m0"},
    {DataType::uint8, "uint2", 2},
    {DataType::int8, "int2", 2},
};

}  // namespace

ElementType to_element_type(int64_t code) {
  INTARSIA_REQUIRE(code > 0, "the element type is missing (elem_type={})", code);
  if (code >= std::ssize(element_types)) fail(ErrorCode::unsupported, "unknown element type {}", code);
  const ElementTypeInfo& info = element_types[code];
  if (!info.dtype) fail(ErrorCode::unsupported, "{} tensors are not supported", info.name);
  return {*info.dtype, info.packed_bits};
}

DataType to_data_type(int64_t code) {
  const ElementType type = to_element_type(code);
  if (type.packed_bits != 0) fail(ErrorCode::unsupported, "{} is supported only for weights", element_types[code].name);
  return type.dtype;
}

int64_t to_onnx_element_type(DataType dtype) {
  return std::ranges::find(element_types, dtype, &ElementTypeInfo::dtype) - element_types;
}

}  // namespace intarsia::onnx
