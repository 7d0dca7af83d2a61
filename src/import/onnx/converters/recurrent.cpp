#include "ops/nn/recurrent.h"

#include <algorithm>
#include <cctype>
#include <cmath>

#include "import/onnx/converter_registry.h"
#include "ops/linalg/matmul.h"

namespace intarsia::onnx {
namespace {

using ops::RecurrentCell;

struct CellActivation {
  std::string_view name;
  ops::Unary function;  ///< With its default parameters.
  int parameter_count;  ///< 1 if it consumes an activation_alpha value, 2 if also an activation_beta.
};

/// Returns the activations of all directions. They consume activation_alpha and activation_beta in order.
std::vector<ops::Unary> parse_activations(const NodeContext& node) {
  const CellActivation supported_activations[] = {
      {"relu", ops::Unary::relu(), 0},
      {"tanh", {UnaryKind::tanh}, 0},
      {"sigmoid", {UnaryKind::sigmoid}, 0},
      {"softsign", {UnaryKind::softsign}, 0},
      {"softplus", {UnaryKind::softplus}, 0},
      {"leakyrelu", {UnaryKind::leaky_relu, 0.01F}, 1},
      {"thresholdedrelu", {UnaryKind::thresholded_relu, 1}, 1},
      {"elu", {UnaryKind::elu, 1, 1}, 1},
      {"hardsigmoid", {UnaryKind::hard_sigmoid, 0.2F, 0.5}, 2},
  };
  const std::vector<double> alphas = node.get_floats("activation_alpha");
  const std::vector<double> betas = node.get_floats("activation_beta");
  auto alpha = alphas.begin();
  auto beta = betas.begin();
  std::vector<ops::Unary> functions;
  for (const std::string& name : node.get_strings("activations")) {
    const auto* found = std::ranges::find_if(supported_activations, [&](const CellActivation& activation) {
      return std::ranges::equal(name, activation.name, {}, [](unsigned char c) { return std::tolower(c); });
    });
    if (found == std::end(supported_activations))
      fail(ErrorCode::unsupported, "activation \"{}\" is not supported", name);
    functions.push_back(found->function);
    if (found->parameter_count >= 1 && alpha != alphas.end()) functions.back().alpha = *alpha++;
    if (found->parameter_count == 2 && beta != betas.end()) functions.back().beta = *beta++;
  }
  return functions;
}

std::vector<ops::Recurrent> parse_directions(const NodeContext& node, RecurrentCell cell) {
  ops::Recurrent first{.cell = cell, .gate_clip = node.get_float("clip", INFINITY)};
  if (cell == RecurrentCell::gru) first.linear_before_reset = node.get_bool("linear_before_reset");
  if (cell == RecurrentCell::lstm) first.couple_gates = node.get_bool("input_forget");
  const int direction_mode = node.get_enum<int>("direction", {{"forward", 0}, {"reverse", 1}, {"bidirectional", 2}});
  std::vector<ops::Recurrent> directions(direction_mode == 2 ? 2 : 1, first);
  directions.back().reverse = direction_mode != 0;

  const std::vector<ops::Unary> functions = parse_activations(node);
  if (functions.empty()) return directions;
  const size_t activations_per_direction = cell == RecurrentCell::rnn ? 1 : cell == RecurrentCell::gru ? 2 : 3;
  INTARSIA_REQUIRE(functions.size() >= activations_per_direction * directions.size(),
                   "attribute activations must have {} elements, got {}", activations_per_direction * directions.size(),
                   functions.size());
  auto function = functions.begin();
  for (ops::Recurrent& direction : directions) {
    if (cell != RecurrentCell::rnn) direction.gate_activation = *function++;
    direction.candidate_activation = *function++;
    if (cell == RecurrentCell::lstm) direction.output_activation = *function++;
  }
  return directions;
}

/// Emits one direction and returns (y, hidden, cell?). `x` is time-major.
Values emit_direction(NodeContext& node, const ops::Recurrent& op, Value* x, int64_t direction, int64_t state_axis) {
  const auto slice_direction = [&](size_t input, int64_t axis = 0) {
    Value* all_directions = node.optional_input(input);
    return all_directions ? node.squeeze(node.slice(all_directions, axis, direction, direction + 1), {axis}) : nullptr;
  };
  Values inputs(ops::Recurrent::input_count);
  Value* bias = slice_direction(3);
  if (bias) {
    Values biases = node.split(bias, 0, 2);
    if (op.linear_before_reset) {
      const Values gates = node.split(biases[1], 0, 3);
      inputs[ops::Recurrent::candidate_bias] = gates[2];
      biases[1] = node.concat({gates[0], gates[1], node.full(node.shape_of(gates[2]), bias->type.dtype, 0)});
    }
    bias = node.add(biases[0], biases[1]);
  }
  inputs[ops::Recurrent::input_projection] = node.emit(ops::MatMul{.transpose_b = true}, {x, slice_direction(1), bias});
  inputs[ops::Recurrent::weights] = slice_direction(2);
  inputs[ops::Recurrent::lengths] = node.optional_input(4);
  inputs[ops::Recurrent::initial_hidden] = slice_direction(5, state_axis);
  inputs[ops::Recurrent::initial_cell] = slice_direction(6, state_axis);
  inputs[ops::Recurrent::peepholes] = slice_direction(7);
  return node.emit_all(op, std::move(inputs));
}

template <RecurrentCell CellType>
Values convert_recurrent(NodeContext& node) {
  for (const char* name : {"hidden_size", "output_sequence"}) node.ignore_attribute(name);
  const bool batch_first = node.get_bool("layout");
  const int64_t state_axis = batch_first ? 1 : 0;
  const std::vector<ops::Recurrent> directions = parse_directions(node, CellType);
  const TensorType& weights = node.input(1)->type;
  INTARSIA_REQUIRE(
      !weights.has_rank || (weights.rank() == 3 && are_dims_compatible(weights.shape[0], std::ssize(directions))),
      "W must be [{}, gates, inputs], got {}", directions.size(), to_string(weights));
  Value* x = batch_first ? node.transpose(node.input(0), {1, 0, 2}) : node.input(0);

  std::vector<Values> results(directions.size());
  for (size_t i = 0; i < results.size(); ++i) results[i] = emit_direction(node, directions[i], x, i, state_axis);
  Values outputs(results[0].size());
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (!node.has_output(i)) continue;
    // Y is concatenated with the direction axis next to the hidden axis, where its consumers usually transpose it.
    const int64_t axis = i == 0 ? 2 : state_axis;
    Values parts;
    for (const Values& result : results) parts.push_back(node.unsqueeze(result[i], {axis}));
    outputs[i] = parts.size() == 1 ? parts[0] : node.concat(parts, axis);
    if (i == 0) outputs[i] = node.transpose(outputs[i], batch_first ? Integers{1, 0, 2, 3} : Integers{0, 2, 1, 3});
  }
  return outputs;
}

}  // namespace

OpConverters get_recurrent_converters() {
  constexpr std::string_view note = "No Affine or ScaledTanh activation";
  static constexpr OpConverter converters[] = {
      {"GRU", convert_recurrent<RecurrentCell::gru>, note},
      {"LSTM", convert_recurrent<RecurrentCell::lstm>, note},
      {"RNN", convert_recurrent<RecurrentCell::rnn>, note},
  };
  return converters;
}

}  // namespace intarsia::onnx
