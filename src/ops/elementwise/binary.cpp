#include "ops/elementwise/binary.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "ops/support/element_iteration.h"
#include "ops/support/operand_checks.h"

namespace intarsia::ops {
namespace {

// In the order of BinaryKind.
constexpr std::string_view binary_names[] = {
    "Add",        "Sub",  "Mul",         "Div",       "FloorDiv",       "Mod",
    "FMod",       "Pow",  "Min",         "Max",       "PRelu",          "Atan2",
    "Equal",      "Less", "LessOrEqual", "Greater",   "GreaterOrEqual", "And",
    "Or",         "Xor",  "BitwiseAnd",  "BitwiseOr", "BitwiseXor",     "ShiftLeft",
    "ShiftRight",
};
static_assert(std::size(binary_names) == static_cast<size_t>(BinaryKind::shift_right) + 1);

bool is_comparison(BinaryKind kind) { return kind >= BinaryKind::equal && kind <= BinaryKind::greater_equal; }

bool is_supported_binary_dtype(BinaryKind kind, DataType dtype) {
  if (kind >= BinaryKind::bitwise_and) return is_integer(dtype);
  if (kind >= BinaryKind::logical_and) return dtype == DataType::boolean;
  if (kind == BinaryKind::atan2) return is_floating(dtype);
  return dtype != DataType::boolean || is_comparison(kind) || kind == BinaryKind::min || kind == BinaryKind::max;
}

DataType infer_binary_dtype(BinaryKind kind, const Inputs& inputs) {
  if (kind != BinaryKind::pow) require_same_dtype(inputs, 0, 1);
  INTARSIA_REQUIRE(is_supported_binary_dtype(kind, inputs.dtype(0)) && is_supported_binary_dtype(kind, inputs.dtype(1)),
                   "unsupported input types {} and {}", to_string(inputs.type(0)), to_string(inputs.type(1)));
  return is_comparison(kind) ? DataType::boolean : inputs.dtype(0);
}

template <typename T>
bool evaluate_comparison(BinaryKind kind, T a, T b) {
  switch (kind) {
    case BinaryKind::equal: return a == b;
    case BinaryKind::less: return a < b;
    case BinaryKind::less_equal: return a <= b;
    case BinaryKind::greater: return a > b;
    default: return a >= b;
  }
}

template <typename T>
T adjust_to_divisor_sign(T remainder, T divisor) {
  return remainder != 0 && (remainder < 0) != (divisor < 0) ? remainder + divisor : remainder;
}

double compute_binary_double(BinaryKind kind, double a, double b, DataType dtype) {
  switch (kind) {
    case BinaryKind::add: return a + b;
    case BinaryKind::sub: return a - b;
    case BinaryKind::mul: return a * b;
    case BinaryKind::div: return a / b;
    // The quotient is rounded first, to match Div followed by Floor: 1 / 0.1f is 10.
    case BinaryKind::floor_div: return std::floor(dtype == DataType::float64 ? a / b : static_cast<float>(a / b));
    case BinaryKind::mod: return adjust_to_divisor_sign(std::fmod(a, b), b);
    case BinaryKind::fmod: return std::fmod(a, b);
    case BinaryKind::pow: return std::pow(a, b);
    case BinaryKind::min: return std::isnan(b) ? b : std::min(a, b);
    case BinaryKind::max: return std::isnan(b) ? b : std::max(a, b);
    case BinaryKind::prelu: return a < 0 ? a * b : a;
    case BinaryKind::atan2: return std::atan2(a, b);
    default: return evaluate_comparison(kind, a, b);
  }
}

WideInteger require_nonzero_divisor(WideInteger divisor) {
  INTARSIA_REQUIRE(divisor != 0, "integer division by zero");
  return divisor;
}

WideInteger compute_integer_power(WideInteger base, WideInteger exponent) {
  if (exponent < 0) {
    base = 1 / require_nonzero_divisor(base);
    exponent = -exponent;
  }
  WideInteger power = 1;
  for (; exponent > 0; exponent >>= 1, base = multiply_wrapping(base, base)) {
    if (exponent & 1) power = multiply_wrapping(power, base);
  }
  return power;
}

WideInteger compute_binary_integer(BinaryKind kind, WideInteger a, WideInteger b) {
  const auto shift = [b] { return b < 0 || b > 64 ? 64 : static_cast<int>(b); };
  switch (kind) {
    case BinaryKind::add: return a + b;
    case BinaryKind::sub: return a - b;
    case BinaryKind::mul: return multiply_wrapping(a, b);
    case BinaryKind::div: return a / require_nonzero_divisor(b);
    case BinaryKind::floor_div: return (a - adjust_to_divisor_sign(a % require_nonzero_divisor(b), b)) / b;
    case BinaryKind::mod: return adjust_to_divisor_sign(a % require_nonzero_divisor(b), b);
    case BinaryKind::fmod: return a % require_nonzero_divisor(b);
    case BinaryKind::pow: return compute_integer_power(a, b);
    case BinaryKind::min: return std::min(a, b);
    case BinaryKind::max: return std::max(a, b);
    case BinaryKind::prelu: return a < 0 ? multiply_wrapping(a, b) : a;
    case BinaryKind::logical_and:
    case BinaryKind::bitwise_and: return a & b;
    case BinaryKind::logical_or:
    case BinaryKind::bitwise_or: return a | b;
    case BinaryKind::logical_xor:
    case BinaryKind::bitwise_xor: return a ^ b;
    case BinaryKind::shift_left: return a << shift();
    case BinaryKind::shift_right: return a >> shift();
    default: return evaluate_comparison(kind, a, b);
  }
}

}  // namespace

void Binary::apply(ConstTensorRef a, int64_t i, ConstTensorRef b, int64_t j, TensorRef result, int64_t k) const {
  if (is_floating(a.dtype()) || is_floating(b.dtype())) {
    result.set_double(k, compute_binary_double(kind, a.get_double(i), b.get_double(j), a.dtype()));
  } else {
    result.set_int64(
        k, static_cast<int64_t>(compute_binary_integer(kind, load_wide_integer(a, i), load_wide_integer(b, j))));
  }
}

std::string_view Binary::name() const { return binary_names[std::to_underlying(kind)]; }

Types Binary::infer(const Inputs& inputs) const {
  return {{infer_binary_dtype(kind, inputs), broadcast_shapes(inputs.shape(0), inputs.shape(1))}};
}

Types Binary::infer_unranked(const Inputs& inputs) const {
  return {TensorType::unranked(infer_binary_dtype(kind, inputs))};
}

void Binary::evaluate(const Inputs& inputs, Outputs outputs) const {
  const ConstTensorRef a = inputs[0];
  const ConstTensorRef b = inputs[1];
  const TensorRef result = outputs[0];
  for_each_offset<2>({make_broadcast_layout(a, result.shape()), make_broadcast_layout(b, result.shape())},
                     [&](int64_t n, const auto& offsets) { apply(a, offsets[0], b, offsets[1], result, n); });
}

}  // namespace intarsia::ops
