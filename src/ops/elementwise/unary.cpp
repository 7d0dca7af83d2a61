#include "ops/elementwise/unary.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <utility>

#include "base/error.h"
#include "ops/support/element_iteration.h"

namespace intarsia::ops {
namespace {

enum class UnaryDomain { floats, numbers, integers, booleans };

struct UnaryInfo {
  std::string_view name;
  UnaryDomain domain = UnaryDomain::floats;
  int parameter_count = 0;
};

// In the order of UnaryKind.
constexpr UnaryInfo unary_kinds[] = {
    {"Abs", UnaryDomain::numbers},
    {"Neg", UnaryDomain::numbers},
    {"Sign", UnaryDomain::numbers},
    {"Floor", UnaryDomain::numbers},
    {"Ceil", UnaryDomain::numbers},
    {"Round", UnaryDomain::numbers},
    {"Reciprocal"},
    {"Sqrt"},
    {"Rsqrt"},
    {"Exp"},
    {"Log"},
    {"Erf", UnaryDomain::numbers},
    {"Sin"},
    {"Cos"},
    {"Tan"},
    {"Asin"},
    {"Acos"},
    {"Atan"},
    {"Sinh"},
    {"Cosh"},
    {"Tanh"},
    {"Asinh"},
    {"Acosh"},
    {"Atanh"},
    {"Clip", UnaryDomain::numbers, 2},
    {"LeakyRelu", UnaryDomain::floats, 1},
    {"ThresholdedRelu", UnaryDomain::floats, 1},
    {"Elu", UnaryDomain::floats, 2},
    {"Celu", UnaryDomain::floats, 1},
    {"Shrink", UnaryDomain::numbers, 2},
    {"Sigmoid"},
    {"HardSigmoid", UnaryDomain::floats, 2},
    {"HardSwish", UnaryDomain::floats, 2},
    {"Silu", UnaryDomain::floats, 1},
    {"Gelu"},
    {"GeluTanh"},
    {"Softplus"},
    {"Softsign"},
    {"Mish"},
    {"Not", UnaryDomain::booleans},
    {"BitwiseNot", UnaryDomain::integers},
    {"IsNaN"},
    {"IsInf", UnaryDomain::floats, 2},
};
static_assert(std::size(unary_kinds) == static_cast<size_t>(UnaryKind::is_inf) + 1);

const UnaryInfo& get_unary_info(UnaryKind kind) { return unary_kinds[std::to_underlying(kind)]; }

bool is_in_domain(UnaryDomain domain, DataType dtype) {
  switch (domain) {
    case UnaryDomain::floats: return is_floating(dtype);
    case UnaryDomain::numbers: return dtype != DataType::boolean;
    case UnaryDomain::integers: return is_integer(dtype);
    case UnaryDomain::booleans: return dtype == DataType::boolean;
  }
  return false;
}

double compute_sigmoid(double x) { return 1 / (1 + std::exp(-x)); }

double compute_softplus(double x) { return std::max(x, 0.0) + std::log1p(std::exp(-std::abs(x))); }

template <typename T>
T clip_value(T x, T low, T high) {
  return std::min(std::max(x, low), high);
}

WideInteger to_integer_bound(double bound) {
  return static_cast<WideInteger>(std::fmin(std::fmax(bound, -0x1p64), 0x1p64));
}

/// Computes the functions that must be exact on integers, since a double has only 53 significand bits.
std::optional<WideInteger> compute_unary_integer(const Unary& op, WideInteger x) {
  switch (op.kind) {
    case UnaryKind::abs: return x < 0 ? -x : x;
    case UnaryKind::neg: return -x;
    case UnaryKind::floor:
    case UnaryKind::ceil:
    case UnaryKind::round: return x;
    case UnaryKind::clip: return clip_value(x, to_integer_bound(op.alpha), to_integer_bound(op.beta));
    case UnaryKind::bitwise_not: return ~x;
    default: return std::nullopt;
  }
}

}  // namespace

double Unary::operator()(double x) const {
  switch (kind) {
    case UnaryKind::abs: return std::abs(x);
    case UnaryKind::neg: return -x;
    case UnaryKind::sign: return x > 0 ? 1 : x < 0 ? -1 : x;
    case UnaryKind::floor: return std::floor(x);
    case UnaryKind::ceil: return std::ceil(x);
    case UnaryKind::round: return std::nearbyint(x);
    case UnaryKind::reciprocal: return 1 / x;
    case UnaryKind::sqrt: return std::sqrt(x);
    case UnaryKind::rsqrt: return 1 / std::sqrt(x);
    case UnaryKind::exp: return std::exp(x);
    case UnaryKind::log: return std::log(x);
    case UnaryKind::erf: return std::erf(x);
    case UnaryKind::sin: return std::sin(x);
    case UnaryKind::cos: return std::cos(x);
    case UnaryKind::tan: return std::tan(x);
    case UnaryKind::asin: return std::asin(x);
    case UnaryKind::acos: return std::acos(x);
    case UnaryKind::atan: return std::atan(x);
    case UnaryKind::sinh: return std::sinh(x);
    case UnaryKind::cosh: return std::cosh(x);
    case UnaryKind::tanh: return std::tanh(x);
    case UnaryKind::asinh: return std::asinh(x);
    case UnaryKind::acosh: return std::acosh(x);
    case UnaryKind::atanh: return std::atanh(x);
    case UnaryKind::clip: return clip_value(x, alpha, beta);
    case UnaryKind::leaky_relu: return x < 0 ? alpha * x : x;
    case UnaryKind::thresholded_relu: return x > alpha ? x : 0;
    case UnaryKind::elu: return beta * (x > 0 ? x : alpha * std::expm1(x));
    case UnaryKind::celu: return x > 0 ? x : alpha * std::expm1(x / alpha);
    case UnaryKind::shrink: return x < -alpha ? x + beta : x > alpha ? x - beta : 0;
    case UnaryKind::sigmoid: return compute_sigmoid(x);
    case UnaryKind::hard_sigmoid: return clip_value(alpha * x + beta, 0.0, 1.0);
    case UnaryKind::hard_swish: return x * clip_value(alpha * x + beta, 0.0, 1.0);
    case UnaryKind::silu: return x * compute_sigmoid(alpha * x);
    case UnaryKind::gelu: return 0.5 * x * std::erfc(-x / std::numbers::sqrt2);
    case UnaryKind::gelu_tanh: return x * compute_sigmoid(std::sqrt(8 / std::numbers::pi) * (x + 0.044715 * x * x * x));
    case UnaryKind::softplus: return compute_softplus(x);
    case UnaryKind::softsign: return x / (1 + std::abs(x));
    case UnaryKind::mish: return x * std::tanh(compute_softplus(x));
    case UnaryKind::logical_not: return x == 0;
    case UnaryKind::bitwise_not: return -1 - x;
    case UnaryKind::is_nan: return std::isnan(x);
    case UnaryKind::is_inf: return std::isinf(x) && (x < 0 ? alpha : beta) != 0;
  }
  return x;
}

std::string_view Unary::name() const { return *this == relu() ? "Relu" : get_unary_info(kind).name; }

Types Unary::infer_unranked(const Inputs& inputs) const { return infer(inputs); }

Types Unary::infer(const Inputs& inputs) const {
  const TensorType& x = inputs.type(0);
  INTARSIA_REQUIRE(is_in_domain(get_unary_info(kind).domain, x.dtype), "unsupported input type {}", to_string(x));
  const bool is_predicate = kind == UnaryKind::is_nan || kind == UnaryKind::is_inf;
  return {{is_predicate ? DataType::boolean : x.dtype, x.shape, nullptr, x.has_rank}};
}

void Unary::evaluate(const Inputs& inputs, Outputs outputs) const {
  const ConstTensorRef x = inputs[0];
  for (int64_t i = 0, count = x.size(); i < count; ++i) {
    if (const auto exact =
            is_integer(x.dtype()) ? compute_unary_integer(*this, load_wide_integer(x, i)) : std::nullopt) {
      outputs[0].set_int64(i, static_cast<int64_t>(*exact));
    } else {
      outputs[0].set_double(i, (*this)(x.get_double(i)));
    }
  }
}

Attributes Unary::attributes() const {
  Attributes all = {{"alpha", alpha}, {"beta", beta}};
  all.resize(*this == relu() ? 0 : get_unary_info(kind).parameter_count);
  return all;
}

}  // namespace intarsia::ops
