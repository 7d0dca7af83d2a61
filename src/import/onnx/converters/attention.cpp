#include "ops/attention/attention.h"

#include <algorithm>
#include <cmath>

#include "import/onnx/converter_registry.h"
#include "import/onnx/graph_scope.h"
#include "ops/attention/linear_attention.h"
#include "ops/elementwise/where.h"
#include "ops/linalg/matmul.h"
#include "ops/nn/softmax.h"
#include "ops/shape/pad.h"
#include "ops/shape/reshape.h"

namespace intarsia::onnx {
namespace {

/// Reshapes [batch, time, heads * size] to [batch, time, heads, size].
Value* unpack_heads(NodeContext& node, Value* x, int64_t heads) {
  INTARSIA_REQUIRE(require_known_rank(x) == 3 && heads >= 1, "cannot split {} into {} heads", to_string(x->type),
                   heads);
  const int64_t hidden_size = x->type.shape[2];
  return node.reshape(x, {0, 0, heads, hidden_size == free_dim ? -1 : hidden_size / heads});
}

Value* pack_heads(NodeContext& node, Value* x) {
  INTARSIA_REQUIRE(require_known_rank(x) == 4, "cannot merge the heads of {}: expected rank 4", to_string(x->type));
  return node.reshape(x, {0, 0, compute_dim_product(std::span(x->type.shape).subspan(2))});
}

Value* swap_heads_and_time(NodeContext& node, Value* x) { return node.transpose(x, {0, 2, 1, 3}); }

/// Returns input `input` (query, key or value) as [batch, heads, time, size]. `heads` names the head count attribute.
Value* split_heads(NodeContext& node, size_t input, std::string_view heads) {
  Value* x = node.input(input);
  node.ignore_attribute(heads);
  return require_known_rank(x) == 4 ? x : swap_heads_and_time(node, unpack_heads(node, x, node.get_int(heads)));
}

/// Grouped-query attention. The query heads of a group get their own axis, along which keys and values broadcast.
class HeadGroups {
 public:
  HeadGroups(NodeContext& node, Value* q, Value* k)
      : node_(node),
        kv_head_count_(node.dim_size(k, 1)),
        is_grouped_(q->type.shape[1] != k->type.shape[1] || q->type.shape[1] == free_dim) {}

  /// Inserts the group axis into a key or value tensor.
  Value* broadcast_kv(Value* x) const { return is_grouped_ ? node_.unsqueeze(x, {2}) : x; }

  /// Splits the head axis of a rank-4 tensor whose head count is that of the query, or 1.
  Value* split(Value* x) const {
    if (!is_grouped_) return x;
    Value* heads = node_.dim_size(x, 1);
    Value* groups = node_.binary(BinaryKind::min, heads, kv_head_count_);
    return regroup(node_.unsqueeze(x, {2}), groups, node_.div(heads, groups));
  }

  Value* merge(Value* x) const {
    if (!is_grouped_) return x;
    Value* heads = node_.mul(kv_head_count_, node_.dim_size(x, 2));
    return node_.squeeze(regroup(x, heads, node_.indices({1})), {2});
  }

  /// x @ y or x @ transpose(y), where x has the query heads and y the key heads.
  Value* multiply(Value* x, Value* y, bool transpose) const {
    return merge(node_.emit(ops::MatMul{.transpose_b = transpose}, {split(x), broadcast_kv(y)}));
  }

 private:
  Value* regroup(Value* x, Value* groups, Value* group_size) const {
    return node_.emit(ops::Reshape{},
                      {x, node_.concat({node_.indices({0}), groups, group_size, node_.indices({0, 0})})});
  }

