#pragma once

#include "ops/elementwise/unary.h"

namespace intarsia::ops {

enum class RecurrentCell { rnn, gru, lstm };

/// One direction of a recurrent layer over T time steps of N sequences: (see `Input`) -> (y [T, N, P], final hidden
/// state [N, P], and for an LSTM the final cell state [N, H]).
///
/// The input projection is a separate MatMul over all time steps, passed as `input_projection`. There are G gates of H
/// units each, and P equals H unless there is a `projection`. With x the input projection of one time step, h the
/// hidden state, R the weights, f, g and k the three activations, and s = x + R h:
///
///   rnn                 h = g(s)
///   gru (z, r, n)       h = (1 - f(s_z)) * n + f(s_z) * h, where n = g(x_n + R_n (f(s_r) * h) + candidate_bias)
///                       or, if `linear_before_reset`,            n = g(x_n + f(s_r) * (R_n h + candidate_bias))
///   lstm (i, o, f, c)   cell = f(s_f) * cell + f(s_i) * g(s_c);  h = f(s_o) * k(cell)
struct Recurrent {
  enum Input {
    input_projection,  ///< [T, N, G * H], biases included.
    weights,           ///< [G * H, P]. The inputs after it are optional.
    initial_hidden,    ///< [N, P]; zeros by default.
    initial_cell,      ///< LSTM: [N, H]; zeros by default.
    candidate_bias,    ///< GRU: [H].
    lengths,           ///< [N] integers. Time steps past the length are skipped and output zeros.
    peepholes,         ///< LSTM: [3 * H]. Scales the old cell state into s_i and s_f, and the new into s_o.
    norm_scale,        ///< LSTM: [G * H]. Enables layer normalization of each gate, with epsilon 1e-8.
    norm_bias,         ///< LSTM: [G * H], added after the normalization.
    projection,        ///< LSTM: [P, H], applied to h.
    projection_bias,   ///< LSTM: [P].
    input_count
  };

  RecurrentCell cell = RecurrentCell::lstm;
  bool reverse = false;  ///< Runs from each sequence's last step. y keeps the input's order.
  Unary gate_activation{UnaryKind::sigmoid};
  Unary candidate_activation{UnaryKind::tanh};
  Unary output_activation{UnaryKind::tanh};
  bool linear_before_reset = false;
  bool couple_gates = false;  ///< LSTM: forget gate = 1 - input gate.
  /// Magnitude limits for the arguments of f and g, the cell state, and the projected h.
  double gate_clip = __builtin_inf();
  double cell_clip = __builtin_inf();
  double projection_clip = __builtin_inf();

  int64_t gate_count() const { return cell == RecurrentCell::rnn ? 1 : cell == RecurrentCell::gru ? 3 : 4; }

  std::string_view name() const;
  Types infer_unranked(const Inputs& inputs) const;
  Types infer(const Inputs& inputs) const;
  void evaluate(const Inputs& inputs, Outputs outputs) const;
  Attributes attributes() const;
  bool operator==(const Recurrent&) const = default;
};

}  // namespace intarsia::ops
