#pragma once

#include <cstdint>

namespace intarsia::kernels {

/// An activation function whose input is first clamped to [-clip, clip].
struct CellActivation {
  enum Kind { sigmoid, tanh, clamped_linear };
  Kind kind = sigmoid;
  float clip = 0;
  float slope = 1, offset = 0, low = 0, high = 0;  ///< `clamped_linear` is clamp(slope * x + offset, low, high).
};

/// A batch of equal-length sequences for one recurrent layer, as defined by ops::Recurrent.
struct RecurrentParams {
  int64_t steps = 0;
  int64_t batch_size = 0;  ///< At most `RecurrentKernels::batch_tile`; 1 if `activations` is set.
  int64_t hidden_size = 0;
  /// [hidden vector][gate][hidden_size][lane]
  const float* weights = nullptr;
  const float* candidate_bias = nullptr;  ///< Padded to a multiple of the vector length.
  float cell_clip = 0;
  /// The gate, candidate and LSTM output activations. Null selects sigmoid, tanh and tanh, without clipping.
  const CellActivation* activations = nullptr;

  const float* input_projections = nullptr;
  int64_t input_step_stride = 0, input_sequence_stride = 0;
  float* output = nullptr;
  int64_t output_step_stride = 0, output_sequence_stride = 0;

  /// Initial and final states, [batch_size][hidden_size]. A null initial state means zeros.
  const float* initial_hidden = nullptr;
  const float* initial_cell = nullptr;
  float* last_hidden = nullptr;
  float* last_cell = nullptr;  ///< Null except for LSTM.

  /// `RecurrentKernels::scratch_rows` rows of round_up(hidden_size, lanes) floats per sequence. If `batch_size` > 1, it
  /// must be sized for `batch_tile` sequences.
  float* scratch = nullptr;
};

using RecurrentFunction = void (*)(const RecurrentParams& params);

struct RecurrentKernels {
  static constexpr int scratch_rows = 4;

  int batch_tile;  ///< Number of sequences that share each weight load.
  RecurrentFunction rnn, gru, gru_linear_before_reset, lstm;
};

}  // namespace intarsia::kernels
