#include "opencl/lowering/partition.h"

#include <deque>

#include "base/error.h"
#include "opencl/device/bound_kernel.h"

namespace intarsia::opencl {
namespace {

/// Leaves headroom for an index to be rounded up to a tile or a work-group.
constexpr int64_t max_element_count = int64_t{1} << 30;

/// Float scalars become immediates, and small integer tensors are mostly shape arithmetic. Those that a kernel does
/// read are uploaded during lowering.
bool is_weight(ConstTensorRef value) {
  return is_floating(value.dtype()) ? value.size() > 1 : value.type().byte_size() > 4096;
}

bool is_mergeable_matmul(const NodeView& node) {
  const Inputs& inputs = node.inputs();
  const auto is_constant = [&](size_t index) { return node.raw().inputs[index].value && is_weight(inputs[index]); };
  // Whole vectors of columns keep each node's slice of the result aligned.
  return node.op() == "MatMul" && is_constant(weight_input) && inputs.rank(weight_input) == 2 &&
         node.get_output_shape().back() % 4 == 0 && (!inputs.has(bias_input) || is_constant(bias_input)) &&
         !inputs.has(residual_input) && node.get_string("activation").empty() && !node.get_bool("transpose_a");
}

}  // namespace

ElementType get_element_type(DataType dtype) {
  switch (dtype) {
    case DataType::float32: return element_float32;
    case DataType::boolean: return element_bool;
    case DataType::int8: return element_int8;
    case DataType::uint8: return element_uint8;
    case DataType::int32: return element_int32;
    case DataType::int64: return element_int64;
    default: fail(ErrorCode::internal, "the kernels have no element type for {}", name_of(dtype));
  }
}

Partition::Partition(Accelerator& accelerator, std::span<const IntarsiaPluginNode> nodes, ElementType real_type,
                     std::string cache_dir)
    : accelerator_(accelerator), target_{accelerator.device, real_type}, cache_dir_(std::move(cache_dir)) {
  merge_matmuls(nodes);
  std::unordered_map<uint32_t, DeviceTensor> unpacked;  // By tensor id, so that its consumers share one copy.
  for (const IntarsiaPluginNode& raw : nodes) {
    const NodeView node(raw);
    const KernelRegistration& registration = accelerator.registry.get_registration(node);
    const auto check_type = [&](const TensorType& type) {
      if (type.is_static()) check_size(type.element_count(), get_storage_type(type.dtype));
    };
    for (const TensorType& type : node.outputs()) check_type(type);
    for (size_t i = 0; i < raw.input_count; ++i) {
      if (!registration.is_device_input(i) || !node.inputs().has(i) || has_packed(raw.id, i)) continue;
      check_type(node.inputs().type(i));
      if (!raw.inputs[i].value || !is_weight(node.inputs()[i])) continue;
      if (i == weight_input && registration.get_weight_packing) {
        const WeightSource source{node.inputs()[i], registration.get_weight_packing(node)};
        weights_[{raw.id, i}] = upload_packed({&source, 1});
      } else {
        DeviceTensor& weight = unpacked[raw.inputs[i].id];
        if (!weight.constant) weight = upload_constant(node.inputs()[i]);
        weights_[{raw.id, i}] = weight;
      }
    }
  }
}

void Partition::merge_matmuls(std::span<const IntarsiaPluginNode> nodes) {
  std::map<std::pair<uint32_t, bool>, std::deque<NodeView>> groups;  // By input id, and whether there is a bias.
  for (const IntarsiaPluginNode& raw : nodes) {
    const NodeView node(raw);
    if (is_mergeable_matmul(node)) groups[{raw.inputs[0].id, node.inputs().has(bias_input)}].emplace_back(raw);
  }
  for (const auto& [key, group] : groups) {
    if (group.size() < 2) continue;
    const auto merged = std::make_shared<MergedMatMul>(MergedMatMul{.column_offsets = {0}});
    std::vector<WeightSource> weights;
    std::vector<WeightSource> biases;
    for (const NodeView& node : group) {
      const int64_t column_count = node.get_output_shape().back();
      const auto get_packing = accelerator_.registry.get_registration(node).get_weight_packing;
      weights.push_back({node.inputs()[weight_input], get_packing(node)});
      if (key.second) biases.push_back({node.inputs()[bias_input], WeightPacking::make_flat(column_count)});
      merged->node_ids.push_back(node.raw().id);
      merged->column_offsets.push_back(merged->column_offsets.back() + column_count);
      merged_matmuls_[node.raw().id] = merged;
    }
    merged->weights = upload_packed(weights);
    if (!biases.empty()) merged->bias = upload_packed(biases);
  }
}

ElementType Partition::get_storage_type(DataType dtype) const {
  return dtype == DataType::float32 ? target_.real_type : get_element_type(dtype);
}

void Partition::check_size(int64_t element_count, ElementType type) const {
  if (element_count > max_element_count) {
    fail(ErrorCode::resource_exhausted, "a tensor has {} elements, and the kernels' limit is {}", element_count,
         max_element_count);
  }
  accelerator_.memory.check_buffer_size(element_count * get_element_size(type));
}

bool Partition::has_packed(uint32_t node_id, size_t input) const {
  return find_weight(node_id, input) || ((input == weight_input || input == bias_input) && find_merged_matmul(node_id));
}

const DeviceTensor* Partition::find_weight(uint32_t node_id, size_t input) const {
  const auto found = weights_.find({node_id, input});
  return found == weights_.end() ? nullptr : &found->second;
}

const MergedMatMul* Partition::find_merged_matmul(uint32_t node_id) const {
  const auto found = merged_matmuls_.find(node_id);
  return found == merged_matmuls_.end() ? nullptr : found->second.get();
}

DeviceTensor Partition::upload_raw(ConstTensorRef value) const {
  return {.constant = accelerator_.memory.upload({value.data(), value.type().byte_size()}),
          .type = get_element_type(value.dtype()),
          .layout = Layout::make_dense(value.type().shape)};
}

DeviceTensor Partition::upload_constant(ConstTensorRef value) const {
  if (get_storage_type(value.dtype()) == get_element_type(value.dtype())) return upload_raw(value);
  const WeightSource source{value, WeightPacking::make_flat(value.size())};
  return upload_packed({&source, 1}).with_layout(Layout::make_dense(value.type().shape));
}

DeviceTensor Partition::upload_packed(std::span<const WeightSource> sources) const {
  int64_t column_count = 0;
  for (const WeightSource& source : sources) column_count += source.packing.get_column_count();
  DeviceTensor packed{.type = target_.real_type,
                      .layout = Layout::make_dense(sources[0].packing.get_packed_shape(column_count))};
  check_size(packed.layout.element_count(), packed.type);
  packed.constant =
      accelerator_.memory.allocate_constant(packed.layout.element_count() * get_element_size(packed.type));

  cl_command_queue queue = accelerator_.packing_queue.get();
  int64_t first_column = 0;
  for (const auto& [value, packing] : sources) {
    const auto launch =
        std::make_shared<Launch>(make_pack_launch(target_, packing, upload_raw(value), packed, first_column));
    compile({&launch, 1});
    BoundKernel(*launch).enqueue(queue);
    check_status(clFinish(queue), "clFinish");  // Only one raw weight is on the device at a time.
    first_column += packing.get_column_count();
  }
  return packed;
}

}  // namespace intarsia::opencl
