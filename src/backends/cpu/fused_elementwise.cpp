#include "backends/cpu/fused_elementwise.h"

#include <algorithm>
#include <utility>

#include "backends/cpu/row_partition.h"
#include "backends/cpu/strided_copy.h"
#include "base/aligned_buffer.h"
#include "base/checked_math.h"

namespace intarsia::cpu {
namespace {

// A float32 chunk is 4 KiB, so a few of them leave most of the L1 cache to the streams.
constexpr int64_t chunk_elements = 1024;

}  // namespace

/// Iterates over the shape in chunks: `step_` indices of `split_axis_`, with all later axes. Each instruction reads and
/// writes slots. A slot is either a stream (a cursor into one of the task's views) or a register in scratch. A stream
/// that is not contiguous within a chunk is staged through a register.
class FusedElementwiseKernel final : public Kernel {
 public:
  /// `streams` lists the values that have views: the task's inputs (tables last), then its outputs.
  FusedElementwiseKernel(const FusedElementwise& fused, std::span<const FusedElementwise::Value> streams,
                         const Task& task, const kernels::Kernels& kernels)
      : input_count_(task.inputs.size()), stream_count_(streams.size()) {
    std::vector<Layout> layouts;
    layouts.reserve(stream_count_);
    for (const auto* views : {&task.inputs, &task.outputs}) {
      for (const BufferView& view : *views) {
        const bool is_table = fused.values_[streams[layouts.size()]].is_table;
        layouts.push_back(is_table ? Layout{}.broadcast_to(task.outputs[0].layout.shape) : view.layout);
        if (is_table) table_mask_ |= uint64_t{1} << (layouts.size() - 1);
      }
    }
    coalesce_axes(layouts);
    indices_per_row_ = layouts[0].shape[0] / task.rows;
    select_chunk_shape(layouts[0].shape);
    for (size_t axis = 0; axis <= split_axis_; ++axis) {
      for (size_t i = 0; i < stream_count_; ++i) {
        byte_steps_.push_back(layouts[i].strides[axis] * (axis == split_axis_ ? step_ : 1) *
                              static_cast<int64_t>(size_of(fused.values_[streams[i]].dtype)));
      }
    }
    assign_slots(fused, streams, layouts, kernels);
  }

  int64_t scratch_bytes() const { return scratch_bytes_; }
  int64_t row_multiple() const {
    return split_axis_ == 0 ? ceil_div(buffer_alignment, indices_per_row_ * inner_size_) : 1;
  }
  int64_t staged_stream_count() const { return std::ssize(loads_) + std::ssize(stores_); }

  void run(const KernelArgs& args, Range rows, Range /*column_blocks*/) const override {
    std::byte* slots[2 * FusedElementwise::capacity];
    for (size_t i = 0; i < register_offsets_.size(); ++i)
      slots[stream_count_ + i] = args.scratch<std::byte>() + register_offsets_[i];
    while (rows.begin < rows.end) {
      int64_t end = rows.end;
      for (size_t i = 0; i < stream_count_; ++i) {
        const kernels::RowBuffer operand = i < input_count_ ? args.input_rows(i) : args.output_rows(i - input_count_);
        slots[i] = (table_mask_ >> i & 1) != 0 ? operand.base : operand.at<std::byte>(rows.begin);
        end = operand.get_contiguous_end(rows.begin, end);
      }
      const int64_t count = (end - rows.begin) * indices_per_row_;
      split_axis_ == 0 && count <= step_ ? run_chunk(slots, count, true) : run_axis(slots, 0, count);
      rows.begin = end;
    }
  }

 private:
  struct Instruction {
    kernels::ElementwiseFn fn;
    uint8_t operands[3];
    uint8_t result;
    kernels::ElementwiseParams parameters;
  };
  struct StagingCopy {
    StridedCopy copy;
    uint8_t from, to;
    bool is_broadcast;  ///< Whether all chunks along the split axis hold the same elements.
  };

  void select_chunk_shape(const Shape& shape) {
    split_axis_ = shape.size() - 1;
    while (split_axis_ > 0 && inner_size_ * shape[split_axis_] <= chunk_elements) inner_size_ *= shape[split_axis_--];
    // Round down to a multiple of the vector width, if the chunk holds enough indices.
    step_ = chunk_elements / inner_size_;
    const int64_t vector_steps = 16 / std::min<int64_t>(inner_size_ & -inner_size_, 16);
    if (step_ > vector_steps) step_ -= step_ % vector_steps;
    step_ = std::min(step_, shape[split_axis_]);
    loop_dims_.assign(shape.begin(), shape.begin() + split_axis_ + 1);
  }

  Layout get_chunk_layout(const Layout& layout) const {
    Layout chunk{{layout.shape.begin() + split_axis_, layout.shape.end()},
                 {layout.strides.begin() + split_axis_, layout.strides.end()}};
    chunk.shape[0] = step_;
    if (step_ == 1) chunk.strides[0] = 0;
    return chunk;
  }

