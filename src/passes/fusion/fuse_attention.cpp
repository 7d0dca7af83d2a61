#include "ops/attention/attention.h"

#include "ops/elementwise/where.h"
#include "ops/linalg/matmul.h"
#include "ops/nn/softmax.h"
#include "passes/fusion/patterns.h"

namespace intarsia::passes {
namespace {

/// Adding a value at or below this absorbs any score, so a Where that writes it is equivalent to an additive mask.
constexpr double mask_value_threshold = -1e20;
/// The maximum number of scale and mask operators between the MatMul and the Softmax.
constexpr int max_score_ops = 5;

/// scale * matmul + mask.
struct Scores {
  const Node* matmul = nullptr;
  double scale = 1;
  Value* mask = nullptr;
};

const ops::MatMul* match_attention_matmul(const Node* node) {
  const bool is_eligible = is_unfused_conv_or_matmul(node) && !node->input(2) && node->inputs[0]->type.rank() >= 2 &&
                           node->inputs[1]->type.rank() >= 2;
  return is_eligible && node->op.as<ops::MatMul>() && !node->op.as<ops::MatMul>()->transpose_a
             ? node->op.as<ops::MatMul>()
             : nullptr;
}

std::optional<Scores> match_scores(Rewriter& r, const Value* value, int depth = 0) {
  if (!value->get_single_user() || depth > max_score_ops) return std::nullopt;
  if (match_attention_matmul(value->producer)) return Scores{value->producer};
  if (const auto scaled = match_scaled(value)) {
    auto scores = scaled->scalar > 0 ? match_scores(r, scaled->x, depth + 1) : std::nullopt;
    if (!scores) return std::nullopt;
    scores->scale *= scaled->scalar;
    if (scores->mask) scores->mask = r.mul(scores->mask, r.scalar_like(value, scaled->scalar));
    return scores;
  }
  for (const int side : {0, 1}) {
    if (is_binary(value, BinaryKind::add)) {
      auto scores = match_scores(r, get_producer_input(value, side), depth + 1);
      if (!scores) continue;
      Value* term = get_producer_input(value, 1 - side);
      scores->mask = scores->mask ? r.add(scores->mask, term) : term;
      return scores;
    }
    if (match_producer<ops::Where>(value) &&
        get_splat_value(get_producer_input(value, 2 - side)).value_or(0) <= mask_value_threshold) {
      auto scores = match_scores(r, get_producer_input(value, 1 + side), depth + 1);
      if (!scores) continue;
      Values inputs = value->producer->inputs;
      inputs[1 + side] = scores->mask ? scores->mask : r.scalar_like(value, 0);
      scores->mask = r.emit(ops::Where{}, std::move(inputs));
      return scores;
    }
  }
  return std::nullopt;
}

/// Matches PyTorch's Where(IsNaN(p), 0, p), which zeroes fully masked rows, and returns p.
Value* match_nan_guard(const Value* value) {
  if (!match_single_use_producer<ops::Where>(value) || !is_unary(get_producer_input(value, 0), UnaryKind::is_nan))
    return nullptr;
  Value* guard_input = get_producer_input(value, 2);
  const Value* zero = get_producer_input(value, 1);
  const bool is_guard = get_producer_input(get_producer_input(value, 0)) == guard_input &&
                        get_producer_input(value, 0)->get_single_user() && get_splat_value(zero) == 0 &&
                        zero->type.element_count() == 1 && zero->type.rank() <= guard_input->type.rank();
  return is_guard && guard_input->users.size() == 2 && guard_input->output_use_count == 0 ? guard_input : nullptr;
}

/// Whether a constant mask excludes exactly the keys after each query.
bool is_causal_mask(const Value* mask, const Dims& scores) {
  if (!mask->constant || mask->type.rank() < 2 || mask->type.rank() > std::ssize(scores)) return false;
  const ConstTensorRef values = mask->constant->ref();
  const int64_t keys = values.shape().back();
  const int64_t queries = values.shape()[values.rank() - 2];
  if (values.size() == 0 || values.size() != queries * keys || !scores.back().is(keys) ||
      !scores[scores.size() - 2].is(queries))
    return false;
  for (int64_t i = 0; i < queries * keys; ++i) {
    if (!(i % keys <= i / keys ? values.get_double(i) == 0 : values.get_double(i) <= mask_value_threshold))
      return false;
  }
  return true;
}

/// Folds a scalar factor of the queries or keys into `scale`, and returns the unscaled value.
Value* extract_scale(Value* x, double& scale) {
  const auto scaled = match_scaled(x);
  if (!scaled || scaled->scalar < 0) return x;
  scale *= scaled->scalar;
  return scaled->x;
}

}  // namespace

Value* fuse_attention(Rewriter& r, const Node& node) {
  const ops::MatMul* value_matmul = match_attention_matmul(&node);
  if (!value_matmul || value_matmul->transpose_b) return nullptr;
  const Value* guard_input = match_nan_guard(node.inputs[0]);
  const Value* weights = guard_input ? guard_input : node.inputs[0];
  const auto* softmax =
      guard_input ? match_producer<ops::Softmax>(weights) : match_single_use_producer<ops::Softmax>(weights);
  if (!softmax || softmax->log || (softmax->axis != -1 && softmax->axis != weights->type.rank() - 1)) return nullptr;
  const auto scores = match_scores(r, get_producer_input(weights));
  // With constant keys or values this is a fully connected layer, whose weights should be prepacked.
  if (!scores || scores->matmul->inputs[1]->constant || node.inputs[1]->constant) return nullptr;

  ops::Attention attention{.scale = scores->scale, .zero_masked_rows = guard_input != nullptr};
  Value* queries = extract_scale(scores->matmul->inputs[0], attention.scale);
  Value* keys = extract_scale(scores->matmul->inputs[1], attention.scale);
  if (!scores->matmul->op.as<ops::MatMul>()->transpose_b) keys = r.move_axis(keys, -1, -2);
  attention.causal = scores->mask && is_causal_mask(scores->mask, r.dims(scores->matmul->outputs[0]));
  return r.emit(attention, {queries, keys, node.inputs[1], attention.causal ? nullptr : scores->mask});
}

}  // namespace intarsia::passes
