#include "kernels/recurrent/recurrent.h"

#include "kernels/simd/vector_math.h"

namespace intarsia::kernels::INTARSIA_ISA {
namespace {

// The accumulators of four gates times `batch_tile` sequences use half of the registers.
constexpr int batch_tile = vector_registers / 8;

HWY_INLINE Floats compute_sigmoid(Floats x) { return apply_sigmoid_gate(splat(1), x * splat(-log2_e)); }

HWY_NOINLINE Floats apply_activation(const CellActivation& function, Floats x) {
  x = clamp(x, splat(-function.clip), splat(function.clip));
  if (function.kind == CellActivation::sigmoid) return compute_sigmoid(x);
  if (function.kind == CellActivation::tanh) return compute_tanh(x);
  return clamp(hn::MulAdd(x, splat(function.slope), splat(function.offset)), splat(function.low), splat(function.high));
}

/// Computes time steps for `BatchTile` sequences. The state is padded to full vectors for store-to-load forwarding.
template <int BatchTile, bool HasCustomActivations = false>
class RecurrentCell {
 public:
  HWY_INLINE explicit RecurrentCell(const RecurrentParams& params)
      : params_(params),
        width_((params_.hidden_size + lanes - 1) / lanes * lanes),
        hidden_(params_.scratch),
        next_hidden_(hidden_ + BatchTile * width_),
        cell_(next_hidden_ + BatchTile * width_),
        reset_hidden_(cell_ + BatchTile * width_) {
    for_each_vector([&](int sequence, int64_t unit, const LaneMask& mask) {
      const int64_t state_index = sequence * params_.hidden_size + unit;
      store(params_.initial_hidden ? mask.load(params_.initial_hidden + state_index) : splat(0),
            hidden_ + get_state_offset(sequence, unit));
      store(params_.initial_cell ? mask.load(params_.initial_cell + state_index) : splat(0),
            cell_ + get_state_offset(sequence, unit));
    });
  }

  template <void (RecurrentCell::*Step)()>
  HWY_INLINE void run() {
    for (int64_t step = 0; step < params_.steps; ++step) {
      input_ = params_.input_projections + step * params_.input_step_stride;
      output_ = params_.output + step * params_.output_step_stride;
      (this->*Step)();
      is_reversed_ = !is_reversed_;
      float* const previous = hidden_;
      hidden_ = next_hidden_;
      next_hidden_ = previous;
    }
    for_each_vector([&](int sequence, int64_t unit, const LaneMask& mask) {
      const int64_t state_index = sequence * params_.hidden_size + unit;
      mask.store(load(hidden_ + get_state_offset(sequence, unit)), params_.last_hidden + state_index);
      if (params_.last_cell)
        mask.store(load(cell_ + get_state_offset(sequence, unit)), params_.last_cell + state_index);
    });
  }

  HWY_INLINE void step_rnn() {
    multiply_gates<1, 0, 1>(hidden_, [&](const HiddenVector& vector, const Floats(&acc)[1]) {
      store_hidden(vector, activate_candidate(acc[0] + load_projection(vector, 0)));
    });
  }

  HWY_INLINE void step_gru() {
    // GRU has no cell state, so `cell_` stores the update gate.
    multiply_gates<3, 0, 2>(hidden_, [&](const HiddenVector& vector, const Floats(&acc)[2]) {
      store(activate_gate(acc[0] + load_projection(vector, 0)), cell_ + vector.state_offset);
      store(activate_gate(acc[1] + load_projection(vector, 1)) * load(hidden_ + vector.state_offset),
            reset_hidden_ + vector.state_offset);
    });
    multiply_gates<3, 2, 1>(reset_hidden_, [&](const HiddenVector& vector, const Floats(&acc)[1]) {
      update_gru_hidden(vector, load(cell_ + vector.state_offset),
                        acc[0] + (load_projection(vector, 2) + load(params_.candidate_bias + vector.unit)));
    });
  }

