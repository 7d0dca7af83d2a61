#include "import/tflite/tensors.h"

#include <algorithm>
#include <cmath>

#include "import/tflite/sparse.h"
#include "ops/quantization/quantize.h"
#include "ops/support/operand_checks.h"
#include "ops/support/subbyte_unpack.h"

namespace intarsia::tflite {
namespace {

using schema::ElementType;

DataType to_data_type(ElementType type) {
  switch (type) {
    case ElementType::FLOAT32:
    case ElementType::COMPLEX64: return DataType::float32;
    case ElementType::FLOAT64:
    case ElementType::COMPLEX128: return DataType::float64;
    case ElementType::FLOAT16: return DataType::float16;
    case ElementType::BFLOAT16: return DataType::bfloat16;
    case ElementType::INT2:
    case ElementType::INT4:
    case ElementType::INT8: return DataType::int8;
    case ElementType::INT16: return DataType::int16;
    case ElementType::INT32: return DataType::int32;
    case ElementType::INT64: return DataType::int64;
    case ElementType::UINT4:
    case ElementType::UINT8: return DataType::uint8;
    case ElementType::UINT16: return DataType::uint16;
    case ElementType::UINT32: return DataType::uint32;
    case ElementType::UINT64: return DataType::uint64;
    case ElementType::BOOL: return DataType::boolean;
    default:
      fail(ErrorCode::unsupported, "tensor type {} ({}) is not supported", schema::EnumNameElementType(type),
           static_cast<int>(type));
  }
}

/// Returns the bit width of a sub-byte type, otherwise 0.
int get_packed_bits(ElementType type) {
  return type == ElementType::INT2 ? 2 : type == ElementType::INT4 || type == ElementType::UINT4 ? 4 : 0;
}

std::shared_ptr<const Quantization> parse_quantization(const schema::Quantization& params, const TensorType& type) {
  if (params.scheme() != 0) fail(ErrorCode::unsupported, "blockwise and custom quantization are not supported");
  Quantization result{to_vector<float>(params.scales())};
  if (result.scales.empty() || result.scales == std::vector{0.0F}) return nullptr;
  for (const float scale : result.scales)
    INTARSIA_REQUIRE(std::isfinite(scale) && scale >= 0, "quantization scale must be finite and non-negative, got {}",
                     scale);
  const ops::QuantizedType range{size_of(type.dtype) < 4 ? type.dtype : DataType::int32};
  for (const int64_t zero_point : to_vector(params.zero_points())) {
    INTARSIA_REQUIRE(zero_point >= range.min_value() && zero_point <= range.max_value(),
                     "zero point {} is out of range [{}, {}]", zero_point, range.min_value(), range.max_value());
    result.zero_points.push_back(zero_point);
  }
  // A single or absent zero point applies to all channels.
  if (result.zero_points.size() <= 1) {
    result.zero_points.assign(result.scales.size(), result.zero_points.empty() ? 0 : int32_t{result.zero_points[0]});
  }
  // Some converters copy the filter's quantized_dimension to the bias.
  if (!result.per_tensor() && type.rank() > 1) result.axis = params.axis();
  return std::make_shared<Quantization>(std::move(result));
}

/// Returns the type of `tensor` with the given `shape`.
TensorType make_tensor_type(const schema::Tensor& tensor, Shape shape) {
  INTARSIA_REQUIRE(
      shape.size() < ops::max_tensor_rank && std::ranges::all_of(shape, [](int64_t n) { return n >= free_dim; }),
      "tensor shape has a negative dimension or its rank {} is not below {}", shape.size(), ops::max_tensor_rank);
  if (is_complex(tensor)) shape.push_back(2);
  TensorType unquantized{to_data_type(tensor.type()), std::move(shape)};
  if (!tensor.quantization() || !is_integer(unquantized.dtype)) return unquantized;
  return ops::QuantizedType{unquantized.dtype, parse_quantization(*tensor.quantization(), unquantized)}.apply_to(
      unquantized);
}

}  // namespace

TensorType get_declared_type(const schema::Tensor& tensor) {
  return make_tensor_type(
      tensor, to_vector(get_size(tensor.shape_signature()) > 0 ? tensor.shape_signature() : tensor.shape()));
}

TensorPtr load_constant(const ModelFile& file, const schema::Tensor& tensor, LimitTracker& limit_tracker) {
  const std::span<const std::byte> bytes = file.get_buffer(tensor);
  const Shape shape = to_vector(tensor.shape());
  if (bytes.empty() && !tensor.sparsity() && !std::ranges::contains(shape, 0)) return nullptr;
  const TensorType type = make_tensor_type(tensor, shape);
  const int bits = get_packed_bits(tensor.type());
  if (tensor.sparsity()) {
    if (bits != 0) fail(ErrorCode::unsupported, "sparse {}-bit tensors are not supported", bits);
    limit_tracker.add_generated(type);
    return ops::canonicalize_booleans(densify(type, *tensor.sparsity(), bytes));
  }
  return bits != 0 ? ops::unpack_subbyte_integers(type, bytes, bits)
                   : ops::canonicalize_booleans(file.borrow(type, bytes));
}

TensorPtr make_initial_value(const ModelFile& file, const schema::Tensor& tensor, LimitTracker& limit_tracker) {
  if (const TensorPtr constant = load_constant(file, tensor, limit_tracker)) return constant->to_owned();
  const TensorType type = make_tensor_type(tensor, to_vector(tensor.shape()));
  limit_tracker.add_generated(type);
  auto zeros = Tensor::allocate(type);
  const int64_t zero = type.quantization ? type.quantization->zero_points[0] : 0;
  for (int64_t i = 0, count = type.element_count(); i < count; ++i) zeros->mutable_ref().set_int64(i, zero);
  return zeros;
}

}  // namespace intarsia::tflite
