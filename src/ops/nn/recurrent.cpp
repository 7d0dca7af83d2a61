#include "ops/nn/recurrent.h"

#include <algorithm>
#include <cmath>

#include "base/cancellation_poller.h"
#include "base/error.h"
#include "ir/shapes.h"
#include "ops/nn/layer_norm.h"
#include "ops/support/double_tensor.h"

namespace intarsia::ops {
namespace {

using Vector = std::vector<double>;

/// Returns matrix[first : first + count] @ vector.
Vector multiply_rows_by_vector(const Vector& matrix, int64_t first, int64_t count, const Vector& vector) {
  poll_cancellation(count * std::ssize(vector));
  Vector result(count);
  for (int64_t i = 0; i < count; ++i) {
    const double* row = matrix.data() + (first + i) * vector.size();
    double sum = 0;
    for (size_t k = 0; k < vector.size(); ++k) sum += row[k] * vector[k];
    result[i] = sum;
  }
  return result;
}

double clip_symmetric(double value, double limit) { return std::clamp(value, -limit, limit); }

/// Holds the state of one sequence and advances it by one time step.
class CellStepper {
 public:
  CellStepper(const Recurrent& op, const Inputs& inputs)
      : op_(op), units_(inputs.shape(Recurrent::weights)[0] / op.gate_count()), input_values_(Recurrent::input_count) {
    for (size_t i = Recurrent::weights; i < inputs.size(); ++i) {
      if (inputs.has(i)) input_values_[i] = inputs[i].to_doubles();
    }
    hidden_.resize(inputs.shape(Recurrent::weights)[1]);
    cell_.resize(units_);
  }

  const Vector& hidden() const { return hidden_; }
  const Vector& cell() const { return cell_; }

  void start_sequence(int64_t sequence) {
    for (size_t j = 0; j < hidden_.size(); ++j)
      hidden_[j] = get_input_element(Recurrent::initial_hidden, sequence * hidden_.size() + j);
    for (int64_t j = 0; j < units_; ++j) cell_[j] = get_input_element(Recurrent::initial_cell, sequence * units_ + j);
  }

  void step(const double* x) {
    switch (op_.cell) {
      case RecurrentCell::rnn: hidden_ = compute_gate(0, x, op_.candidate_activation); break;
      case RecurrentCell::gru: step_gru(x); break;
      case RecurrentCell::lstm: step_lstm(x); break;
    }
  }

 private:
  /// Returns 0 if `input` is omitted.
  double get_input_element(Recurrent::Input input, size_t index) const {
    return index < input_values_[input].size() ? input_values_[input][index] : 0;
  }

  Vector compute_gate(int64_t index, const double* x, const Unary& activation) const {
    const int64_t first = index * units_;
    Vector preactivations = multiply_rows_by_vector(input_values_[Recurrent::weights], first, units_, hidden_);
    for (int64_t j = 0; j < units_; ++j)
      preactivations[j] += x[first + j] + get_input_element(Recurrent::peepholes, first + j) * cell_[j];
    if (const Vector& scale = input_values_[Recurrent::norm_scale]; !scale.empty()) {
      LayerNorm{.epsilon = 1e-8}.normalize(preactivations);
      for (int64_t j = 0; j < units_; ++j)
        preactivations[j] = preactivations[j] * scale[first + j] + get_input_element(Recurrent::norm_bias, first + j);
    }
    for (double& sum : preactivations) sum = activation(clip_symmetric(sum, op_.gate_clip));
    return preactivations;
  }

  void step_gru(const double* x) {
    const Vector update = compute_gate(0, x, op_.gate_activation);
    const Vector reset = compute_gate(1, x, op_.gate_activation);
    Vector gated_hidden = hidden_;
    for (int64_t j = 0; j < units_ && !op_.linear_before_reset; ++j) gated_hidden[j] *= reset[j];
    const Vector preactivations =
        multiply_rows_by_vector(input_values_[Recurrent::weights], 2 * units_, units_, gated_hidden);
    for (int64_t j = 0; j < units_; ++j) {
      const double recurrent_term = (preactivations[j] + get_input_element(Recurrent::candidate_bias, j)) *
                                    (op_.linear_before_reset ? reset[j] : 1);
      const double candidate =
          op_.candidate_activation(clip_symmetric(x[2 * units_ + j] + recurrent_term, op_.gate_clip));
      hidden_[j] = (1 - update[j]) * candidate + update[j] * hidden_[j];
    }
  }

  void step_lstm(const double* x) {
    const Vector input = compute_gate(0, x, op_.gate_activation);
    const Vector forget = compute_gate(2, x, op_.gate_activation);
    const Vector candidate = compute_gate(3, x, op_.candidate_activation);
    for (int64_t j = 0; j < units_; ++j) {
      const double forget_gate = op_.couple_gates ? 1 - input[j] : forget[j];
      cell_[j] = clip_symmetric(forget_gate * cell_[j] + input[j] * candidate[j], op_.cell_clip);
    }
    Vector output = compute_gate(1, x, op_.gate_activation);
    for (int64_t j = 0; j < units_; ++j) output[j] *= op_.output_activation(cell_[j]);
    if (const Vector& projection = input_values_[Recurrent::projection]; !projection.empty()) {
      output = multiply_rows_by_vector(projection, 0, std::ssize(hidden_), output);
      for (size_t j = 0; j < output.size(); ++j) {
        output[j] = clip_symmetric(output[j] + get_input_element(Recurrent::projection_bias, j), op_.projection_clip);
      }
    }
    hidden_ = std::move(output);
  }