  HWY_INLINE void step_gru_linear_before_reset() {
    multiply_gates<3, 0, 3>(hidden_, [&](const HiddenVector& vector, const Floats(&acc)[3]) {
      const Floats reset = activate_gate(acc[1] + load_projection(vector, 1));
      update_gru_hidden(
          vector, activate_gate(acc[0] + load_projection(vector, 0)),
          hn::MulAdd(reset, acc[2] + load(params_.candidate_bias + vector.unit), load_projection(vector, 2)));
    });
  }

  HWY_INLINE void step_lstm() {
    multiply_gates<4, 0, 4>(hidden_, [&](const HiddenVector& vector, const Floats(&acc)[4]) {
      const Floats gated_candidate =
          activate_gate(acc[0] + load_projection(vector, 0)) * activate_candidate(acc[3] + load_projection(vector, 3));
      const Floats unclipped = hn::MulAdd(activate_gate(acc[2] + load_projection(vector, 2)),
                                          load(cell_ + vector.state_offset), gated_candidate);
      const Floats cell = clamp(unclipped, splat(-params_.cell_clip), splat(params_.cell_clip));
      store(cell, cell_ + vector.state_offset);
      store_hidden(vector, activate_gate(acc[1] + load_projection(vector, 1)) * activate_output(cell));
    });
  }

 private:
  /// One vector of one sequence's hidden units.
  struct HiddenVector {
    int sequence;
    int64_t unit;
    int64_t state_offset;
    LaneMask mask;
  };

  HWY_INLINE Floats activate_gate(Floats x) const {
    return HasCustomActivations ? apply_activation(params_.activations[0], x) : compute_sigmoid(x);
  }
  HWY_INLINE Floats activate_candidate(Floats x) const {
    return HasCustomActivations ? apply_activation(params_.activations[1], x) : compute_tanh(x);
  }
  HWY_INLINE Floats activate_output(Floats x) const {
    return HasCustomActivations ? apply_activation(params_.activations[2], x) : compute_tanh(x);
  }

  HWY_INLINE int64_t get_state_offset(int sequence, int64_t unit) const { return sequence * width_ + unit; }

  template <typename Body>
  HWY_INLINE void for_each_vector(const Body& body) const {
    for (int sequence = 0; sequence < params_.batch_size; ++sequence) {
      for (int64_t unit = 0; unit < params_.hidden_size; unit += lanes)
        body(sequence, unit, LaneMask(min(params_.hidden_size - unit, lanes)));
    }
  }

  HWY_INLINE Floats load_projection(const HiddenVector& vector, int gate) const {
    return vector.mask.load(input_ + vector.sequence * params_.input_sequence_stride + gate * params_.hidden_size +
                            vector.unit);
  }

  HWY_INLINE void store_hidden(const HiddenVector& vector, Floats hidden) const {
    store(hidden, next_hidden_ + vector.state_offset);
    vector.mask.store(hidden, output_ + vector.sequence * params_.output_sequence_stride + vector.unit);
  }

  HWY_INLINE void update_gru_hidden(const HiddenVector& vector, Floats update_gate, Floats candidate_input) const {
    const Floats candidate = activate_candidate(candidate_input);
    store_hidden(vector,
                 hn::MulAdd(candidate, splat(1) - update_gate, update_gate * load(hidden_ + vector.state_offset)));
  }