  uint8_t allocate_register(DataType dtype) {
    register_offsets_.push_back(scratch_bytes_);
    scratch_bytes_ += round_up(step_ * inner_size_ * size_of(dtype), buffer_alignment);
    return stream_count_ + register_offsets_.size() - 1;
  }

  void assign_slots(const FusedElementwise& fused, std::span<const FusedElementwise::Value> streams,
                    std::span<const Layout> layouts, const kernels::Kernels& kernels) {
    const auto& values = fused.values_;
    uint8_t slots[FusedElementwise::capacity] = {};
    size_t last_use[FusedElementwise::capacity] = {};
    uint64_t contiguous_mask = 0;
    uint64_t scalar_mask = 0;
    for (size_t v = 0; v < values.size(); ++v) {
      for (int i = 0; i < values[v].operand_count; ++i) {
        last_use[values[v].operands[i]] = v;
        if (!values[v].op_kernel.supports_scalars) contiguous_mask |= uint64_t{1} << values[v].operands[i];
      }
    }

    for (size_t index = 0; index < stream_count_; ++index) {
      const auto stream = static_cast<uint8_t>(index);
      const FusedElementwise::Value v = streams[stream];
      slots[v] = stream;
      if (values[v].is_table) continue;
      const Layout chunk = get_chunk_layout(layouts[stream]);
      if (chunk.is_dense()) continue;
      if ((contiguous_mask >> v & 1) == 0 && std::ranges::all_of(chunk.strides, std::logical_not())) {
        scalar_mask |= uint64_t{1} << v;
        continue;
      }
      slots[v] = allocate_register(values[v].dtype);
      const Layout dense = Layout::make_dense(chunk.shape);
      const int64_t size = size_of(values[v].dtype);
      if (stream < input_count_) {
        loads_.push_back({{chunk, dense, size, kernels}, stream, slots[v], layouts[stream].strides[split_axis_] == 0});
      } else {
        stores_.push_back({{dense, chunk, size, kernels}, slots[v], stream, false});
      }
    }

    // An intermediate result reuses the register of a dead value with the same element size.
    std::vector<size_t> in_registers;
    instructions_.reserve(values.size() - input_count_);
    for (size_t v = 0; v < values.size(); ++v) {
      const FusedElementwise::Entry& entry = values[v];
      if (!entry.op_kernel.fn) continue;
      if (!entry.view) {
        const auto reusable = std::ranges::find_if(in_registers, [&](size_t occupant) {
          return last_use[occupant] <= v && size_of(values[occupant].dtype) == size_of(entry.dtype);
        });
        if (reusable == in_registers.end()) {
          slots[v] = allocate_register(entry.dtype);
          in_registers.push_back(v);
        } else {
          slots[v] = slots[std::exchange(*reusable, v)];
        }
      }
      Instruction& instruction =
          instructions_.emplace_back(Instruction{entry.op_kernel.fn, {}, slots[v], entry.op_kernel.parameters});
      for (int i = 0; i < entry.operand_count; ++i) {
        instruction.operands[i] = slots[entry.operands[i]];
        instruction.parameters.scalar_mask |= (scalar_mask >> entry.operands[i] & 1) << i;
      }
    }
  }

  void run_axis(std::byte** slots, size_t axis, int64_t count) const {
    const int64_t* byte_steps = &byte_steps_[axis * stream_count_];
    const int64_t step = axis == split_axis_ ? step_ : 1;
    int64_t step_count = 0;
    for (;; count -= step, ++step_count) {
      axis == split_axis_ ? run_chunk(slots, std::min(step, count), step_count == 0)
                          : run_axis(slots, axis + 1, loop_dims_[axis + 1]);
      if (count <= step) break;
      for (size_t i = 0; i < stream_count_; ++i) slots[i] += byte_steps[i];
    }
    if (axis == 0) return;
    for (size_t i = 0; i < stream_count_; ++i) slots[i] -= step_count * byte_steps[i];
  }

  void run_chunk(std::byte* const* slots, int64_t count, bool is_first) const {
    for (const StagingCopy& load : loads_) {
      if (is_first || !load.is_broadcast) load.copy.run(slots[load.from], slots[load.to], count);
    }
    for (const auto& [fn, operands, result, parameters] : instructions_) {
      fn(slots[operands[0]], slots[operands[1]], slots[operands[2]], slots[result], count * inner_size_, parameters);
    }
    for (const StagingCopy& store : stores_) store.copy.run(slots[store.from], slots[store.to], count);
  }

