#include "ops/nn/recurrent.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "backends/cpu/lowering.h"
#include "base/aligned_buffer.h"
#include "base/checked_math.h"
#include "base/error.h"
#include "kernels/gemm/gemm.h"
#include "kernels/recurrent/recurrent.h"

namespace intarsia::cpu {
namespace {

using RecurrentInput = ops::Recurrent::Input;

std::optional<kernels::CellActivation> convert_activation(const ops::Unary& function, double clip) {
  using Cell = kernels::CellActivation;
  const auto bound = static_cast<float>(clip);
  const auto alpha = static_cast<float>(function.alpha);
  const auto beta = static_cast<float>(function.beta);
  switch (function.kind) {
    case ops::UnaryKind::sigmoid: return Cell{Cell::sigmoid, bound};
    case ops::UnaryKind::tanh: return Cell{Cell::tanh, bound};
    case ops::UnaryKind::hard_sigmoid: return Cell{Cell::clamped_linear, bound, alpha, beta, 0, 1};
    case ops::UnaryKind::clip: return Cell{Cell::clamped_linear, bound, 1, 0, alpha, beta};
    default: return std::nullopt;
  }
}

/// Returns nullopt if the kernel does not support one of the activations.
std::optional<std::array<kernels::CellActivation, 3>> convert_activations(const ops::Recurrent& op) {
  const auto gate = convert_activation(op.gate_activation, op.gate_clip);
  const auto candidate = convert_activation(op.candidate_activation, op.gate_clip);
  const auto output = convert_activation(op.output_activation, INFINITY);
  return gate && candidate && output ? std::optional(std::array{*gate, *candidate, *output}) : std::nullopt;
}

bool has_default_activations(const ops::Recurrent& op) {
  const ops::Recurrent defaults;
  return op.gate_activation == defaults.gate_activation && op.candidate_activation == defaults.candidate_activation &&
         op.output_activation == defaults.output_activation && op.gate_clip == defaults.gate_clip;
}

/// Each task row is one sequence. The inputs are the gates' input projections, then the `optional_inputs` that are
/// present.
class RecurrentKernel final : public Kernel {
 public:
  static constexpr RecurrentInput optional_inputs[] = {RecurrentInput::initial_hidden, RecurrentInput::initial_cell,
                                                       RecurrentInput::lengths};

  RecurrentKernel(const ShapedNode& node, const Task& task, const kernels::RecurrentParams& layer,
                  kernels::RecurrentFunction function, int64_t tile)
      : layer_(layer),
        function_(function),
        tile_(tile),
        reverse_(node.node->op.as<ops::Recurrent>()->reverse),
        has_cell_(task.outputs.size() > 2),
        length_type_(task.inputs.back().dtype),
        batch_size_(task.inputs[0].layout.shape[1]) {
    const Layout& x = task.inputs[0].layout;
    const Layout& y = task.outputs[0].layout;
    layer_.steps = x.shape[0];
    layer_.input_step_stride = x.strides[0];
    layer_.input_sequence_stride = x.strides[1];
    layer_.output_step_stride = y.strides[0];
    layer_.output_sequence_stride = y.strides[1];
    size_t input_index = 1;
    for (const RecurrentInput input : optional_inputs)
      input_indices_[input] = node.has_input(input) ? input_index++ : 0;
  }

  void run(const KernelArgs& args, Range rows, Range /*column_blocks*/) const override {
    if (input_indices_[RecurrentInput::lengths] != 0) return run_variable_length(args);
    for (int64_t first = rows.begin; first < rows.end; first += tile_) {
      run_sequences(args, first, std::min(rows.end - first, tile_), layer_.steps);
    }
  }

 private:
  void run_variable_length(const KernelArgs& args) const {
    const size_t input_index = input_indices_[RecurrentInput::lengths];
    for (int64_t sequence = 0; sequence < batch_size_; ++sequence) {
      const int64_t length = length_type_ == DataType::int32 ? args.input<int32_t>(input_index)[sequence]
                                                             : args.input<int64_t>(input_index)[sequence];
      INTARSIA_REQUIRE(length >= 0 && length <= layer_.steps, "sequence length must be in [0, {}], got {}",
                       layer_.steps, length);
      run_sequences(args, sequence, 1, length);
      float* y = args.output<float>() + sequence * layer_.output_sequence_stride;
      for (int64_t step = length; step < layer_.steps; ++step) {
        std::fill_n(y + step * layer_.output_step_stride, layer_.hidden_size, 0.0F);
      }
    }
  }

  void run_sequences(const KernelArgs& args, int64_t first, int64_t count, int64_t steps) const {
    const int64_t state_offset = first * layer_.hidden_size;
    const auto get_initial_state = [&](RecurrentInput input) {
      return input_indices_[input] == 0 ? nullptr : args.input<float>(input_indices_[input]) + state_offset;
    };
    const int64_t start = reverse_ ? std::max<int64_t>(steps - 1, 0) : 0;
    kernels::RecurrentParams params = layer_;
    params.steps = steps;
    params.batch_size = count;
    params.input_projections =
        args.input<float>(0) + start * params.input_step_stride + first * params.input_sequence_stride;
    params.output = args.output<float>() + start * params.output_step_stride + first * params.output_sequence_stride;
    params.input_step_stride *= reverse_ ? -1 : 1;
    params.output_step_stride *= reverse_ ? -1 : 1;
    params.initial_hidden = get_initial_state(RecurrentInput::initial_hidden);
    params.initial_cell = get_initial_state(RecurrentInput::initial_cell);
    params.last_hidden = args.output<float>(1) + state_offset;
    params.last_cell = has_cell_ ? args.output<float>(2) + state_offset : nullptr;
    params.scratch = args.scratch<float>();
    function_(params);
  }

