#include <algorithm>
#include <cmath>

#include "ir/shapes.h"
#include "ops/quantization/quantized.h"
#include "passes/fusion/patterns.h"

namespace intarsia::passes {
namespace {

/// Larger than any vocabulary. The bias is materialized, whereas a file can declare any channel count at no cost.
constexpr int64_t max_folded_channels = int64_t{1} << 22;

/// A single-use Conv or MatMul, and a constant per output channel.
struct ChannelTerm {
  const Node* producer = nullptr;
  std::vector<double> values;
};

const Node* match_foldable_producer(const Value* accumulator) {
  const Node* producer = accumulator->producer;
  const bool is_foldable =
      accumulator->get_single_user() && is_unfused_conv_or_matmul(producer) && producer->inputs[1]->type.rank() >= 2;
  return is_foldable && accumulator->type.shape.back() > 0 && accumulator->type.shape.back() <= max_folded_channels
             ? producer
             : nullptr;
}

std::optional<ChannelTerm> match_channel_term(Rewriter& r, const Node& node, bool is_commutative) {
  for (int side = 0; side <= (is_commutative ? 1 : 0); ++side) {
    const Value* accumulator = node.inputs[side];
    const Node* producer = match_foldable_producer(accumulator);
    if (!producer || !r.is_channel_constant(node.inputs[1 - side], accumulator)) continue;
    ChannelTerm term{producer, node.inputs[1 - side]->constant->ref().to_doubles()};
    term.values.resize(accumulator->type.shape.back(), term.values[0]);
    return term;
  }
  return std::nullopt;
}

/// Returns `value` if it is a constant, the folded result if it is a Dequantize of a constant, or else null.
Value* get_dequantized_constant(Rewriter& r, Value* value) {
  if (value->constant) return value;
  if (!match_producer<ops::Dequantize>(value) || !get_producer_input(value)->constant) return nullptr;
  return r.constant(value->producer->op.compute(Inputs(value->producer->operands()))[0]);
}

/// Returns zeros if the bias is omitted, and nullopt if it is not constant.
std::optional<std::vector<double>> get_bias_values(Rewriter& r, const Node& producer) {
  if (!producer.input(2)) return std::vector<double>(producer.outputs[0]->type.shape.back());
  const Value* bias = get_dequantized_constant(r, producer.inputs[2]);
  return bias ? std::optional(bias->constant->ref().to_doubles()) : std::nullopt;
}

Value* make_bias_constant(Rewriter& r, const Node& producer, const std::vector<double>& values) {
  return r.constant(Tensor::from_doubles({producer.outputs[0]->type.dtype, {std::ssize(values)}}, values));
}

/// Multiplies `count` possibly misaligned floats by `factors` elementwise, or by factors[0] if `OneFactor`.
template <bool OneFactor>
void scale_floats(const std::byte* from, const float* factors, float* to, int64_t count) {
  // Fixed-length blocks are vectorized at any optimization level.
  constexpr int64_t block = 16;
  int64_t i = 0;
  for (float values[block]; i + block <= count; i += block) {
    std::memcpy(values, from + i * sizeof(float), sizeof(values));
    for (int64_t j = 0; j < block; ++j) values[j] *= factors[OneFactor ? 0 : i + j];
    std::memcpy(to + i, values, sizeof(values));
  }
  for (float value = 0; i < count; ++i) {
    std::memcpy(&value, from + i * sizeof(float), sizeof(value));
    to[i] = value * factors[OneFactor ? 0 : i];
  }
}

TensorPtr scale_weights(const Node& producer, const std::vector<float>& factors) {
  const ConstTensorRef weights = producer.inputs[1]->constant->ref();
  const std::span<const int64_t> shape = weights.shape();
  const int64_t axis = *ops::Quantized{producer.op}.get_channel_axis(weights.type());
  const int64_t rows = compute_dim_product(shape.first(axis));
  const int64_t channels = shape[axis];
  const int64_t inner_size = compute_dim_product(shape.subspan(axis + 1));
  // Only ConvTranspose has fewer channels in its filter than in its output: each group of rows has its own factors.
  const int64_t groups = std::ssize(factors) / channels;

  auto scaled = Tensor::allocate(weights.type());
  const std::byte* from = weights.data();
  auto* to = reinterpret_cast<float*>(scaled->mutable_ref().data());
  for (int64_t row = 0; row < rows; ++row, from += channels * inner_size * sizeof(float), to += channels * inner_size) {
    const float* row_factors = &factors[row / (rows / groups) * channels];
    if (inner_size == 1) scale_floats<false>(from, row_factors, to, channels);
    for (int64_t c = 0; inner_size > 1 && c < channels; ++c) {
      scale_floats<true>(from + c * inner_size * sizeof(float), row_factors + c, to + c * inner_size, inner_size);
    }
  }
  return scaled;
}

}  // namespace

Value* fold_bias(Rewriter& r, const Node& node) {
  const bool is_add = is_binary(node.outputs[0], BinaryKind::add);
  if (!is_add && !is_binary(node.outputs[0], BinaryKind::sub)) return nullptr;
  const auto term = match_channel_term(r, node, is_add);
  auto bias = term ? get_bias_values(r, *term->producer) : std::nullopt;
  if (!bias) return nullptr;
  for (size_t c = 0; c < bias->size(); ++c) (*bias)[c] += is_add ? term->values[c] : -term->values[c];
  const Node& producer = *term->producer;
  return r.emit_like(producer, producer.op,
                     {producer.inputs[0], producer.inputs[1], make_bias_constant(r, producer, *bias)});
}

Value* fold_scale(Rewriter& r, const Node& node) {
  const Value* y = node.outputs[0];
  const bool is_div = is_binary(y, BinaryKind::div);
  std::optional<ChannelTerm> term;
  if (is_div || is_binary(y, BinaryKind::mul)) term = match_channel_term(r, node, !is_div);
  if (is_unary(y, UnaryKind::neg) && match_foldable_producer(get_producer_input(y))) {
    term = {get_producer_input(y)->producer, std::vector<double>(y->type.shape.back(), -1)};
  }
  if (!term || y->type.dtype != DataType::float32) return nullptr;
  const Node& producer = *term->producer;
  auto bias = get_bias_values(r, producer);
  // Shared weights would be duplicated.
  if (!bias || !producer.inputs[1]->constant || !producer.inputs[1]->get_single_user()) return nullptr;
  std::vector<float> factors;
  for (size_t c = 0; c < bias->size(); ++c) {
    factors.push_back(static_cast<float>(is_div ? 1 / term->values[c] : term->values[c]));
    if (!std::isfinite(factors[c])) return nullptr;
    (*bias)[c] *= factors[c];
  }
  return r.emit_like(producer, producer.op,
                     {producer.inputs[0], r.constant(scale_weights(producer, factors)),
                      producer.input(2) ? make_bias_constant(r, producer, *bias) : nullptr});
}

}  // namespace intarsia::passes