  /// Multiplies `state` by the weights of gates [First, First + Count), and calls `epilogue(vector, acc)` for each
  /// hidden vector.
  template <int Gates, int First, int Count, typename Epilogue>
  HWY_INLINE void multiply_gates(const float* state, const Epilogue& epilogue) const {
    // Fewer than eight accumulators cannot hide the FMA latency, so each is then split into several chains.
    constexpr int chain_count = BatchTile * Count > 6 ? 1 : BatchTile * Count > 2 ? 2 : 4;
    const int64_t gate_size = params_.hidden_size * lanes;
    // A partial tile repeats its last sequence.
    const float* states[BatchTile];
    INTARSIA_UNROLL
    for (int s = 0; s < BatchTile; ++s) states[s] = state + min(s, params_.batch_size - 1) * width_;
    for (int64_t progress = 0; progress < width_; progress += lanes) {
      const int64_t unit = is_reversed_ ? width_ - lanes - progress : progress;
      const float* weights = params_.weights + unit * params_.hidden_size * Gates + First * gate_size;
      Floats acc[chain_count * BatchTile][Count];
      INTARSIA_UNROLL
      for (int i = 0; i < chain_count * BatchTile * Count; ++i) acc[i / Count][i % Count] = splat(0);
      const auto accumulate = [&](int64_t k, int chain) {
        INTARSIA_UNROLL
        for (int gate = 0; gate < Count; ++gate) {
          const Floats weight = pin_to_register(load(weights + gate * gate_size + k * lanes));
          INTARSIA_UNROLL
          for (int s = 0; s < BatchTile; ++s) {
            Floats& accumulator = acc[chain * BatchTile + s][gate];
            accumulator = hn::MulAdd(splat(states[s][k]), weight, accumulator);
          }
        }
      };
      int64_t k = 0;
      for (; k + chain_count <= params_.hidden_size; k += chain_count) {
        INTARSIA_UNROLL
        for (int chain = 0; chain < chain_count; ++chain) accumulate(k + chain, chain);
      }
      for (; k < params_.hidden_size; ++k) accumulate(k, 0);
      INTARSIA_UNROLL
      for (int i = BatchTile * Count; i < chain_count * BatchTile * Count; ++i) {
        acc[i / Count % BatchTile][i % Count] += acc[i / Count][i % Count];
      }
      const LaneMask mask(min(params_.hidden_size - unit, lanes));
      INTARSIA_UNROLL
      for (int s = 0; s < BatchTile; ++s) {
        if (s == 0 || s < params_.batch_size) epilogue(HiddenVector{s, unit, get_state_offset(s, unit), mask}, acc[s]);
      }
    }
  }

  const RecurrentParams params_;
  int64_t width_;
  float *hidden_, *next_hidden_, *cell_, *reset_hidden_;
  // Steps traverse the weights in alternating order, to reuse the cached part when the weights exceed the cache.
  bool is_reversed_ = false;
  const float* input_ = nullptr;
  float* output_ = nullptr;
};

template <auto BatchedStep, auto SingleStep, auto CustomStep>
HWY_FLATTEN void run_sequences(const RecurrentParams& params) {
  if (params.activations) return RecurrentCell<1, true>(params).run<CustomStep>();
  if (params.batch_size > 1) return RecurrentCell<batch_tile>(params).run<BatchedStep>();
  RecurrentCell<1>(params).run<SingleStep>();
}

using BatchedCell = RecurrentCell<batch_tile>;
using SingleCell = RecurrentCell<1>;
using CustomActivationCell = RecurrentCell<1, true>;

}  // namespace

extern constinit const RecurrentKernels recurrent_kernels = {
    .batch_tile = batch_tile,
    .rnn = run_sequences<&BatchedCell::step_rnn, &SingleCell::step_rnn, &CustomActivationCell::step_rnn>,
    .gru = run_sequences<&BatchedCell::step_gru, &SingleCell::step_gru, &CustomActivationCell::step_gru>,
    .gru_linear_before_reset =
        run_sequences<&BatchedCell::step_gru_linear_before_reset, &SingleCell::step_gru_linear_before_reset,
                      &CustomActivationCell::step_gru_linear_before_reset>,
    .lstm = run_sequences<&BatchedCell::step_lstm, &SingleCell::step_lstm, &CustomActivationCell::step_lstm>,
};

}  // namespace intarsia::kernels::INTARSIA_ISA
