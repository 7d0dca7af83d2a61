#include "opencl/lowering/lowering.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "base/checked_math.h"
#include "base/error.h"
#include "opencl/launches/indexing.h"

namespace intarsia::opencl {
namespace {

/// The widest load of any kernel.
constexpr size_t max_load_bytes = 16;

bool is_reshape(std::string_view op) {
  return op == "Reshape" || op == "Flatten" || op == "Squeeze" || op == "Unsqueeze";
}

}  // namespace

Lowering::Lowering(const Partition& partition, const IntarsiaPluginBuilder& builder,
                   std::span<const IntarsiaPluginNode> nodes)
    : partition_(partition), builder_(builder), nodes_(nodes), launches_(new std::deque<LaunchPtr>) {
  const auto release = [](void* launches) { delete static_cast<std::deque<LaunchPtr>*>(launches); };
  if (const IntarsiaPluginStatus status = builder.keep(builder.host, launches_, release);
      status != INTARSIA_PLUGIN_OK) {
    fail(ErrorCode::backend, "IntarsiaPluginBuilder.keep failed with status {}", static_cast<int>(status));
  }
  for (const IntarsiaPluginNode& node : nodes) {
    for (const IntarsiaPluginTensor& input : std::span(node.inputs, node.input_count)) {
      Consumers& consumers = consumers_[input.id];
      consumers = {consumers.count + (consumers.last != &node), &node};
    }
  }
}

void Lowering::run() {
  for (const IntarsiaPluginNode& raw : nodes_) {
    const NodeView node(raw);
    node_ = &node;
    step_node_ids_ = {raw.id};
    for (const TensorType& type : node.outputs()) {
      partition_.check_size(type.element_count(), partition_.get_storage_type(type.dtype));
    }
    partition_.get_accelerator().registry.get_registration(node).lower(node, *this);
    for (size_t i = 0; i < raw.output_count; ++i) write_escaping_output(i);
  }
  node_ = nullptr;
  partition_.compile(std::vector(std::from_range, *launches_));
}

/// Copies an output that escapes to its own buffer, unless a kernel wrote it there.
void Lowering::write_escaping_output(size_t index) {
  const uint32_t id = node_->raw().outputs[index].id;
  const TensorType& type = node_->outputs()[index];
  if (!escapes(id) || type.element_count() == 0 || tensors_.at(id).id == id) return;
  const DeviceTensor destination{
      .id = id, .type = get_element_type(type.dtype), .layout = Layout::make_dense(type.shape)};
  add_launch(make_copy_launch(get_target(), tensors_.at(id), destination));
}

DeviceTensor Lowering::get_input(size_t index) {
  const Inputs& inputs = node_->inputs();
  if (!inputs.has(index)) return {};
  const TensorType& type = inputs.type(index);
  if (type.element_count() == 0) {
    return {.type = partition_.get_storage_type(type.dtype), .layout = Layout::make_dense(type.shape)};
  }
  if (const DeviceTensor* weight = partition_.find_weight(node_->raw().id, index)) return *weight;
  const IntarsiaPluginTensor& raw = node_->raw().inputs[index];
  if (const auto found = tensors_.find(raw.id); found != tensors_.end()) return found->second;
  if (auto entry = pending_.extract(raw.id)) {
    std::swap(step_node_ids_, entry.mapped().node_ids);
    tensors_[raw.id] = evaluate(entry.mapped().expression);
    std::swap(step_node_ids_, entry.mapped().node_ids);
    return tensors_[raw.id];
  }
  const DeviceTensor boundary{
      .id = raw.id, .type = get_element_type(type.dtype), .layout = Layout::make_dense(type.shape)};
  partition_.check_size(type.element_count(), boundary.type);
  return tensors_[raw.id] = raw.value ? partition_.upload_constant(inputs[index]) : boundary;
}

DeviceTensor Lowering::get_dense_input(size_t index) {
  DeviceTensor view = get_input(index);
  if (!node_->inputs().has(index)) return view;
  const ElementType type = partition_.get_storage_type(node_->inputs().dtype(index));
  if (view.type == type && view.layout.is_dense() &&
      view.layout.offset * get_element_size(type) % max_load_bytes == 0) {
    view.layout.strides = Layout::make_dense(view.layout.shape).strides;  // Dimensions of size 1 may have had any.
    return view;
  }
  const DeviceTensor dense = allocate_temporary(view.layout.shape, type);
  add_launch(make_copy_launch(get_target(), view, dense));
  return tensors_[node_->raw().inputs[index].id] = dense;
}

DeviceTensor Lowering::get_packed_weights() {
  if (const DeviceTensor* weights = partition_.find_weight(node_->raw().id, weight_input)) return *weights;
  const WeightPacking packing =
      partition_.get_accelerator().registry.get_registration(*node_).get_weight_packing(*node_);
  DeviceTensor source = get_input(weight_input);
  if (!source.layout.is_dense()) source = get_dense_input(weight_input);
  const DeviceTensor packed = allocate_temporary(packing.get_packed_shape(packing.get_column_count()));
  add_launch(make_pack_launch(get_target(), packing, source, packed));
  return packed;
}

const Expression* Lowering::find_pending_expression(size_t index) const {
  const auto found = pending_.find(node_->raw().inputs[index].id);
  return found == pending_.end() ? nullptr : &found->second.expression;
}

Expression Lowering::get_expression(size_t index) {
  const IntarsiaPluginTensor& raw = node_->raw().inputs[index];
  if (const auto found = pending_.find(raw.id); found != pending_.end()) {
    step_node_ids_.insert_range(step_node_ids_.end() - 1, std::exchange(found->second.node_ids, {}));
    return found->second.expression;
  }
  const TensorType& type = node_->inputs().type(index);
  if (!raw.value || type.dtype != DataType::float32 || type.element_count() != 1) return Expression(get_input(index));
  float value = 0;
  std::memcpy(&value, raw.value, sizeof(value));
  return {value, type.shape};
}

/// Returns `id` if it escapes, or the tensor that escapes at the end of its chain of reshapes.
std::optional<uint32_t> Lowering::find_escaping_alias(uint32_t id) {
  while (!escapes(id)) {
    const Consumers& consumers = consumers_[id];
    if (consumers.count != 1 || !is_reshape(consumers.last->op) || consumers.last->inputs[0].id != id)
      return std::nullopt;
    id = consumers.last->outputs[0].id;
  }
  return id;
}

DeviceTensor Lowering::allocate_output(size_t index) {
  const TensorType& type = node_->outputs()[index];
  const uint32_t id = node_->raw().outputs[index].id;
  const ElementType boundary_type = get_element_type(type.dtype);
  const ElementType storage_type = partition_.get_storage_type(type.dtype);
  const std::optional<uint32_t> escaping_id = find_escaping_alias(id);
  if (type.element_count() == 0 || (!escaping_id && storage_type != boundary_type)) {
    return tensors_[id] = allocate_temporary(type.shape, storage_type);
  }
  return tensors_[id] = {
             .id = escaping_id.value_or(id), .type = boundary_type, .layout = Layout::make_dense(type.shape)};
}

DeviceTensor Lowering::allocate_temporary(const Shape& shape, ElementType type) {
  DeviceTensor tensor{.type = type, .layout = Layout::make_dense(shape)};
  const int64_t element_count = tensor.layout.element_count();
  partition_.check_size(element_count, type);
  if (element_count > 0) tensor.id = builder_.add_temporary(builder_.host, element_count * get_element_size(type));
  return tensor;
}

void Lowering::set_output(size_t index, DeviceTensor view) {
  tensors_[node_->raw().outputs[index].id] = std::move(view);
}

void Lowering::set_output(Expression expression) {
  const uint32_t id = node_->raw().outputs[0].id;
  if (consumers_[id].count == 1 && !find_escaping_alias(id)) {
    pending_.emplace(id, PendingExpression{std::move(expression), step_node_ids_});
  } else {
    add_launch(expression.make_launch(get_target(), allocate_output()));
  }
}

DeviceTensor Lowering::upload_table(std::span<const std::byte> bytes, ElementType type) const {
  return {.constant = partition_.get_accelerator().memory.upload(bytes), .type = type};
}

DeviceTensor Lowering::evaluate(const Expression& expression) {
  const DeviceTensor result = allocate_temporary(expression.get_shape());
  add_launch(expression.make_launch(get_target(), result));
  return result;
}

DeviceTensor Lowering::get_merged_result(const MergedMatMul& merged, FunctionRef<DeviceTensor()> compute) {
  if (const auto found = merged_results_.find(&merged); found != merged_results_.end()) return found->second;
  for (const IntarsiaPluginNode* consumer = &node_->raw() + 1; consumer <= consumers_[node_->raw().inputs[0].id].last;
       ++consumer) {
    if (std::ranges::contains(merged.node_ids, consumer->id)) step_node_ids_.push_back(consumer->id);
  }
  return merged_results_[&merged] = compute();
}

void Lowering::add_launch(Launch launch) {
  if (launch.group_count == 0) return;
  if (!std::in_range<uint32_t>(checked_mul(launch.group_count, launch.group_size))) {
    fail(ErrorCode::resource_exhausted, "kernel \"{}\" needs {} work-groups of {}, which exceeds 32-bit indices",
         launch.kernel_name, launch.group_count, launch.group_size);
  }
  std::vector<uint32_t> input_ids;
  for (const DeviceTensor& input : launch.inputs) {
    if (input.is_planned()) input_ids.push_back(input.id);
  }
  const LaunchPtr* kept = &launches_->emplace_back(std::make_shared<Launch>(std::move(launch)));
  const std::string name = std::string("opencl.") + (*kept)->kernel_name;
  const IntarsiaPluginStep step{.kernel = name.c_str(),
                                .nodes = step_node_ids_.data(),
                                .node_count = step_node_ids_.size(),
                                .inputs = input_ids.data(),
                                .input_count = input_ids.size(),
                                .outputs = &(*kept)->output.id,
                                .output_count = 1,
                                .arguments = static_cast<const void*>(&kept),
                                .arguments_size = sizeof(const void*)};
  if (const IntarsiaPluginStatus status = builder_.add_step(builder_.host, &step); status != INTARSIA_PLUGIN_OK) {
    fail(ErrorCode::backend, "IntarsiaPluginBuilder.add_step failed with status {}", static_cast<int>(status));
  }
}

}  // namespace intarsia::opencl