  size_t input_count_;
  size_t stream_count_;
  uint64_t table_mask_ = 0;
  int64_t indices_per_row_ = 1;  // First-axis indices per task row.
  size_t split_axis_ = 0;
  int64_t step_ = 1;
  int64_t inner_size_ = 1;
  std::vector<Instruction> instructions_;
  std::vector<StagingCopy> loads_;
  std::vector<StagingCopy> stores_;
  std::vector<int64_t> register_offsets_;  // Byte offsets in scratch.
  int64_t scratch_bytes_ = 0;
  Shape loop_dims_;
  std::vector<int64_t> byte_steps_;  // In bytes, [axis <= split_axis_][stream].
};

FusedElementwise::Value FusedElementwise::add_input(BufferView view) {
  values_.push_back({.dtype = view.dtype, .view = std::move(view)});
  return static_cast<Value>(values_.size() - 1);
}

FusedElementwise::Value FusedElementwise::add_table(BufferView view) {
  const Value table = add_input(std::move(view));
  values_[table].is_table = true;
  return table;
}

FusedElementwise::Value FusedElementwise::add_op(const ElementwiseKernel& op_kernel, std::span<const Value> operands,
                                                 DataType result) {
  Entry& entry =
      values_.emplace_back(Entry{.dtype = result, .op_kernel = op_kernel, .operand_count = int(operands.size())});
  std::ranges::copy(operands, entry.operands);
  if (op_kernel.swaps_operands) std::swap(entry.operands[0], entry.operands[1]);
  return static_cast<Value>(values_.size() - 1);
}

void FusedElementwise::add_output(Value value, BufferView view) { values_[value].view = std::move(view); }

void FusedElementwise::fuse_quantized_add(Entry& entry, const kernels::Kernels& kernels) {
  if (entry.operand_count != 1 || is_floating(entry.dtype)) return;
  const Entry& producer = values_[entry.operands[0]];
  const bool has_clip = producer.op_kernel.fn == kernels.f32_elementwise.clip;
  const Entry& sum = has_clip ? values_[producer.operands[0]] : producer;
  if (sum.op_kernel.fn != kernels.f32_elementwise.add) return;
  const Entry& a = values_[sum.operands[0]];
  const Entry& b = values_[sum.operands[1]];
  const ElementwiseKernel op_kernel = select_quantized_add(
      a.op_kernel, b.op_kernel, has_clip ? &producer.op_kernel : nullptr, entry.op_kernel, entry.dtype, kernels);
  if (!op_kernel.fn) return;
  entry.op_kernel = op_kernel;
  entry.operands[0] = a.operands[0];
  entry.operands[1] = b.operands[0];
  entry.operand_count = 2;
}

void FusedElementwise::remove_dead_ops() {
  uint64_t used = 0;
  for (size_t v = size(); v-- > 0;) {
    Entry& entry = values_[v];
    if (!entry.view && !has_bit(used, v)) entry = {entry.dtype};
    for (int i = 0; i < entry.operand_count; ++i) used |= uint64_t{1} << entry.operands[i];
  }
}

Task FusedElementwise::make_task(const kernels::Kernels& kernels) && {
  for (Entry& entry : values_) fuse_quantized_add(entry, kernels);
  remove_dead_ops();
  std::vector<Value> streams;
  std::vector<BufferView> views;
  streams.reserve(size());
  views.reserve(size());
  const auto add_stream = [&](Value value) {
    streams.push_back(value);
    views.push_back(std::move(*values_[value].view));
  };
  const auto count = static_cast<Value>(size());
  for (Value v = 0; v < count; ++v) {
    if (!values_[v].op_kernel.fn && values_[v].view && !values_[v].is_table) add_stream(v);
  }
  size_t input_count = views.size();
  // The last result is output 0, because only output 0 may overwrite an input.
  for (Value v = count; v-- > 0;) {
    if (values_[v].op_kernel.fn && values_[v].view) add_stream(v);
  }
  const bool ends_in_output = streams[input_count] == count - 1;

  Task task{.name = "elementwise", .is_row_wise = partition_by_rows(views)};
  task.outputs.assign(std::move_iterator(views.begin() + input_count), std::move_iterator(views.end()));
  views.resize(input_count);
  task.inputs = std::move(views);
  for (size_t i = 0; i < input_count; ++i) {
    if (task.inputs[i].layout.strides[0] == 0) task.whole_inputs |= uint64_t{1} << i;
    if (ends_in_output) task.in_place_inputs |= uint64_t{1} << i;
  }
  int64_t cycles = 0;
  for (Value v = 0; v < count; ++v) {
    if (values_[v].op_kernel.fn) cycles += values_[v].op_kernel.cycles;
    if (!values_[v].is_table) continue;
    task.whole_inputs |= uint64_t{1} << input_count;
    streams.insert(streams.begin() + input_count++, v);
    task.inputs.push_back(std::move(*values_[v].view));
  }

  const Layout& layout = task.outputs[0].layout;
  task.rows = layout.shape[0];
  auto kernel = std::make_unique<FusedElementwiseKernel>(*this, streams, task, kernels);
  task.row_multiple = kernel->row_multiple();
  task.scratch_bytes = kernel->scratch_bytes();
  task.cycles = (cycles + 2 * kernel->staged_stream_count()) * (layout.element_count() / kernels.lanes);
  task.kernel = std::move(kernel);
  return task;
}

}  // namespace intarsia::cpu