  kernels::RecurrentParams layer_;
  kernels::RecurrentFunction function_;
  int64_t tile_;
  bool reverse_, has_cell_;
  DataType length_type_;
  int64_t batch_size_;
  size_t input_indices_[RecurrentInput::input_count] = {};
};

class RecurrentOpKernel final : public OpKernel {
 public:
  RecurrentOpKernel(const Node& node, const kernels::Kernels& kernels, PackedWeightCache* weight_cache)
      : op_(*node.op.as<ops::Recurrent>()),
        activations_(has_default_activations(op_) ? std::nullopt : convert_activations(op_)),
        units_(node.inputs[RecurrentInput::weights]->type.shape[1]),
        padded_units_(round_up(units_, kernels.lanes)),
        candidate_bias_(padded_units_ * sizeof(float)) {
    const std::byte* source = node.inputs[RecurrentInput::weights]->operand().data;
    weights_ = get_or_pack_bytes(
        weight_cache, op_.gate_count() * padded_units_ * units_ * sizeof(float), [&](std::byte* packed) {
          auto* target = reinterpret_cast<float*>(packed);
          for (int64_t unit = 0; unit < units_; unit += kernels.lanes) {
            for (int64_t gate = 0; gate < op_.gate_count(); ++gate, target += units_ * kernels.lanes) {
              kernels.gemm.pack(source + (gate * units_ + unit) * units_ * sizeof(float), units_, 1,
                                std::min<int64_t>(units_ - unit, kernels.lanes), units_, target);
            }
          }
        });
    std::fill_n(candidate_bias_.as<float>(), padded_units_, 0.0F);
    if (const Value* bias = node.input(RecurrentInput::candidate_bias)) {
      std::memcpy(candidate_bias_.data(), bias->operand().data, units_ * sizeof(float));
    }
  }

  bool has_packed(size_t input) const override {
    return input == RecurrentInput::weights || input == RecurrentInput::candidate_bias;
  }

  void lower(const ShapedNode& node, Lowering& lowering) const override {
    const kernels::RecurrentKernels& kernels = lowering.kernels().recurrent;
    const Shape& x = lowering.shape(node.inputs[0]);
    const int64_t tile = x[1] > 1 && !activations_ ? kernels.batch_tile : 1;
    Task task{.name = "recurrent",
              .inputs = {lowering.input(node.inputs[0], x)},
              .outputs = {lowering.output(node.outputs[0], lowering.shape(node.outputs[0]))},
              // Only a single-row task may throw.
              .rows = node.has_input(RecurrentInput::lengths) ? 1 : x[1],
              .row_multiple = tile,
              .cycles = x[0] * x[1] * (units_ + 16) * op_.gate_count() * padded_units_ / lowering.kernels().lanes,
              .multiply_adds = x[0] * x[1] * x[2] * units_,
              .weight_bytes = static_cast<int64_t>(weights_.bytes.size()),
              .scratch_bytes = kernels::RecurrentKernels::scratch_rows * tile * padded_units_ * int64_t{sizeof(float)}};
    for (const RecurrentInput input : RecurrentKernel::optional_inputs) {
      if (!node.has_input(input)) continue;
      task.inputs.push_back(lowering.input(node.inputs[input], {lowering.type(node.inputs[input]).element_count()}));
    }
    for (const TensorId state : std::span(node.outputs).subspan(1)) {
      task.outputs.push_back(lowering.output(state, {x[1] * units_}));
    }
    const kernels::RecurrentParams layer{.hidden_size = units_,
                                         .weights = weights_.as<float>(),
                                         .candidate_bias = candidate_bias_.as<float>(),
                                         .cell_clip = static_cast<float>(op_.cell_clip),
                                         .activations = activations_ ? activations_->data() : nullptr};
    task.kernel = std::make_unique<RecurrentKernel>(node, task, layer, select_function(kernels), tile);
    lowering.add_task(std::move(task));
  }

 private:
  kernels::RecurrentFunction select_function(const kernels::RecurrentKernels& kernels) const {
    if (op_.cell == ops::RecurrentCell::gru)
      return op_.linear_before_reset ? kernels.gru_linear_before_reset : kernels.gru;
    return op_.cell == ops::RecurrentCell::lstm ? kernels.lstm : kernels.rnn;
  }

  const ops::Recurrent& op_;
  std::optional<std::array<kernels::CellActivation, 3>> activations_;
  int64_t units_;
  int64_t padded_units_;
  PackedBytes weights_;
  AlignedBuffer candidate_bias_;
};

bool supports_recurrent(const Node& node) {
  const auto* op = node.op.as<ops::Recurrent>();
  if (!op) return false;
  const Value& weights = *node.inputs[RecurrentInput::weights];
  const Value* bias = node.input(RecurrentInput::candidate_bias);
  const Value* lengths = node.input(RecurrentInput::lengths);
  return convert_activations(*op) && !op->couple_gates && weights.constant && weights.type.dtype == DataType::float32 &&
         (!bias || bias->constant) &&
         (!lengths || lengths->type.dtype == DataType::int32 || lengths->type.dtype == DataType::int64) &&
         !node.input(RecurrentInput::peepholes) && !node.input(RecurrentInput::norm_scale) &&
         !node.input(RecurrentInput::projection) && has_valid_operands(node, 3);
}

}  // namespace

extern constinit const KernelRegistration recurrent_registration = {supports_recurrent,
                                                                    make_op_kernel<RecurrentOpKernel>};

}  // namespace intarsia::cpu
