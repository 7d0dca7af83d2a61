#include "backends/cpu/lowering.h"

#include <algorithm>

#include "backends/cpu/copy.h"
#include "backends/interface/reference_step.h"
#include "base/checked_math.h"
#include "base/error.h"
#include "ir/shapes.h"
#include "ops/shape/concat.h"

namespace intarsia::cpu {
namespace {

std::optional<BufferView> try_reshape_contiguous(const BufferView& view, const Shape& shape) {
  std::optional<Layout> layout = view.layout.try_reshape(shape);
  if (!layout || (!shape.empty() && shape.back() > 1 && layout->strides.back() != 1)) return std::nullopt;
  if (!shape.empty()) layout->strides.back() = 1;
  return BufferView{view.buffer, view.dtype, std::move(*layout)};
}

int64_t get_concat_axis(const ShapedNode& concat, const Shape& output_shape) {
  return normalize_axis(concat.node->op.as<ops::Concat>()->axis, std::ssize(output_shape));
}

}  // namespace

BufferView reshape_view(const BufferView& view, const Shape& shape) {
  return {view.buffer, view.dtype, view.layout.try_reshape(shape).value()};
}

Lowering::Lowering(std::span<const ShapedNode> nodes, std::span<const OpKernel* const> op_kernels,
                   const ProgramBuilder& program, const kernels::Kernels& kernels)
    : nodes_(nodes), op_kernels_(op_kernels), program_(program), kernels_(kernels) {
  tensors_.reserve(2 * nodes.size());
  for (size_t index = 0; index < nodes.size(); ++index) {
    for (const TensorId tensor : nodes[index].outputs) tensors_.try_emplace(tensor);
    for (const TensorId tensor : nodes[index].inputs) {
      if (tensor != no_tensor) tensors_[tensor].last_consumer = index;
    }
    if (nodes[index].node->op.as<ops::Concat>()) record_concat_inputs(index);
  }
}

void Lowering::record_concat_inputs(size_t concat) {
  const ShapedNode& node = nodes_[concat];
  const int64_t axis = get_concat_axis(node, shape(node.outputs[0]));
  int64_t start = 0;
  for (const TensorId concat_input : node.inputs) {
    if (TensorState& state = tensors_[concat_input]; state.first_concat == SIZE_MAX) {
      state.first_concat = concat;
      state.concat_offset = start;
    }
    start += shape(concat_input)[axis];
  }
}

TaskList Lowering::run() && {
  while (next_node()) {
    const Node& node = *next_node()->node;
    try {
      lower_next_node();
    } catch (const Error& error) {
      rethrow_with_context(node.get_label(), error);
    }
  }
  return std::move(task_list_);
}

void Lowering::lower_next_node() {
  const size_t first = next_index_++;
  const size_t first_task = task_list_.tasks.size();
  const ShapedNode& node = nodes_[first];
  if (std::ranges::all_of(node.outputs, [&](TensorId tensor) { return type(tensor).element_count() == 0; })) {
    for (const TensorId tensor : node.outputs) output(tensor, shape(tensor));
  } else {
    op_kernels_[first]->lower(node, *this);
  }

  const std::span lowered = nodes_.subspan(first, next_index_ - first);
  for (const ShapedNode& lowered_node : lowered) {
    for (const TensorId tensor : lowered_node.outputs) {
      if (!program_.is_live_out(tensor)) continue;
      const BufferView target = resolve_destination(tensor).value();
      add_copy(tensors_[tensor].view.value(), target);
      set_view(tensor, target);
    }
  }
  for (Task& task : std::span(task_list_.tasks).subspan(first_task)) {
    for (const ShapedNode& lowered_node : lowered) task.nodes.push_back(lowered_node.node);
  }
}

bool Lowering::is_used_later(TensorId tensor) const {
  return tensors_.at(tensor).last_consumer >= next_index_ || program_.is_live_out(tensor);
}

BufferView Lowering::allocate_temporary(DataType dtype, Shape shape) {
  task_list_.buffers.push_back({checked_mul(checked_product(shape), size_of(dtype))});
  return {static_cast<BufferId>(task_list_.buffers.size() - 1), dtype, Layout::make_dense(std::move(shape))};
}

BufferView Lowering::allocate_boundary_buffer(TensorId tensor) {
  BufferView view = allocate_temporary(type(tensor).dtype, shape(tensor));
  task_list_.buffers.back().boundary = tensor;
  return view;
}

void Lowering::set_view(TensorId tensor, BufferView view) { tensors_[tensor].view = std::move(view); }

BufferView Lowering::input(TensorId tensor) {
  if (!tensors_[tensor].view) set_view(tensor, allocate_boundary_buffer(tensor));
  return *tensors_[tensor].view;
}

BufferView Lowering::input(TensorId tensor, const Shape& shape) {
  const BufferView current = input(tensor);
  BufferView compatible = ensure_layout(current, shape);
  if (compatible.buffer != current.buffer) set_view(tensor, reshape_view(compatible, current.layout.shape));
  return compatible;
}

BufferView Lowering::ensure_layout(const BufferView& view, const Shape& shape) {
  if (auto compatible = try_reshape_contiguous(view, shape)) return std::move(*compatible);
  const BufferView dense = allocate_temporary(view.dtype, view.layout.shape);
  add_copy(view, dense);
  return reshape_view(dense, shape);
}

BufferView Lowering::output(TensorId tensor, const Shape& shape) {
  if (const auto destination = resolve_destination(tensor)) {
    if (auto compatible = try_reshape_contiguous(*destination, shape)) {
      set_view(tensor, *destination);
      return std::move(*compatible);
    }
  }
  BufferView allocated = allocate_temporary(type(tensor).dtype, shape);
  set_view(tensor, {allocated.buffer, allocated.dtype, Layout::make_dense(this->shape(tensor))});
  return allocated;
}

// The chain of successors can be as long as the graph, so it is resolved iteratively, from last to first.
std::optional<BufferView> Lowering::resolve_destination(TensorId tensor) {
  std::vector<TensorId> chain;
  for (TensorId member = tensor; member != no_tensor && !tensors_[member].is_destination_resolved;
       member = find_successor(member)) {
    chain.push_back(member);
  }
  for (; !chain.empty(); chain.pop_back()) {
    const TensorId member = chain.back();
    TensorState& state = tensors_[member];
    state.output_destination = program_.is_live_out(member)     ? allocate_boundary_buffer(member)
                               : state.first_concat != SIZE_MAX ? get_concat_destination(member)
                                                                : get_view_destination(member);
    state.is_destination_resolved = true;
  }
  return tensors_[tensor].output_destination;
}

TensorId Lowering::find_successor(TensorId tensor) const {
  if (program_.is_live_out(tensor)) return no_tensor;
  const TensorState& state = tensors_.at(tensor);
  if (state.first_concat != SIZE_MAX) return nodes_[state.first_concat].outputs[0];
  const ShapedNode& consumer = nodes_[state.last_consumer];
  if (!consumer.node->op.is_view() || consumer.inputs[0] != tensor || consumer.outputs.size() != 1) return no_tensor;
  const int64_t count = type(tensor).element_count();
  return count > 0 && count == type(consumer.outputs[0]).element_count() ? consumer.outputs[0] : no_tensor;
}

BufferView Lowering::get_concat_destination(TensorId tensor) {
  const TensorState& state = tensors_[tensor];
  const ShapedNode& concat = nodes_[state.first_concat];
  const TensorId concat_output = concat.outputs[0];
  std::optional<BufferView>& concat_view = tensors_[concat_output].output_destination;
  if (!concat_view) concat_view = allocate_temporary(type(concat_output).dtype, shape(concat_output));
  const int64_t axis = get_concat_axis(concat, shape(concat_output));
  return {concat_view->buffer, concat_view->dtype,
          concat_view->layout.slice_axis(axis, state.concat_offset, shape(tensor)[axis])};
}

// A tensor that is only reshaped before it reaches its destination can be written there directly.
std::optional<BufferView> Lowering::get_view_destination(TensorId tensor) const {
  const TensorId view_output = find_successor(tensor);
  if (view_output == no_tensor) return std::nullopt;
  const std::optional<BufferView>& destination = tensors_.at(view_output).output_destination;
  const ShapedNode& consumer = nodes_[tensors_.at(tensor).last_consumer];
  if (!destination ||
      !consumer.node->op.view(Inputs(operands(consumer)), Layout::make_dense(shape(tensor)), 0).is_dense()) {
    return std::nullopt;
  }
  std::optional<Layout> layout = destination->layout.try_reshape(shape(tensor));
  if (!layout) return std::nullopt;
  return BufferView{destination->buffer, type(tensor).dtype, std::move(*layout)};
}

void Lowering::add_task(Task task) { task_list_.tasks.push_back(std::move(task)); }

void Lowering::add_copy(const BufferView& from, const BufferView& to) {
  if (from.layout.element_count() == 0) return;
  if (from.buffer == to.buffer) {
    Layout layouts[] = {from.layout, to.layout};
    coalesce_axes(layouts);
    if (layouts[0] == layouts[1]) return;
  }
  add_task(make_copy_task(from, to, kernels_));
}

void Lowering::add_reference_task(const ShapedNode& node) {
  Task task{.name = "reference"};
  for (const TensorId tensor : node.inputs) {
    if (tensor != no_tensor && !operand(tensor).data)
      task.inputs.push_back(input(tensor, {type(tensor).element_count()}));
  }
  std::vector<const TensorType*> output_types;
  for (const TensorId tensor : node.outputs) {
    task.outputs.push_back(output(tensor, {type(tensor).element_count()}));
    output_types.push_back(&type(tensor));
  }
  task.kernel =
      make_kernel([&op = node.node->op, inputs = operands(node), outputs = std::move(output_types),
                   input_count = task.inputs.size()](const KernelArgs& args, Range /*rows*/, Range /*column_blocks*/) {
        run_reference_kernel(op, inputs, outputs, [&](size_t i) {
          return i < input_count ? const_cast<std::byte*>(args.input<std::byte>(i))
                                 : args.output<std::byte>(i - input_count);
        });
      });
  add_task(std::move(task));
}

}  // namespace intarsia::cpu
