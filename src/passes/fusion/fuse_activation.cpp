#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

#include "passes/fusion/patterns.h"

// Each of these activations is a polynomial in x and a gate, where the gate is a unary function of another polynomial
// in x. Comparing coefficients matches it regardless of the order of factors and terms.
namespace intarsia::passes {
namespace {

constexpr size_t terms_in_x = 4;
/// No known decomposition is nested deeper.
constexpr int max_expression_depth = 8;

/// Entry i + terms_in_x * j is the coefficient of x^i * gate^j, for i <= 3 and j <= 1.
using Polynomial = std::array<double, 2 * terms_in_x>;
constexpr size_t gate_term = terms_in_x;

bool all_close(const Polynomial& a, const Polynomial& b) { return std::ranges::equal(a, b, is_close); }

std::optional<Polynomial> multiply_polynomials(const Polynomial& a, const Polynomial& b) {
  Polynomial result{};
  for (size_t i = 0; i < a.size(); ++i) {
    for (size_t j = 0; j < b.size(); ++j) {
      if (a[i] == 0 || b[j] == 0) continue;
      if (i % terms_in_x + j % terms_in_x >= terms_in_x || i + j >= result.size()) return std::nullopt;
      result[i + j] += a[i] * b[j];
    }
  }
  return result;
}

bool is_arithmetic(const Value* value) {
  return is_binary(value, BinaryKind::add) || is_binary(value, BinaryKind::sub) || is_binary(value, BinaryKind::mul) ||
         match_scaled(value);
}

/// Expands `root` as a polynomial in `x` and `gate`, through single-use values only.
struct GatedExpression {
  const Value* root;
  const Value* x;
  const Value* gate;

  std::optional<Polynomial> expand(const Value* value, int depth = 0) const {
    if (value == x) return Polynomial{0, 1};
    if (value == gate) return Polynomial{0, 0, 0, 0, 1};
    if (value->constant) {
      if (value->type.element_count() != 1 || value->type.rank() > x->type.rank()) return std::nullopt;
      return Polynomial{value->constant->ref().get_double(0)};
    }
    if (depth == max_expression_depth || (value != root && !value->get_single_user()) || !is_arithmetic(value)) {
      return std::nullopt;
    }
    const auto scaled = match_scaled(value);
    auto a = expand(scaled ? scaled->x : get_producer_input(value, 0), depth + 1);
    const auto b = !a ? a : scaled ? Polynomial{scaled->scalar} : expand(get_producer_input(value, 1), depth + 1);
    if (!b) return std::nullopt;
    if (scaled || is_binary(value, BinaryKind::mul)) return multiply_polynomials(*a, *b);
    for (size_t i = 0; i < a->size(); ++i) (*a)[i] += is_binary(value, BinaryKind::sub) ? -(*b)[i] : (*b)[i];
    return a;
  }
};

const Value* find_gate(const Value* value, bool is_root, int depth) {
  if (!is_root && !value->get_single_user()) return nullptr;
  for (const UnaryKind kind :
       {UnaryKind::erf, UnaryKind::tanh, UnaryKind::sigmoid, UnaryKind::clip, UnaryKind::hard_sigmoid}) {
    if (is_unary(value, kind)) return value;
  }
  if (depth == max_expression_depth / 2 || !is_arithmetic(value)) return nullptr;
  for (const Value* input : value->producer->inputs) {
    if (const Value* gate = find_gate(input, false, depth + 1)) return gate;
  }
  return nullptr;
}

/// Returns the activation that equals polynomial `outer` in x and gate(`inner`), if there is one.
std::optional<ops::Unary> match_activation(Polynomial outer, const ops::Unary& gate, const Polynomial& inner) {
  const Polynomial gated{0, 0, 0, 0, 0, 1};
  const Polynomial half_gated{0, 0.5, 0, 0, 0, 0.5};
  const double offset = inner[0];
  const double slope = inner[1];
  const bool is_linear = all_close(inner, {offset, slope}) && slope != 0;
  switch (gate.kind) {
    case UnaryKind::erf:
      // Some exporters emit 1 - erf(-x / sqrt(2)).
      if (slope < 0) outer[gate_term + 1] *= -1;
      if (!all_close(outer, half_gated) || !all_close(inner, {0, std::copysign(1 / std::numbers::sqrt2, slope)})) break;
      return ops::Unary{UnaryKind::gelu};
    case UnaryKind::tanh: {
      const double scale = std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
      if (!all_close(outer, half_gated) || !all_close(inner, {0, scale, 0, 0.044715 * scale})) break;
      return ops::Unary{UnaryKind::gelu_tanh};
    }
    case UnaryKind::sigmoid:
      if (!is_linear || offset != 0 || !all_close(outer, gated)) break;
      return ops::Unary{UnaryKind::silu, slope};
    case UnaryKind::hard_sigmoid:
      if (!is_linear || !all_close(outer, gated)) break;
      return ops::Unary{UnaryKind::hard_swish, gate.alpha * slope, gate.alpha * offset + gate.beta};
    default: {
      const double width = gate.beta;
      if (!is_linear || gate.alpha != 0 || !std::isnormal(width) || width < 0) break;
      for (double& coefficient : outer) coefficient *= width;
      if (all_close(outer, gated)) return ops::Unary{UnaryKind::hard_swish, slope / width, offset / width};
      const bool is_unit_clip = width == 1 && slope == 1 && offset == 0;
      if (is_unit_clip || !all_close(outer, {0, 0, 0, 0, 1})) break;
      return ops::Unary{UnaryKind::hard_sigmoid, slope / width, offset / width};
    }
  }
  return std::nullopt;
}

Value* fuse_mish(Rewriter& r, const Value* root, const Value* gate) {
  if (!is_unary(gate, UnaryKind::tanh) || !is_unary(get_producer_input(gate), UnaryKind::softplus)) return nullptr;
  Value* x = get_producer_input(get_producer_input(gate));
  const auto outer = GatedExpression{root, x, gate}.expand(root);
  return outer && all_close(*outer, {0, 0, 0, 0, 0, 1}) ? r.unary(UnaryKind::mish, x) : nullptr;
}

}  // namespace

Value* fuse_activation(Rewriter& r, const Node& node) {
  const Value* root = node.outputs[0];
  const Value* gate = is_floating(root->type.dtype) ? find_gate(root, true, 0) : nullptr;
  if (!gate) return nullptr;
  // x is an ancestor of the gate's argument. Try the farthest first, since it fuses the most nodes.
  Values candidates = {get_producer_input(gate)};
  while (candidates.size() < max_expression_depth && candidates.back()->get_single_user() &&
         is_arithmetic(candidates.back())) {
    const Values& inputs = candidates.back()->producer->inputs;
    candidates.push_back(inputs[0]->constant ? inputs.back() : inputs[0]);
  }
  for (auto x = candidates.rbegin(); x != candidates.rend(); ++x) {
    const GatedExpression expression{root, *x, gate};
    const auto outer = expression.expand(root);
    const auto inner = outer ? expression.expand(get_producer_input(gate)) : std::nullopt;
    if (!inner) continue;
    if (const auto activation = match_activation(*outer, *match_producer<ops::Unary>(gate), *inner)) {
      return r.emit(*activation, {*x});
    }
  }
  return fuse_mish(r, root, gate);
}

}  // namespace intarsia::passes
