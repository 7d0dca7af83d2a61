#include "ops/attention/attention.h"

#include <algorithm>
#include <array>

#include "backends/cpu/lowering.h"
#include "base/checked_math.h"
#include "ir/shapes.h"
#include "kernels/attention/attention.h"
#include "kernels/copy/copy.h"
#include "kernels/elementwise/elementwise.h"
#include "kernels/gemm/gemm.h"
#include "ops/shape/transpose.h"

namespace intarsia::cpu {
namespace {

// A multiple of the vector and tile sizes. The scores of this many keys and 64 queries fill half of a 48 KiB L1 cache.
constexpr int64_t keys_per_block = 96;

/// Flash attention. Each task row is one panel of queries of one head.
///
/// The computation is transposed, with one query per vector lane: scores = k @ transpose(q), then transpose(v) @
/// weights. Thus k and v are read in place, the weights are produced already packed, and the softmax needs no
/// horizontal reduction. Keys are processed in blocks with an online softmax.
class AttentionKernel final : public Kernel {
 public:
  enum OperandIndex { q, k, v, mask, output, operand_count };

  AttentionKernel(const ops::Attention& op, const Task& task, const kernels::Kernels& kernels)
      : op_(op), kernels_(kernels), has_mask_(task.inputs.size() > mask) {
    const auto get_layout = [&](int operand) -> const Layout& {
      return operand < std::ssize(task.inputs) && operand != output ? task.inputs[operand].layout
                                                                    : task.outputs[0].layout;
    };
    const size_t batch_axes = get_layout(output).shape.size() - 2;
    query_count_ = get_layout(q).shape[batch_axes];
    key_count_ = get_layout(k).shape[batch_axes];
    head_size_ = get_layout(q).shape.back();
    value_head_size_ = get_layout(v).shape.back();
    for (int operand = 0; operand < operand_count; ++operand)
      row_strides_[operand] = get_layout(operand).strides[batch_axes];
    mask_key_stride_ = get_layout(mask).strides.back();
    panel_width_ = std::min<int64_t>(round_up(query_count_, kernels.lanes), kernels.gemm.nr);

    std::vector<int64_t> index(batch_axes);
    do {
      auto& offsets = head_offsets_.emplace_back();
      for (int operand = 0; operand < operand_count; ++operand) {
        for (size_t axis = 0; axis < batch_axes; ++axis)
          offsets[operand] += index[axis] * get_layout(operand).strides[axis];
      }
    } while (intarsia::increment_index(index, std::span(get_layout(output).shape).first(batch_axes)));
    for (int64_t key = 0; key < std::min(key_count_, keys_per_block) && !is_decode_path(); ++key) {
      value_segments_.push_back({key * row_strides_[v], key * row_strides_[v] + 1});
    }
  }

  void set_task_costs(Task& task) const {
    task.rows = std::ssize(head_offsets_) * panel_count();
    task.multiply_adds =
        checked_mul(checked_mul(std::ssize(head_offsets_) * query_count_, key_count_), head_size_ + value_head_size_);
    task.cycles = task.multiply_adds / kernels_.lanes * (is_decode_path() ? 2 : 1);
    const int64_t floats =
        is_decode_path() ? key_count_
                         : (head_size_ + value_head_size_ + std::min(key_count_, keys_per_block) + 2) * panel_width_;
    task.scratch_bytes = floats * int64_t{sizeof(float)};
  }

  void run(const KernelArgs& args, Range rows, Range /*column_blocks*/) const override {
    for (int64_t row = rows.begin; row < rows.end; ++row) {
      const int64_t head = row / panel_count();
      const int64_t begin = row % panel_count() * panel_width_;
      const int64_t end = std::min(begin + panel_width_, query_count_);
      for (int64_t first = begin; first < end; first += is_decode_path() ? 1 : panel_width_) {
        const auto get_offset = [&](OperandIndex operand) {
          return head_offsets_[head][operand] + first * row_strides_[operand];
        };
        const Operands operands{args.input<float>(q) + get_offset(q), args.input<float>(k) + head_offsets_[head][k],
                                args.input<float>(v) + head_offsets_[head][v],
                                has_mask_ ? args.input<float>(mask) + get_offset(mask) : nullptr,
                                args.output<float>() + get_offset(output)};
        is_decode_path() ? attend_single_query(operands, first, args.scratch<float>())
                         : attend_panel(operands, first, end - first, args.scratch<float>());
      }
    }
  }