  NodeContext& node_;
  Value* kv_head_count_;
  bool is_grouped_;
};

/// Returns the score scale. If it depends on a dynamic head size, multiplies `q` by it and returns 1.
double compute_attention_scale(NodeContext& node, Value*& q) {
  if (node.has_attribute("scale")) return node.get_float("scale");
  if (q->type.shape[3] != free_dim) return 1 / std::sqrt(q->type.shape[3]);
  q = node.mul(q, node.unary(UnaryKind::rsqrt, node.cast(node.dim_size(q, 3), q->type.dtype)));
  return 1;
}

/// Returns the rank-4 additive bias for the mask, causal masking and padding, or null.
Value* make_attention_bias(NodeContext& node, Value* q, Value* k, bool causal) {
  const DataType dtype = q->type.dtype;
  Value* bias = node.optional_input(3);
  const auto apply_mask = [&](Value* keep, Value* unmasked_bias) {
    bias = node.emit(ops::Where{},
                     {keep, unmasked_bias ? unmasked_bias : node.scalar(dtype, 0), node.scalar(dtype, -INFINITY)});
  };
  Value* key_count = node.dim_size(k, 2);
  if (bias) {
    INTARSIA_REQUIRE(require_known_rank(bias) >= 1 && require_known_rank(bias) <= 4,
                     "attn_mask must have rank 1 to 4, got {}", to_string(bias->type));
    if (bias->type.dtype == DataType::boolean) apply_mask(bias, nullptr);
    bias = node.cast(bias, dtype);
    const int64_t mask_length = bias->type.shape.back();
    if (node.opset() >= 24 && (mask_length == free_dim || mask_length != k->type.shape[2])) {
      Value* pads = node.concat({node.indices({0}), node.sub(key_count, node.dim_size(bias, -1))});
      bias = node.emit(ops::Pad{}, {bias, pads, node.scalar(dtype, -INFINITY), node.indices({-1})});
    }
  }
  if (causal) {
    Value* query_positions = node.unsqueeze(node.iota(node.dim_size(q, 2)), {1});
    if (Value* past = node.optional_input(4)) query_positions = node.add(query_positions, node.dim_size(past, 2));
    apply_mask(node.binary(BinaryKind::less_equal, node.iota(key_count), query_positions), bias);
  }
  if (Value* lengths = node.optional_input(6)) {
    Value* limits = node.reshape(lengths, {-1, 1, 1, 1});
    apply_mask(node.binary(BinaryKind::less, node.iota(key_count), limits), bias);
  }
  while (bias && require_known_rank(bias) < 4) bias = node.unsqueeze(bias, {0});
  return bias;
}

/// The scores after each stage, in the order of qk_matmul_output_mode: scaled, capped, masked and normalized.
Values emit_score_stages(NodeContext& node, Value* scores, double softcap, Value* bias) {
  Values stages{scores};
  if (softcap > 0) {
    Value* limit = node.scalar_like(scores, softcap);
    scores = node.mul(node.unary(UnaryKind::tanh, node.div(scores, limit)), limit);
  }
  stages.push_back(scores);
  if (bias) scores = node.add(scores, bias);
  stages.push_back(scores);
  Value* row_max = node.reduce(ReduceKind::max, scores, {3}, true);
  stages.push_back(node.emit(ops::Where{}, {node.unary(UnaryKind::is_inf, row_max, 1, 0), node.scalar_like(scores, 0),
                                            node.emit(ops::Softmax{}, {scores})}));
  return stages;
}

Values convert_attention(NodeContext& node) {
  node.ignore_attribute("softmax_precision");
  Value* q = split_heads(node, 0, "q_num_heads");
  Value* k = split_heads(node, 1, "kv_num_heads");
  Value* v = split_heads(node, 2, "kv_num_heads");
  const bool has_past = node.optional_input(4) || node.optional_input(5);
  if (has_past) {
    k = node.concat({node.input(4), k}, 2);
    v = node.concat({node.input(5), v}, 2);
  }
  INTARSIA_REQUIRE(require_known_rank(k) == 4, "past_key must have rank 4, got {}", to_string(k->type));
  Values outputs{nullptr, k, v, nullptr};
  v = node.cast(v, q->type.dtype);
  const HeadGroups groups(node, q, k);
  const double scale = compute_attention_scale(node, q);
  const double softcap = node.get_float("softcap", 0);
  const int64_t stage = node.get_int("qk_matmul_output_mode", 0);
  INTARSIA_REQUIRE(stage >= 0 && stage <= 3, "qk_matmul_output_mode must be from 0 to 3, got {}", stage);
  const bool causal = node.get_bool("is_causal");

  if (softcap > 0 || node.has_output(3)) {
    Value* qk = groups.multiply(q, k, true);
    Value* scores = node.mul(qk, node.scalar_like(q, scale));
    const Values stages = emit_score_stages(node, scores, softcap, make_attention_bias(node, q, k, causal));
    outputs[0] = groups.multiply(stages[3], v, false);
    outputs[3] = stages[stage];
  } else {
    Value* bias = make_attention_bias(node, q, k, causal && has_past);
    const ops::Attention attention{scale, causal && !has_past, bias != nullptr};
    outputs[0] = groups.merge(node.emit(attention, {groups.split(q), groups.broadcast_kv(k), groups.broadcast_kv(v),
                                                    bias ? groups.split(bias) : nullptr}));
  }
  if (require_known_rank(node.input(0)) == 3) outputs[0] = pack_heads(node, swap_heads_and_time(node, outputs[0]));
  return outputs;
}

/// Attention with optional subgraphs that modify the scores (score_mod) and the probabilities (prob_mod).
Values convert_flex_attention(NodeContext& node) {
  const DataType dtype = node.input(0)->type.dtype;
  const DataType precision =
      node.get_dtype("softmax_precision", dtype == DataType::float64 ? dtype : DataType::float32);
  const auto get_operand = [&](size_t index) {
    INTARSIA_REQUIRE(require_known_rank(node.input(index)) == 4, "input {} must have rank 4, got {}", index,
                     to_string(node.input(index)->type));
    return node.cast(node.input(index), precision);
  };
  const auto apply_modifier = [&](std::string_view name, Value* x) {
    if (std::ranges::none_of(node.call().graphs, [&](const auto& graph) { return graph.first == name; })) return x;
    GraphScope& scope = *node.call().scope;
    const Values results = scope.instantiate(node.get_subgraph(name), node.graph(), {x},
                                             scope.get_captured_values(node.get_subgraph(name)));
    INTARSIA_REQUIRE(results.size() == 1 && require_known_rank(results[0]) == 4,
                     "subgraph {} must return one tensor of rank 4", name);
    return results[0];
  };
  Value* q = get_operand(0);
  Value* k = get_operand(1);
  const HeadGroups groups(node, q, k);
  const double scale = compute_attention_scale(node, q);
  Value* qk = groups.multiply(q, k, true);
  Value* scores = apply_modifier("score_mod", node.mul(qk, node.scalar_like(q, scale)));
  Value* probabilities = apply_modifier("prob_mod", node.emit(ops::Softmax{}, {scores}));
  return {node.cast(groups.multiply(probabilities, get_operand(2), false), dtype)};
}

Values convert_linear_attention(NodeContext& node) {
  node.ignore_attribute("chunk_size");
  const auto [gated, delta] = node.get_enum<std::pair<bool, bool>>(
      "update_rule",
      {{"gated_delta", {true, true}}, {"linear", {false, false}}, {"gated", {true, false}}, {"delta", {false, true}}});
  INTARSIA_REQUIRE(
      gated == (node.optional_input(4) != nullptr) && delta == (node.optional_input(5) != nullptr),
      "input decay must be present if and only if update_rule is gated, and beta if and only if it is a delta rule");
  const int64_t heads = node.get_int("kv_num_heads");
  const DataType dtype = node.input(0)->type.dtype;
  const Values outputs = node.emit_all(
      ops::LinearAttention{node.get_float("scale", 0)},
      {unpack_heads(node, node.input(0), node.get_int("q_num_heads")), unpack_heads(node, node.input(1), heads),
       unpack_heads(node, node.input(2), heads), node.optional_input(3),
       gated ? unpack_heads(node, node.cast(node.input(4), dtype), heads) : nullptr, node.optional_input(5)});
  return {pack_heads(node, outputs[0]), outputs[1]};
}

/// Rotates each pair of a head's leading elements, as a complex number, by the angle for its position.
Values convert_rotary_embedding(NodeContext& node) {
  const bool packed = require_known_rank(node.input(0)) != 4;
  node.ignore_attribute("num_heads");
  Value* x = packed ? unpack_heads(node, node.input(0), node.get_int("num_heads")) : node.input(0);
  const auto get_cache = [&](size_t input) {
    Value* rows = node.optional_input(3) ? node.gather(node.input(input), node.input(3)) : node.input(input);
    return node.unsqueeze(rows, {packed ? 2 : 1});
  };
  Value* cos = get_cache(1);
  Value* sin = get_cache(2);
  const int64_t rotary_dim = node.get_int("rotary_embedding_dim", 0);
  INTARSIA_REQUIRE(rotary_dim >= 0 && rotary_dim % 2 == 0, "rotary_embedding_dim must be even, got {}", rotary_dim);
  Value* rotary_part = rotary_dim == 0 ? x : node.slice(x, 3, 0, rotary_dim);
  const bool interleaved = node.get_bool("interleaved");
  const Values pair =
      interleaved ? Values{node.slice(rotary_part, 3, 0, INT64_MAX, 2), node.slice(rotary_part, 3, 1, INT64_MAX, 2)}
                  : node.split(rotary_part, 3, 2);
  const Values terms{node.mul(pair[0], cos), node.mul(pair[1], sin), node.mul(pair[0], sin), node.mul(pair[1], cos)};
  Values parts{node.sub(terms[0], terms[1]), node.add(terms[2], terms[3])};
  if (interleaved) {
    Value* pairs = node.concat({node.unsqueeze(parts[0], {4}), node.unsqueeze(parts[1], {4})}, 4);
    parts = {node.reshape_to(pairs, node.shape_of(rotary_part))};
  }
  if (rotary_dim != 0) parts.push_back(node.slice(x, 3, rotary_dim, INT64_MAX));
  Value* y = node.concat(parts, 3);
  return {packed ? pack_heads(node, y) : y};
}

}  // namespace

OpConverters get_attention_converters() {
  static constexpr OpConverter converters[] = {
      {"Attention", convert_attention},
      {"LinearAttention", convert_linear_attention},
      {"RotaryEmbedding", convert_rotary_embedding},
      {"ai.onnx.preview.FlexAttention", convert_flex_attention},
  };
  return converters;
}

}  // namespace intarsia::onnx
