#include "ops/support/subbyte_unpack.h"

#include "base/checked_math.h"
#include "base/error.h"
#include "ops/elementwise/cast.h"

namespace intarsia::ops {

TensorPtr unpack_subbyte_integers(TensorType type, std::span<const std::byte> bytes, int bits, int64_t rows) {
  const int64_t row_bits = checked_mul(type.element_count() / rows, bits);
  const int64_t row_bytes = ceil_div(row_bits, 8);
  INTARSIA_REQUIRE(std::ssize(bytes) == rows * row_bytes, "{} packed as {}-bit fields requires {} bytes, got {}",
                   to_string(type), bits, rows * row_bytes, bytes.size());
  const int sign = is_signed_integer(type.dtype) ? 1 << (bits - 1) : 0;
  const auto tensor = Tensor::allocate(std::move(type));
  std::byte* to = tensor->mutable_ref().data();
  for (int64_t row = 0; row < rows; ++row) {
    const std::byte* from = bytes.data() + row * row_bytes;
    for (int64_t bit = 0; bit < row_bits; bit += bits) {
      const int field = std::to_integer<int>(from[bit / 8] >> bit % 8) & ((1 << bits) - 1);
      *to++ = static_cast<std::byte>((field ^ sign) - sign);
    }
  }
  return tensor;
}

TensorPtr canonicalize_booleans(TensorPtr raw) {
  if (raw->type().dtype != DataType::boolean) return raw;
  const Operand operands[] = {{&raw->type(), raw->ref().data()}};
  return Op(Cast{DataType::boolean}).compute(Inputs(operands))[0];
}

}  // namespace intarsia::ops