 private:
  /// Operand pointers, offset to the first query.
  struct Operands {
    const float *q, *k, *v, *mask;
    float* output;
  };

  int64_t panel_count() const { return ceil_div(query_count_, panel_width_); }
  /// Whether the queries would leave most vector lanes unused, and so are processed one at a time.
  bool is_decode_path() const { return query_count_ * 4 <= kernels_.lanes; }
  int64_t get_causal_limit(int64_t query) const { return op_.causal ? std::min(query + 1, key_count_) : key_count_; }

  void attend_single_query(const Operands& operands, int64_t query, float* scratch) const {
    kernels_.attention.attend_single_query({operands.q, operands.k, operands.v, operands.mask, get_causal_limit(query),
                                            head_size_, value_head_size_, row_strides_[k], row_strides_[v],
                                            mask_key_stride_, static_cast<float>(op_.scale), op_.zero_masked_rows,
                                            scratch, operands.output});
  }

  void attend_panel(const Operands& operands, int64_t first, int64_t count, float* scratch) const {
    const int64_t width = round_up(count, kernels_.lanes);
    float* packed = scratch + 2 * width;
    kernels::ScoreBlock block{.scores = packed + (head_size_ + value_head_size_) * width,
                              .width = width,
                              .key_bias_stride = mask_key_stride_,
                              .row_max = scratch,
                              .row_sum = scratch + width,
                              .values = packed + head_size_ * width,
                              .value_rows = value_head_size_};
    const auto as_bytes = [](const float* floats) { return reinterpret_cast<const std::byte*>(floats); };
    const auto scale = static_cast<float>(op_.scale);
    kernels_.gemm.pack(as_bytes(operands.q), head_size_, 1, count, row_strides_[q], packed);
    kernels_.f32_elementwise.mul(as_bytes(packed), as_bytes(&scale), nullptr, reinterpret_cast<std::byte*>(packed),
                                 head_size_ * width, {.scalar_mask = 0b10});

    const kernels::Segment full_k{0, head_size_};
    const bool has_per_query_mask = operands.mask && row_strides_[mask] != 0;
    for (int64_t key = 0, end = get_causal_limit(first + count - 1); key < end; key += keys_per_block) {
      block.key_count = std::min(end - key, keys_per_block);
      block.is_first = key == 0;
      block.causal_limit = op_.causal ? first + 1 - key : block.key_count;
      if (has_per_query_mask) {
        kernels_.gemm.pack(as_bytes(operands.mask + key * mask_key_stride_), block.key_count, mask_key_stride_, count,
                           row_strides_[mask], block.scores);
      } else if (operands.mask) {
        block.key_bias = operands.mask + key * mask_key_stride_;
      }
      kernels_.gemm.multiply(
          {.a = operands.k + key * row_strides_[k],
           .a_layout = {.count = block.key_count, .stride = row_strides_[k], .segments = &full_k, .segment_count = 1},
           .packed_b = packed,
           .n = width,
           .c = block.scores,
           .c_stride = width,
           .residual = has_per_query_mask ? block.scores : nullptr,
           .residual_stride = width});
      kernels_.attention.online_softmax_update(block);
      kernels_.gemm.multiply({.a = operands.v + key * row_strides_[v],
                              .a_layout = {.count = value_head_size_,
                                           .stride = 1,
                                           .segments = value_segments_.data(),
                                           .segment_count = block.key_count},
                              .packed_b = block.scores,
                              .n = width,
                              .c = block.values,
                              .c_stride = width,
                              .residual = block.is_first ? nullptr : block.values,
                              .residual_stride = width});
    }
    kernels_.attention.normalize_output(block, op_.zero_masked_rows);
    constexpr int64_t size = sizeof(float);
    const kernels::CopyBlock transpose_block{.rows = {count, size, row_strides_[output] * size},
                                             .columns = {value_head_size_, width * size, size}};
    kernels_.copy.select_kernel(transpose_block, size)(as_bytes(block.values),
                                                       reinterpret_cast<std::byte*>(operands.output), transpose_block);
  }

