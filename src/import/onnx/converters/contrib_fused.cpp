#include <algorithm>

#include "base/checked_math.h"
#include "import/onnx/converter_registry.h"
#include "import/onnx/converters/quantization.h"
#include "ops/linalg/matmul.h"
#include "ops/nn/layer_norm.h"

// Fused contrib operators that onnxruntime's optimizers emit.
namespace intarsia::onnx {
namespace {

Value* add_optional_input(NodeContext& node, Value* x, size_t input) {
  Value* term = node.optional_input(input);
  return term ? node.add(x, term) : x;
}

template <UnaryKind Kind>
Values convert_bias_gelu(NodeContext& node) {
  return {node.unary(Kind, add_optional_input(node, node.input(0), 1))};
}

Values convert_quick_gelu(NodeContext& node) {
  return {node.unary(UnaryKind::silu, node.input(0), node.get_float("alpha", 1.702F))};
}

/// Applies the standard operator named by attribute `activation`, with `parameters` as its attributes.
Values emit_fused_activation(NodeContext& node, Value* x, Attributes parameters) {
  constexpr std::string_view supported_activations[] = {"Clip",      "Elu",      "HardSigmoid", "HardSwish",
                                                        "LeakyRelu", "Relu",     "Selu",        "Sigmoid",
                                                        "Softplus",  "Softsign", "Tanh",        "ThresholdedRelu"};
  // The last opset at which Clip's bounds are attributes.
  constexpr int64_t opset = 10;
  const std::string name = node.get_string("activation", "");
  if (name.empty()) return {x};
  if (!std::ranges::contains(supported_activations, name))
    fail(ErrorCode::unsupported, "activation \"{}\" is not supported", name);
  return emit_standard_op(node, name, {x}, std::move(parameters), opset);
}

Values convert_fused_conv(NodeContext& node) {
  const std::vector<double> values = node.get_floats("activation_params");
  const bool is_clip = node.get_string("activation", "") == "Clip";
  Attributes parameters;
  if (!values.empty()) parameters.push_back({is_clip ? "min" : "alpha", values[0]});
  if (values.size() > 1) parameters.push_back({is_clip ? "max" : "beta", values[1]});
  Value* accumulators = emit_float_op(node, "Conv", {node.input(0), node.input(1), node.optional_input(2)})[0];
  return emit_fused_activation(node, add_optional_input(node, accumulators, 3), std::move(parameters));
}

Values convert_fused_gemm(NodeContext& node) {
  Attributes parameters;
  for (const char* name : {"alpha", "beta", "gamma"}) {
    const std::string attribute_name = std::string("activation_") + name;
    if (node.has_attribute(attribute_name)) parameters.push_back({name, node.get_float(attribute_name)});
  }
  return emit_fused_activation(node, emit_float_op(node, "Gemm", node.inputs())[0], std::move(parameters));
}

Values convert_fused_matmul(NodeContext& node) {
  const auto get_operand = [&](size_t input, std::string_view transpose_batch_attribute) {
    return node.get_bool(transpose_batch_attribute) ? node.move_axis(node.input(input), 0, -2) : node.input(input);
  };
  const Values operands{get_operand(0, "transBatchA"), get_operand(1, "transBatchB")};
  const ops::MatMul matmul{node.get_bool("transA") && require_known_rank(operands[0]) > 1,
                           node.get_bool("transB") && require_known_rank(operands[1]) > 1};
  Value* y = node.emit(matmul, operands);
  const double alpha = node.get_float("alpha", 1);
  return {alpha == 1 ? y : node.mul(y, node.scalar_like(y, alpha))};
}

/// Multiplies two quantized matrices and returns the dequantized result.
Value* emit_scaled_integer_matmul(NodeContext& node, Value* a, const QuantizationInputs& a_params, Value* b,
                                  const QuantizationInputs& b_params) {
  Value* accumulators =
      emit_standard_op(node, "MatMulInteger", {a, b, a_params.zero_point, b_params.zero_point}, {})[0];
  Value* scale = node.mul(a_params.scale, b_params.scale);
  return node.mul(node.cast(accumulators, scale->type.dtype), scale);
}

Values convert_matmul_integer_to_float(NodeContext& node) {
  Value* y = emit_scaled_integer_matmul(node, node.input(0), {node.input(2), node.optional_input(4)}, node.input(1),
                                        {node.input(3), node.optional_input(5)});
  return {add_optional_input(node, y, 6)};
}

Values convert_dynamic_quantize_matmul(NodeContext& node) {
  const Values a = emit_standard_op(node, "DynamicQuantizeLinear", {node.input(0)}, {});
  return {add_optional_input(
      node,
      emit_scaled_integer_matmul(node, a[0], {a[1], a[2]}, node.input(1), QuantizationInputs::from_inputs(node, 2)),
      4)};
}

Values convert_simplified_layer_norm(NodeContext& node) {
  return emit_float_op(node, "RMSNormalization", node.inputs(), 23);
}

Value* emit_layer_norm(NodeContext& node, Values inputs, bool rms) {
  return node.emit(ops::LayerNorm{.epsilon = node.get_float("epsilon", 1e-12F), .rms = rms}, std::move(inputs));
}

template <bool Rms>
Values convert_skip_layer_norm(NodeContext& node) {
  if (node.has_output(1) || node.has_output(2))
    fail(ErrorCode::unsupported, "optional outputs 'mean' and 'inv_std_var' are not supported");
  Value* sum = node.add(add_optional_input(node, node.input(0), Rms ? 3 : 4), node.input(1));
  Value* y = emit_layer_norm(node, {sum, node.input(2), Rms ? nullptr : node.optional_input(3)}, Rms);
  return {y, nullptr, nullptr, sum};
}

/// In the quantized variant, weight input i has its scale at input i + 6 and its zero point at input i + 11.
template <bool Quantized>
Values convert_embed_layer_norm(NodeContext& node) {
  node.ignore_attribute("mask_index_type");
  const auto get_weights = [&](size_t i) {
    return Quantized ? dequantize(node, node.input(i), {node.input(i + 6), node.input(i + 11)}) : node.input(i);
  };
  Value* tokens = node.input(0);
  Value* positions = !Quantized && node.optional_input(8) ? node.input(8) : node.iota(node.dim_size(tokens, 1));
  Value* sum = node.gather(get_weights(2), tokens);
  sum = node.add(sum, node.gather(get_weights(3), positions));
  if (node.optional_input(1)) sum = node.add(sum, node.gather(get_weights(4), node.input(1)));
  Value* mask = node.optional_input(7);
  Value* lengths =
      mask ? node.reduce(ReduceKind::sum, mask, {1}, false) : node.full(node.dim_size(tokens, 0), DataType::int32, 0);
  return {emit_layer_norm(node, {sum, get_weights(5), get_weights(6)}, false), lengths, sum};
}

/// Converts `mask` to an additive bias. It holds sequence lengths (rank 1), or 0/1 per key (rank 2) or per query and
/// key (rank 3).
Value* make_padding_bias(NodeContext& node, Value* mask, Value* q, Value* key_count) {
  const int64_t rank = require_known_rank(mask);
  Value* keep = nullptr;
  if (rank == 1) {
    Value* lengths = node.reshape_to(mask, node.concat({node.dim_size(q, 0), node.indices({1, 1, 1})}));
    lengths = node.cast(lengths, DataType::int64);
    keep = node.binary(BinaryKind::less, node.iota(key_count), lengths);
  } else if (rank == 2 || rank == 3) {
    keep = node.cast(node.unsqueeze(mask, rank == 2 ? Integers{1, 2} : Integers{1}), DataType::boolean);
  } else {
    fail(ErrorCode::unsupported, "a mask of rank {} is not supported; expected rank 1, 2 or 3", rank);
  }
  return node.where(keep, node.scalar_like(q, 0), node.scalar_like(q, node.get_float("mask_filter_value", -10000)));
}

/// Emits the standard Attention. Each of `qkv` is [batch, time, hidden] or [batch, heads, time, size].
Values emit_attention(NodeContext& node, Values qkv, Value* mask, Value* bias, Value* past_k = nullptr,
                      Value* past_v = nullptr) {
  node.ignore_attribute("mask_filter_value");
  if (mask) {
    Value* key_count = node.dim_size(qkv[1], -2);
    Value* padding =
        make_padding_bias(node, mask, qkv[0], past_k ? node.add(key_count, node.dim_size(past_k, 2)) : key_count);
    bias = bias ? node.add(bias, padding) : padding;
  }
  const int64_t heads = node.get_int("num_heads");
  Attributes attributes{
      {"q_num_heads", heads}, {"kv_num_heads", heads}, {"is_causal", node.get_int("unidirectional", 0)}};
  if (node.get_float("scale", 0) != 0) attributes.push_back({"scale", node.get_float("scale")});
  qkv.insert(qkv.end(), {bias, past_k, past_v});
  return emit_standard_op(node, "Attention", std::move(qkv), std::move(attributes), 23);
}

/// Splits `packed_qkv` [batch, time, q_hidden + k_hidden + v_hidden] and emits Attention.
Values convert_packed_qkv_attention(NodeContext& node, Value* packed_qkv, Value* mask, Value* bias, const Value* past) {
  if (past) fail(ErrorCode::unsupported, "input 'past' is not supported");
  if (node.has_output(1)) fail(ErrorCode::unsupported, "output 'present' is not supported");
  if (node.get_bool("do_rotary")) fail(ErrorCode::unsupported, "attribute do_rotary=1 is not supported");
  const Integers hidden_sizes = node.get_ints("qkv_hidden_sizes");
  if (hidden_sizes.empty()) return {emit_attention(node, node.split(packed_qkv, -1, 3), mask, bias)[0]};
  INTARSIA_REQUIRE(
      hidden_sizes.size() == 3 && hidden_sizes[0] > 0 && hidden_sizes[0] == hidden_sizes[1] && hidden_sizes[2] > 0,
      "qkv_hidden_sizes must be three positive sizes with the first two equal, got {}", to_string(hidden_sizes));
  const int64_t value_offset = checked_mul(hidden_sizes[0], 2);
  Values qkv{node.slice(packed_qkv, -1, 0, hidden_sizes[0]), node.slice(packed_qkv, -1, hidden_sizes[0], value_offset),
             node.slice(packed_qkv, -1, value_offset, INT64_MAX)};
  return {emit_attention(node, std::move(qkv), mask, bias)[0]};
}

Values convert_contrib_attention(NodeContext& node) {
  Value* packed_qkv = node.emit(ops::MatMul{}, {node.input(0), node.input(1), node.optional_input(2)});
  return convert_packed_qkv_attention(node, packed_qkv, node.optional_input(3), node.optional_input(5),
                                      node.optional_input(4));
}

Values convert_quantized_attention(NodeContext& node) {
  Value* packed_qkv = emit_scaled_integer_matmul(node, node.input(0), {node.input(3), node.optional_input(6)},
                                                 node.input(1), {node.input(4), node.optional_input(7)});
  return convert_packed_qkv_attention(node, node.add(packed_qkv, node.input(2)), node.optional_input(5), nullptr,
                                      node.optional_input(8));
}

Values convert_multi_head_attention(NodeContext& node) {
  if (!node.optional_input(2))
    fail(ErrorCode::unsupported, "packed QKV or KV is not supported; input 'value' is required");
  if (node.optional_input(8))
    fail(ErrorCode::unsupported, "input 'past_sequence_length' (shared KV cache buffer) is not supported");
  if (node.has_output(3)) fail(ErrorCode::unsupported, "output 'qk' is not supported");
  Values qkv = node.get_required_inputs(0, 3);
  if (Value* bias = node.optional_input(3)) {
    // Query and key have the same hidden size. Rank-4 operands already include their bias.
    const int64_t hidden_size = require_known_rank(qkv[0]) == 3 ? qkv[0]->type.shape[2] : free_dim;
    if (hidden_size == free_dim)
      fail(ErrorCode::unsupported, "input 'bias' requires a rank-3 query with a static hidden size, got {}",
           to_string(qkv[0]->type));
    for (Value*& x : qkv) {
      if (require_known_rank(x) == 3) x = node.add(x, &x == &qkv.back() ? bias : node.slice(bias, 0, 0, hidden_size));
      bias = node.slice(bias, 0, hidden_size, INT64_MAX);
    }
  }
  return emit_attention(node, std::move(qkv), node.optional_input(4), node.optional_input(5), node.optional_input(6),
                        node.optional_input(7));
}

}  // namespace

OpConverters get_contrib_fused_converters() {
  constexpr std::string_view attention_note =
      "No KV cache or `do_rotary`; a rank-1 mask must contain only sequence lengths";
  constexpr std::string_view statistics_note = "No `mean` or `inv_std_var` output";
  static constexpr OpConverter converters[] = {
      {"SimplifiedLayerNormalization", convert_simplified_layer_norm, statistics_note},
      {"com.microsoft.Attention", convert_contrib_attention, attention_note},
      {"com.microsoft.BiasGelu", convert_bias_gelu<UnaryKind::gelu>},
      {"com.microsoft.DynamicQuantizeMatMul", convert_dynamic_quantize_matmul},
      {"com.microsoft.EmbedLayerNormalization", convert_embed_layer_norm<false>},
      {"com.microsoft.FastGelu", convert_bias_gelu<UnaryKind::gelu_tanh>},
      {"com.microsoft.FusedConv", convert_fused_conv},
      {"com.microsoft.FusedGemm", convert_fused_gemm},
      {"com.microsoft.FusedMatMul", convert_fused_matmul},
      {"com.microsoft.Gelu", convert_bias_gelu<UnaryKind::gelu>},
      {"com.microsoft.MatMulIntegerToFloat", convert_matmul_integer_to_float},
      {"com.microsoft.MultiHeadAttention", convert_multi_head_attention,
       "No packed QKV or KV, shared KV cache buffer or `qk` output"},
      {"com.microsoft.QAttention", convert_quantized_attention, attention_note},
      {"com.microsoft.QEmbedLayerNormalization", convert_embed_layer_norm<true>},
      {"com.microsoft.QuickGelu", convert_quick_gelu},
      {"com.microsoft.SkipLayerNormalization", convert_skip_layer_norm<false>, statistics_note},
      {"com.microsoft.SkipSimplifiedLayerNormalization", convert_skip_layer_norm<true>, statistics_note},
  };
  return converters;
}

}  // namespace intarsia::onnx