  const Recurrent& op_;
  int64_t units_;
  std::vector<Vector> input_values_;
  Vector hidden_;
  Vector cell_;
};

Types make_recurrent_types(const Recurrent& op, DataType dtype, int64_t steps, int64_t batch, int64_t width,
                           int64_t units) {
  Types types{{dtype, {steps, batch, width}}, {dtype, {batch, width}}};
  if (op.cell == RecurrentCell::lstm) types.push_back({dtype, {batch, units}});
  return types;
}

}  // namespace

std::string_view Recurrent::name() const {
  constexpr std::string_view names[] = {"RNN", "GRU", "LSTM"};
  return names[static_cast<int>(cell)];
}

Types Recurrent::infer_unranked(const Inputs& inputs) const {
  const int64_t width = inputs.rank(weights) == 2 ? inputs.shape(weights)[1] : free_dim;
  return make_recurrent_types(*this, inputs.dtype(0), free_dim, free_dim, width,
                              inputs.has(projection) ? free_dim : width);
}

Types Recurrent::infer(const Inputs& inputs) const {
  require_floats(inputs, {weights, initial_hidden, initial_cell, candidate_bias, peepholes, norm_scale, norm_bias,
                          projection, projection_bias});
  INTARSIA_REQUIRE(inputs.size() <= input_count, "expected at most {} inputs", int{input_count});
  INTARSIA_REQUIRE(inputs.rank(input_projection) == 3 && inputs.rank(weights) == 2,
                   "expected a rank-3 input sequence and rank-2 weights, got shapes {} and {}",
                   to_string(inputs.shape(input_projection)), to_string(inputs.shape(weights)));
  for (const Input lstm_input : {initial_cell, peepholes, norm_scale, norm_bias, projection, projection_bias}) {
    INTARSIA_REQUIRE(cell == RecurrentCell::lstm || !inputs.has(lstm_input), "input {} is valid only for an LSTM",
                     int{lstm_input});
  }
  INTARSIA_REQUIRE(gate_clip > 0 && cell_clip > 0 && projection_clip > 0,
                   "gate_clip, cell_clip and projection_clip must be positive, got {}, {} and {}", gate_clip, cell_clip,
                   projection_clip);
  const int64_t batch = inputs.shape(input_projection)[1];
  const int64_t rows = inputs.shape(weights)[0];
  const int64_t width = inputs.shape(weights)[1];
  INTARSIA_REQUIRE(rows == free_dim || (rows > 0 && rows % gate_count() == 0),
                   "weight row count {} must be a positive multiple of gate count {}", rows, gate_count());
  const int64_t units = rows == free_dim ? free_dim : rows / gate_count();
  require_shape(inputs, input_projection, "the input projection", {free_dim, batch, rows});
  if (!inputs.has(projection)) require_shape(inputs, weights, "the recurrent weights", {rows, units});
  INTARSIA_REQUIRE(width != 0, "hidden size must not be 0");
  require_shape(inputs, initial_hidden, "the initial hidden state", {batch, width});
  require_shape(inputs, initial_cell, "the initial cell state", {batch, units});
  require_shape(inputs, candidate_bias, "the candidate bias", {units});
  require_shape(inputs, lengths, "the sequence lengths", {batch});
  require_shape(inputs, peepholes, "the peepholes", {compute_dim_product(Shape{3, units})});
  require_shape(inputs, norm_scale, "the normalization scale", {rows});
  require_shape(inputs, norm_bias, "the normalization bias", {rows});
  require_shape(inputs, projection, "the projection", {width, units});
  require_shape(inputs, projection_bias, "the projection bias", {width});
  return make_recurrent_types(*this, inputs.dtype(0), inputs.shape(input_projection)[0], batch, width, units);
}

void Recurrent::evaluate(const Inputs& inputs, Outputs outputs) const {
  const DoubleTensor x = DoubleTensor::from_tensor(inputs[input_projection]);
  const int64_t steps = x.shape[0];
  const int64_t batch = x.shape[1];
  const auto write_row = [](TensorRef output, int64_t row, const Vector& values) {
    for (size_t j = 0; j < values.size(); ++j) output.set_double(row * values.size() + j, values[j]);
  };
  CellStepper stepper(*this, inputs);
  const Vector zeros(stepper.hidden().size());
  for (int64_t n = 0; n < batch; ++n) {
    const int64_t length = inputs.has(lengths) ? inputs[lengths].get_int64(n) : steps;
    INTARSIA_REQUIRE(length >= 0 && length <= steps, "sequence length must be in [0, {}], got {}", steps, length);
    stepper.start_sequence(n);
    for (int64_t i = 0; i < length; ++i) {
      const int64_t row = (reverse ? length - 1 - i : i) * batch + n;
      stepper.step(&x.values[row * x.shape[2]]);
      write_row(outputs[0], row, stepper.hidden());
    }
    for (int64_t t = length; t < steps; ++t) write_row(outputs[0], t * batch + n, zeros);
    write_row(outputs[1], n, stepper.hidden());
    if (cell == RecurrentCell::lstm) write_row(outputs[2], n, stepper.cell());
  }
}

Attributes Recurrent::attributes() const {
  Attributes result{
      {"activations", std::vector{std::string(gate_activation.name()), std::string(candidate_activation.name()),
                                  std::string(output_activation.name())}}};
  if (reverse) result.push_back({"reverse", int64_t{1}});
  if (linear_before_reset) result.push_back({"linear_before_reset", int64_t{1}});
  if (couple_gates) result.push_back({"couple_gates", int64_t{1}});
  if (std::isfinite(gate_clip)) result.push_back({"gate_clip", gate_clip});
  if (std::isfinite(cell_clip)) result.push_back({"cell_clip", cell_clip});
  if (std::isfinite(projection_clip)) result.push_back({"projection_clip", projection_clip});
  return result;
}

}  // namespace intarsia::ops