  ops::Attention op_;
  const kernels::Kernels& kernels_;
  bool has_mask_;
  int64_t query_count_, key_count_, head_size_, value_head_size_, panel_width_, mask_key_stride_;
  std::array<int64_t, operand_count> row_strides_;
  std::vector<std::array<int64_t, operand_count>> head_offsets_;
  std::vector<kernels::Segment> value_segments_;
};

/// Allocates the output in the layout of an immediately following Transpose, so that merging the heads is zero-copy.
BufferView allocate_attention_output(TensorId tensor, Lowering& lowering) {
  const Shape& shape = lowering.shape(tensor);
  const ShapedNode* next = lowering.next_node();
  const auto* transpose = next ? next->node->op.as<ops::Transpose>() : nullptr;
  if (!transpose || next->inputs[0] != tensor || transpose->permutation.empty() ||
      transpose->permutation.back() != std::ssize(shape) - 1) {
    return lowering.output(tensor, shape);
  }
  std::vector<int64_t> inverse(shape.size());
  for (size_t axis = 0; axis < shape.size(); ++axis)
    inverse[normalize_axis(transpose->permutation[axis], std::ssize(shape))] = axis;
  BufferView view = lowering.allocate_temporary(DataType::float32, lowering.shape(next->outputs[0]));
  view.layout = view.layout.permute_axes(inverse);
  lowering.set_view(tensor, view);
  return view;
}

void lower_attention(const ShapedNode& node, Lowering& lowering) {
  const Shape& result = lowering.shape(node.outputs[0]);
  const TensorType& keys = lowering.type(node.inputs[1]);
  if (keys.dtype != DataType::float32 || keys.element_count() == 0) return lowering.add_reference_task(node);
  const int64_t key_count = keys.shape[keys.rank() - 2];
  if (lowering.shape(node.inputs[2]).end()[-2] != key_count) return lowering.add_reference_task(node);
  const int64_t query_count = result.end()[-2];
  const int64_t matrix_dims[][2] = {{query_count, keys.shape.back()},
                                    {key_count, keys.shape.back()},
                                    {key_count, result.back()},
                                    {query_count, key_count}};

  Task task{.name = "attention"};
  for (size_t i = 0; i < std::size(matrix_dims) && node.has_input(i); ++i) {
    const TensorId tensor = node.inputs[i];
    BufferView view =
        i == AttentionKernel::mask ? lowering.input(tensor) : lowering.input(tensor, lowering.shape(tensor));
    Shape shape = result;
    std::ranges::copy(matrix_dims[i], shape.end() - 2);
    view.layout = view.layout.broadcast_to(shape);
    task.inputs.push_back(std::move(view));
  }
  task.outputs = {allocate_attention_output(node.outputs[0], lowering)};
  auto kernel = std::make_unique<AttentionKernel>(*node.node->op.as<ops::Attention>(), task, lowering.kernels());
  kernel->set_task_costs(task);
  task.kernel = std::move(kernel);
  lowering.add_task(std::move(task));
}

bool supports_attention(const Node& node) {
  return node.op.as<ops::Attention>() && node.inputs[0]->type.dtype == DataType::float32;
}

}  // namespace

extern constinit const KernelRegistration attention_registration = {supports_attention,
                                                                    make_stateless_op_kernel<lower_attention>};

}  // namespace intarsia::cpu
