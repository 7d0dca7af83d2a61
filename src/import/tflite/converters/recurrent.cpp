#include "ops/nn/recurrent.h"

#include <cmath>

#include "import/tflite/converter_registry.h"
#include "ops/linalg/matmul.h"

namespace intarsia::tflite {
namespace {

using ops::Recurrent;

/// The first input index of each input group of one LSTM direction. The gate order is input, forget, cell, output.
struct LstmInputIndices {
  /// 4 input weights, 4 recurrent weights, 3 peepholes, 4 biases, and the projection weights and bias.
  size_t weights;
  size_t states;  ///< The hidden state, then the cell state.
  std::optional<size_t> norms;
};

ops::Unary get_cell_activation(schema::Activation activation) {
  return to_unary_op(activation).value_or(ops::Unary{UnaryKind::clip, -INFINITY, INFINITY});
}

/// Concatenates the per-gate inputs that start at `first` in Recurrent's gate order. Returns null if they are omitted.
///
/// With a coupled input and forget gate (CIFG), input = 1 - forget. Since sigmoid(-s) = 1 - sigmoid(s), the input gate
/// uses the forget gate's parameters times `coupling_factor`.
Value* concat_gates(NodeContext& node, size_t first, bool has_cell_gate = true, double coupling_factor = -1) {
  if (!node.has_input(first + 1)) return nullptr;
  Value* forget = node.dequantized_input(first + 1);
  Value* input = node.has_input(first) ? node.dequantized_input(first)
                                       : node.mul(forget, node.scalar_like(forget, coupling_factor));
  Values gates{input, node.dequantized_input(first + (has_cell_gate ? 3 : 2)), forget};
  if (has_cell_gate) gates.push_back(node.dequantized_input(first + 2));
  return node.concat(gates);
}

/// Returns the state at input `index` as [batch, size].
Value* get_batched_state(NodeContext& node, size_t index, Value* x) {
  const int64_t batch = x->type.shape[1];
  Value* state = node.dequantized_input(index);
  return batch > 0 ? node.reshape(state, {batch, -1}) : state;
}

/// Emits an LSTM over the time-major `x` and returns the time-major output sequence.
template <typename Options>
Value* emit_lstm(NodeContext& node, const Options& options, Value* x, const LstmInputIndices& input_indices,
                 bool reverse = false) {
  const auto to_clip_bound = [](float clip) { return clip > 0 ? clip : INFINITY; };
  const Recurrent op{.reverse = reverse,
                     .candidate_activation = get_cell_activation(options.activation()),
                     .output_activation = get_cell_activation(options.activation()),
                     .cell_clip = to_clip_bound(options.cell_clip()),
                     .projection_clip = to_clip_bound(options.projection_clip())};
  Values inputs(Recurrent::input_count);
  Value* bias = concat_gates(node, input_indices.weights + 11);
  inputs[Recurrent::norm_scale] = input_indices.norms ? concat_gates(node, *input_indices.norms, true, 1) : nullptr;
  if (inputs[Recurrent::norm_scale]) std::swap(inputs[Recurrent::norm_bias], bias);
  inputs[Recurrent::input_projection] =
      node.emit(ops::MatMul{.transpose_b = true}, {x, concat_gates(node, input_indices.weights), bias});
  inputs[Recurrent::weights] = concat_gates(node, input_indices.weights + 4);
  inputs[Recurrent::peepholes] = concat_gates(node, input_indices.weights + 8, false);
  inputs[Recurrent::projection] = node.optional_dequantized_input(input_indices.weights + 15);
  inputs[Recurrent::projection_bias] = node.optional_dequantized_input(input_indices.weights + 16);
  inputs[Recurrent::initial_hidden] = get_batched_state(node, input_indices.states, x);
  inputs[Recurrent::initial_cell] = get_batched_state(node, input_indices.states + 1, x);
  const Values results = node.emit_all(op, std::move(inputs));
  node.assign_variable(input_indices.states, results[1]);
  node.assign_variable(input_indices.states + 1, results[2]);
  return results[0];
}

/// The inputs from `first` are the input weights, the recurrent weights, the bias and the state.
Value* emit_rnn(NodeContext& node, schema::Activation activation, Value* x, size_t first, bool reverse = false) {
  const Recurrent op{
      .cell = ops::RecurrentCell::rnn, .reverse = reverse, .candidate_activation = get_cell_activation(activation)};
  Value* input_projection = node.emit(ops::MatMul{.transpose_b = true},
                                      {x, node.dequantized_input(first), node.dequantized_input(first + 2)});
  const Values results =
      node.emit_all(op, {input_projection, node.dequantized_input(first + 1), get_batched_state(node, first + 3, x)});
  node.assign_variable(first + 3, results[1]);
  return results[0];
}

/// Swaps the batch and time axes, unless `time_major` is set.
Value* swap_batch_and_time(NodeContext& node, bool time_major, Value* x) {
  INTARSIA_REQUIRE(require_known_rank(x) == 3, "the input sequence must have rank 3, got {}", to_string(x->type));
  return time_major ? x : node.transpose(x, {1, 0, 2});
}

Value* get_single_step_input(NodeContext& node) {
  return swap_batch_and_time(node, true, node.unsqueeze(node.dequantized_input(0), {0}));
}

/// The inputs from `auxiliary_index` onward link stacked bidirectional layers.
template <typename Options>
Value* get_bidirectional_input(NodeContext& node, const Options& options, size_t auxiliary_index) {
  if (node.has_input(auxiliary_index)) fail(ErrorCode::unsupported, "the auxiliary input is not supported");
  return swap_batch_and_time(node, options.time_major(), node.dequantized_input(0));
}

template <typename Options>
Values make_bidirectional_outputs(NodeContext& node, const Options& options, Values sequences) {
  if (options.merge_outputs()) sequences = {node.concat(sequences, 2)};
  for (Value*& sequence : sequences) sequence = swap_batch_and_time(node, options.time_major(), sequence);
  return sequences;
}

Values convert_lstm(NodeContext& node) {
  const auto& options = node.options<schema::LSTMOptions>();
  if (options.kernel_type() != 0) fail(ErrorCode::unsupported, "kernel_type=BASIC is not supported");
  return {node.squeeze(emit_lstm(node, options, get_single_step_input(node), {1, 18, 20}), {0})};
}

Values convert_sequence_lstm(NodeContext& node) {
  const auto& options = node.options<schema::UnidirectionalSequenceLSTMOptions>();
  if (options.diagonal()) fail(ErrorCode::unsupported, "diagonal recurrent weights are not supported");
  Value* x = swap_batch_and_time(node, options.time_major(), node.dequantized_input(0));
  return {swap_batch_and_time(node, options.time_major(), emit_lstm(node, options, x, {1, 18, 20}))};
}

Values convert_bidirectional_lstm(NodeContext& node) {
  const auto& options = node.options<schema::BidirectionalSequenceLSTMOptions>();
  Value* x = get_bidirectional_input(node, options, 39);
  return make_bidirectional_outputs(
      node, options, {emit_lstm(node, options, x, {1, 35}), emit_lstm(node, options, x, {18, 37}, true)});
}

Values convert_rnn(NodeContext& node) {
  return {node.squeeze(emit_rnn(node, node.options<schema::RNNOptions>().activation(), get_single_step_input(node), 1),
                       {0})};
}

Values convert_sequence_rnn(NodeContext& node) {
  const auto& options = node.options<schema::SequenceRNNOptions>();
  Value* x = swap_batch_and_time(node, options.time_major(), node.dequantized_input(0));
  return {swap_batch_and_time(node, options.time_major(), emit_rnn(node, options.activation(), x, 1))};
}

Values convert_bidirectional_rnn(NodeContext& node) {
  const auto& options = node.options<schema::BidirectionalSequenceRNNOptions>();
  Value* x = get_bidirectional_input(node, options, 9);
  return make_bidirectional_outputs(
      node, options, {emit_rnn(node, options.activation(), x, 1), emit_rnn(node, options.activation(), x, 5, true)});
}

/// (x, feature weights [F, inputs], time weights [F, M], bias?, state). The state keeps each feature's last M values,
/// and each output sums `rank` features' filtered histories.
Values convert_svdf(NodeContext& node) {
  const auto& options = node.options<schema::SVDFOptions>();
  const TensorType& filters = node.input(2)->type;
  INTARSIA_REQUIRE(filters.rank() == 2 && filters.is_static() && options.rank() >= 1,
                   "expected static rank-2 time weights and a positive rank option, got {} and {}", to_string(filters),
                   options.rank());
  Value* features = node.emit(ops::MatMul{.transpose_b = true}, {node.dequantized_input(0), node.dequantized_input(1)});
  Value* newest = node.convert_to_type(node.unsqueeze(features, {2}), node.input(4)->type);
  Value* past = node.reshape(node.input(4), {0, filters.shape[0], filters.shape[1]});
  Value* history = node.concat({node.slice(past, 2, 1, INT64_MAX), newest}, 2);
  node.assign_variable(4, history);
  Value* terms = node.emit(ops::Binary{BinaryKind::mul}, {node.dequantize(history), node.dequantized_input(2)});
  Value* sums =
      node.reduce(ReduceKind::sum, node.reshape(terms, {0, filters.shape[0] / options.rank(), -1}), {2}, false);
  if (node.has_input(3)) sums = node.add(sums, node.dequantize_bias(3, 4, 2));
  // The quantized operator ignores the activation and only saturates to the output range.
  return {node.output_type(0).quantization ? sums : node.apply_activation(sums, options.activation())};
}

}  // namespace

OpConverters get_recurrent_converters() {
  constexpr std::string_view auxiliary_note = "No auxiliary input";
  static constexpr OpConverter converters[] = {
      {"BIDIRECTIONAL_SEQUENCE_LSTM", convert_bidirectional_lstm, auxiliary_note},
      {"BIDIRECTIONAL_SEQUENCE_RNN", convert_bidirectional_rnn, auxiliary_note},
      {"LSTM", convert_lstm, "No kernel_type=BASIC"},
      {"RNN", convert_rnn},
      {"SVDF", convert_svdf},
      {"UNIDIRECTIONAL_SEQUENCE_LSTM", convert_sequence_lstm, "No diagonal recurrent weights"},
      {"UNIDIRECTIONAL_SEQUENCE_RNN", convert_sequence_rnn},
  };
  return converters;
}

}  // namespace intarsia::tflite
