#include "passes/pattern_match.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/cancellation_poller.h"
#include "base/error.h"
#include "ir/shapes.h"
#include "ops/elementwise/cast.h"
#include "ops/elementwise/where.h"
#include "ops/linalg/matmul.h"
#include "ops/nn/conv.h"
#include "ops/nn/conv_transpose.h"
#include "ops/nn/pool.h"
#include "ops/quantization/quantized.h"
#include "ops/shape/reshape.h"

namespace intarsia::passes {

bool is_ranked(const Node& node) {
  const auto ranked = [](const Value* value) { return !value || value->type.has_rank; };
  return std::ranges::all_of(node.inputs, ranked) && std::ranges::all_of(node.outputs, ranked);
}

bool is_unary(const Value* value, UnaryKind kind) {
  const auto* unary = match_producer<ops::Unary>(value);
  return unary && unary->kind == kind;
}

bool is_binary(const Value* value, BinaryKind kind) {
  const auto* binary = match_producer<ops::Binary>(value);
  return binary && binary->kind == kind;
}

size_t count_elementwise_operands(const Node& node) {
  const Op& op = node.op;
  if (op.as<ops::Binary>() || op.as<ops::Where>()) return node.inputs.size();
  return op.as<ops::Unary>() || op.as<ops::Cast>() || op.as<ops::Quantize>() || op.as<ops::Dequantize>() ||
         op.as<ops::SetQuantization>() || op.as<ops::Lookup>();
}

bool is_unfused_conv_or_matmul(const Node* node) {
  if (!node) return false;
  const auto* conv = node->op.as<ops::Conv>();
  const auto* matmul = node->op.as<ops::MatMul>();
  const bool is_unfused =
      (conv && !conv->activation) || (matmul && !matmul->activation) || node->op.as<ops::ConvTranspose>();
  return is_unfused && !node->input(3) && is_floating(node->outputs[0]->type.dtype) && is_ranked(*node);
}

bool is_3d_window_op(const Node& node) {
  constexpr int64_t conv3d_rank = 5;  // [N, D, H, W, C]
  const bool is_window_op = node.op.as<ops::Conv>() || node.op.as<ops::ConvTranspose>() || node.op.as<ops::Pool>();
  return is_window_op && node.inputs[0]->type.rank() == conv3d_rank;
}

bool is_reshape(const Node* node) {
  if (!node) return false;
  const Op& op = node->op;
  return (op.as<ops::Reshape>() || op.as<ops::Flatten>() || op.as<ops::Squeeze>() || op.as<ops::Unsqueeze>()) &&
         is_ranked(*node);
}

Value* skip_reshapes(Value* value) {
  // Most reshape chains are already merged, so the search depth is limited.
  for (int hops = 0; hops < 4 && is_reshape(value->producer); ++hops) value = get_producer_input(value);
  return value;
}

bool is_absent_or_constant(const Value* value) { return !value || value->constant; }

std::optional<Integers> get_constant_integers(const Value* value) {
  if (!value || !value->constant) return std::nullopt;
  return value->constant->ref().to_int64s();
}

std::optional<double> get_splat_value(const Value* value) {
  if (!value->constant || value->type.element_count() == 0) return std::nullopt;
  const ConstTensorRef tensor = value->constant->ref();
  // All elements are equal if the data equals itself shifted by one element.
  const size_t width = size_of(tensor.dtype());
  if (std::memcmp(tensor.data(), tensor.data() + width, value->type.byte_size() - width) != 0) return std::nullopt;
  return tensor.get_double(0);
}

bool is_close(double a, double b) { return std::abs(a - b) <= 2e-5 * std::abs(b); }

std::optional<ScalarOpMatch> match_scalar_op(const Value* value, BinaryKind kind) {
  if (!is_binary(value, kind)) return std::nullopt;
  const bool is_commutative =
      kind == BinaryKind::add || kind == BinaryKind::mul || kind == BinaryKind::min || kind == BinaryKind::max;
  for (int side = 1; side >= (is_commutative ? 0 : 1); --side) {
    const Value* scalar = get_producer_input(value, side);
    Value* x = get_producer_input(value, 1 - side);
    if (scalar->constant && scalar->type.element_count() == 1 && scalar->type.rank() <= x->type.rank()) {
      return ScalarOpMatch{x, scalar->constant->ref().get_double(0)};
    }
  }
  return std::nullopt;
}

std::optional<ScalarOpMatch> match_scaled(const Value* value) {
  if (!is_floating(value->type.dtype)) return std::nullopt;
  if (is_unary(value, UnaryKind::neg)) return ScalarOpMatch{get_producer_input(value), -1};
  std::optional<ScalarOpMatch> scaled = match_scalar_op(value, BinaryKind::mul);
  if (const auto divided = match_scalar_op(value, BinaryKind::div)) scaled = {divided->x, 1 / divided->scalar};
  return scaled && std::isnormal(static_cast<float>(scaled->scalar)) ? scaled : std::nullopt;
}

Integers get_permutation(const Node& node) {
  Integers permutation = node.op.as<ops::Transpose>()->permutation;
  const int64_t rank = node.inputs[0]->type.rank();
  if (permutation.empty()) {
    permutation.resize(rank);
    std::iota(permutation.rbegin(), permutation.rend(), 0);
  }
  for (int64_t& axis : permutation) axis = normalize_axis(axis, rank);
  return permutation;
}

Integers invert_permutation(const Integers& permutation) {
  Integers inverse(permutation.size());
  for (int64_t axis = 0; axis < std::ssize(permutation); ++axis) inverse[permutation[axis]] = axis;
  return inverse;
}

bool preserves_element_order(const Dims& source, const Integers& permutation) {
  Integers non_unit_axes = permutation;
  std::erase_if(non_unit_axes, [&](int64_t axis) { return source[axis].is(1); });
  return std::ranges::is_sorted(non_unit_axes);
}

std::optional<Integers> get_axes_operand(const Node& node, size_t input, const Shape& implied) {
  const int64_t rank = node.inputs[0]->type.rank();
  std::optional<Integers> axes = get_constant_integers(node.input(input));
  if (const int64_t count = compute_dim_product(implied); !node.input(input) && count != free_dim && count <= rank) {
    axes.emplace(count);
    std::iota(axes->begin(), axes->end(), 0);
  }
  if (!axes) return std::nullopt;
  for (int64_t& axis : *axes) axis = normalize_axis(axis, rank);
  return axes;
}

std::optional<std::vector<TensorPtr>> try_compute(const Op& op, std::span<const Operand> operands) {
  // Loading cannot be canceled, so expensive work is deferred to the run, which can.
  constexpr int64_t max_operations = int64_t{1} << 26;
  const auto check_operation_limit = [](int64_t operations) {
    INTARSIA_REQUIRE(operations <= max_operations, "constant folding exceeded the operation limit");
  };
  const CancellationPoller poller(check_operation_limit);
  try {
    return op.compute(Inputs(operands));
  } catch (const Error& error) {
    if (error.code() != ErrorCode::invalid_argument) throw;
    return std::nullopt;
  }
}

}  // namespace intarsia::passes
