#include "backends/cpu/elementwise_dispatch.h"

#include <algorithm>
#include <cmath>

#include "backends/cpu/quantized_type.h"
#include "ops/elementwise/binary.h"
#include "ops/elementwise/cast.h"
#include "ops/elementwise/where.h"
#include "ops/quantization/quantize.h"

namespace intarsia::cpu {
namespace {

constexpr int division_cycles = 4;
constexpr int exponential_cycles = 8;
constexpr int libm_cycles = 300;

std::optional<double> get_constant_scalar(const Inputs& inputs, size_t index) {
  if (!inputs.has(index) || !inputs.operands()[index].data || inputs[index].size() != 1) return std::nullopt;
  return inputs[index].get_double(0);
}

ElementwiseKernel select_integer_clip(const ops::Unary& clip, DataType dtype, kernels::ElementwiseFn fn) {
  const ops::QuantizedType range{dtype};
  const auto saturate_bound = [&](double value) {
    if (value <= static_cast<double>(range.min_value())) return range.min_value();
    return value >= static_cast<double>(range.max_value()) ? range.max_value() : static_cast<int64_t>(value);
  };
  const bool has_integer_bounds = std::trunc(clip.alpha) == clip.alpha && std::trunc(clip.beta) == clip.beta;
  if (!fn || !has_integer_bounds) return {};
  return {fn, {.low = saturate_bound(clip.alpha), .high = saturate_bound(clip.beta)}};
}

ElementwiseKernel select_unary(const ops::Unary& unary, DataType dtype, const kernels::Kernels& kernels) {
  using enum ops::UnaryKind;
  const kernels::TypedElementwiseKernels& typed = kernels.typed_elementwise.get_kernels(dtype);
  if (dtype == DataType::float32 && unary.kind != is_nan) return select_f32_unary_kernel(unary, kernels);
  switch (unary.kind) {
    case abs: return {typed.abs};
    case neg: return {typed.neg};
    case clip: return select_integer_clip(unary, dtype, typed.clip);
    case logical_not: return {typed.logical_not};
    case is_nan: return {typed.is_nan};
    default: return {};
  }
}

ElementwiseKernel select_power(const Inputs& inputs, const kernels::Kernels& kernels) {
  if (inputs.dtype(0) != DataType::float32) return {};
  const std::optional<double> exponent = get_constant_scalar(inputs, 1);
  if (exponent == 2) return {kernels.f32_elementwise.square};
  if (exponent == 3) return {kernels.f32_elementwise.cube};
  if (exponent == 0.5) return {.fn = kernels.f32_elementwise.pow_half, .cycles = division_cycles};
  if (exponent == -1) return {.fn = kernels.f32_elementwise.reciprocal, .cycles = division_cycles};
  if (exponent && std::abs(*exponent) < 2 && *exponent != std::trunc(*exponent)) {
    return {.fn = kernels.f32_elementwise.fractional_power,
            .parameters = {.alpha = static_cast<float>(*exponent)},
            .cycles = 2 * exponential_cycles};
  }
  if (inputs.dtype(1) != DataType::float32) return {};
  return {.fn = kernels.typed_elementwise.get_kernels(DataType::float32).pow,
          .operand_count = 2,
          .supports_scalars = true,
          .cycles = libm_cycles};
}

ElementwiseKernel select_binary(ops::BinaryKind kind, const Inputs& inputs, const kernels::Kernels& kernels) {
  using enum ops::BinaryKind;
  if (kind == pow) return select_power(inputs, kernels);
  if (inputs.dtype(0) != inputs.dtype(1)) return {};
  const bool is_float = inputs.dtype(0) == DataType::float32;
  const kernels::F32ElementwiseKernels& f32 = kernels.f32_elementwise;
  const kernels::TypedElementwiseKernels& typed = kernels.typed_elementwise.get_kernels(inputs.dtype(0));
  const auto make_kernel_entry = [&](kernels::ElementwiseFn fn, int cycles = 1) {
    return ElementwiseKernel{.fn = fn,
                             .operand_count = 2,
                             .swaps_operands = kind == greater || kind == greater_equal,
                             .supports_scalars = true,
                             .cycles = cycles};
  };
  // Only a positive constant divisor is supported: any other may be zero, which the reference kernel reports.
  const auto make_division_kernel = [&](kernels::ElementwiseFn fn) {
    return make_kernel_entry(get_constant_scalar(inputs, 1) > 0 ? fn : nullptr, 100);
  };
  switch (kind) {
    case add: return make_kernel_entry(is_float ? f32.add : typed.add);
    case sub: return make_kernel_entry(is_float ? f32.sub : typed.sub);
    case mul: return make_kernel_entry(is_float ? f32.mul : typed.mul);
    case div: return is_float ? make_kernel_entry(f32.div, division_cycles) : make_division_kernel(typed.div);
    case mod: return make_division_kernel(typed.mod);
    case min: return make_kernel_entry(is_float ? f32.min : typed.min);
    case max: return make_kernel_entry(is_float ? f32.max : typed.max);
    case prelu: return make_kernel_entry(is_float ? f32.prelu : nullptr);
    case atan2: return make_kernel_entry(typed.atan2, libm_cycles);
    case equal: return make_kernel_entry(typed.equal);
    case less:
    case greater: return make_kernel_entry(typed.less);
    case less_equal:
    case greater_equal: return make_kernel_entry(typed.less_equal);
    case logical_and: return make_kernel_entry(typed.logical_and);
    case logical_or: return make_kernel_entry(typed.logical_or);
    case logical_xor: return make_kernel_entry(typed.logical_xor);
    default: return {};
  }
}

ElementwiseKernel make_quantization_kernel(kernels::ElementwiseFn fn, const ops::QuantizedType& quantized_type,
                                           int cycles) {
  const Quantization* quantization = quantized_type.quantization.get();
  if (!fn || !is_supported_quantized_type(quantized_type) || !quantization->per_tensor()) return {};
  return {.fn = fn,
          .parameters = {.alpha = quantization->scales[0],
                         .low = quantized_type.min_value(),
                         .high = quantized_type.max_value(),
                         .zero_point = quantization->zero_points[0]},
          .cycles = cycles};
}

}  // namespace

kernels::ClampRange get_clamp_range(const ops::Unary& clip) {
  const kernels::ClampRange unbounded;
  return {std::fmax(static_cast<float>(clip.alpha), unbounded.low),
          std::fmin(static_cast<float>(clip.beta), unbounded.high)};
}

ElementwiseKernel select_f32_unary_kernel(const ops::Unary& unary, const kernels::Kernels& kernels) {
  using enum ops::UnaryKind;
  const kernels::F32ElementwiseKernels& functions = kernels.f32_elementwise;
  const auto make_kernel_entry = [&](kernels::ElementwiseFn fn, int cycles = 1) {
    return ElementwiseKernel{
        .fn = fn, .parameters = {static_cast<float>(unary.alpha), static_cast<float>(unary.beta)}, .cycles = cycles};
  };
  switch (unary.kind) {
    case abs: return make_kernel_entry(functions.abs);
    case neg: return make_kernel_entry(functions.neg);
    case sign: return make_kernel_entry(functions.sign);
    case floor: return make_kernel_entry(functions.floor);
    case ceil: return make_kernel_entry(functions.ceil);
    case round: return make_kernel_entry(functions.round);
    case reciprocal: return make_kernel_entry(functions.reciprocal, division_cycles);
    case sqrt: return make_kernel_entry(functions.sqrt, division_cycles);
    case rsqrt: return make_kernel_entry(functions.rsqrt, 2 * division_cycles);
    case exp: return make_kernel_entry(functions.exp, exponential_cycles);
    case log: return make_kernel_entry(functions.log, exponential_cycles);
    case erf: return make_kernel_entry(functions.erf, exponential_cycles);
    case sin: return make_kernel_entry(functions.sin, exponential_cycles);
    case cos: return make_kernel_entry(functions.cos, exponential_cycles);
    case tanh: return make_kernel_entry(functions.tanh, exponential_cycles);
    case clip: return {functions.clip, {get_clamp_range(unary).low, get_clamp_range(unary).high}};
    case leaky_relu: return make_kernel_entry(functions.leaky_relu);
    case thresholded_relu: return make_kernel_entry(functions.thresholded_relu);
    case elu: return make_kernel_entry(functions.elu, exponential_cycles);
    case celu: return make_kernel_entry(unary.alpha > 0 ? functions.celu : nullptr, exponential_cycles);
    case sigmoid: return make_kernel_entry(functions.sigmoid, exponential_cycles);
    case hard_sigmoid: return make_kernel_entry(functions.hard_sigmoid);
    case hard_swish: return make_kernel_entry(functions.hard_swish);
    case silu: return make_kernel_entry(functions.silu, exponential_cycles);
    case gelu: return make_kernel_entry(functions.gelu, exponential_cycles);
    case gelu_tanh: return make_kernel_entry(functions.gelu_tanh, exponential_cycles);
    case softplus: return make_kernel_entry(functions.softplus, 2 * exponential_cycles);
    case softsign: return make_kernel_entry(functions.softsign, division_cycles);
    case mish: return make_kernel_entry(functions.mish, exponential_cycles);
    default: return {};
  }
}

ElementwiseKernel select_quantized_add(const ElementwiseKernel& a, const ElementwiseKernel& b,
                                       const ElementwiseKernel* clip, const ElementwiseKernel& quantize, DataType dtype,
                                       const kernels::Kernels& kernels) {
  const kernels::QuantizationKernels& functions = kernels.quantization;
  if (a.fn != functions.select_dequantize(dtype) || b.fn != a.fn || quantize.fn != functions.select_quantize(dtype))
    return {};
  ElementwiseKernel sum{.fn = functions.select_add(dtype),
                        .parameters = quantize.parameters,
                        .operand_count = 2,
                        .cycles = division_cycles + 1};
  kernels::ElementwiseParams& parameters = sum.parameters;
  for (const int i : {0, 1}) {
    parameters.operand_scales[i] = (i == 0 ? a : b).parameters.alpha;
    parameters.operand_zero_points[i] = (i == 0 ? a : b).parameters.zero_point;
  }
  if (!clip) return sum;
  // Quantization is monotonic, so a clip before it is equivalent to a clamp of the quantized values.
  if (!(parameters.alpha > 0 && clip->parameters.alpha <= clip->parameters.beta)) return {};
  const auto quantized_type = ops::QuantizedType::per_tensor(dtype, parameters.alpha, parameters.zero_point);
  parameters.low = quantized_type.quantize(clip->parameters.alpha);
  parameters.high = quantized_type.quantize(clip->parameters.beta);
  return sum;
}

ElementwiseKernel select_elementwise_kernel(const Op& op, const Inputs& inputs, const kernels::Kernels& kernels) {
  if (const auto* binary = op.as<ops::Binary>()) return select_binary(binary->kind, inputs, kernels);
  if (const auto* unary = op.as<ops::Unary>()) return select_unary(*unary, inputs.dtype(0), kernels);
  if (op.as<ops::Where>())
    return {.fn = kernels.typed_elementwise.get_kernels(inputs.dtype(1)).where,
            .operand_count = 3,
            .supports_scalars = true,
            .cycles = 2};
  if (const auto* cast = op.as<ops::Cast>()) {
    const auto select_cast = kernels.typed_elementwise.get_kernels(inputs.dtype(0)).select_cast;
    return {.fn = select_cast ? select_cast(cast->to) : nullptr, .cycles = 4};
  }
  const kernels::QuantizationKernels& functions = kernels.quantization;
  if (const auto* quantize = op.as<ops::Quantize>(); quantize && inputs.dtype(0) == DataType::float32) {
    return make_quantization_kernel(functions.select_quantize(quantize->to.dtype), quantize->to, division_cycles);
  }
  if (op.as<ops::Dequantize>()) {
    return make_quantization_kernel(functions.select_dequantize(inputs.dtype(0)),
                                    ops::QuantizedType::from_type(inputs.type(0)), 2);
  }
  if (op.as<ops::Lookup>()) {
    return {.fn = functions.select_lookup(size_of(inputs.dtype(0)), size_of(inputs.dtype(1))),
            .has_table = true,
            .cycles = 6};
  }
  return {};
}

}  // namespace intarsia::cpu
