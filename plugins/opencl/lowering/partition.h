#pragma once

#include "opencl/device/device_memory.h"
#include "opencl/device/program_cache.h"
#include "opencl/lowering/op_registry.h"

namespace intarsia::opencl {

/// What the plug-in holds for one runtime.
struct Accelerator {
  explicit Accelerator(const DeviceInfo& info) : device(info), memory(device), programs(device) {}

  const Device device;
  DeviceMemory memory;
  ProgramCache programs;
  const Owned<cl_command_queue> packing_queue = device.make_queue();
  const OpRegistry registry;
};

/// MatMuls of one input by constant matrices, such as the projections of attention, that run as one wider GEMM.
struct MergedMatMul {
  std::vector<uint32_t> node_ids;
  std::vector<int64_t> column_offsets;  ///< Each node's first column, and then the total.
  DeviceTensor weights;
  DeviceTensor bias;
};

/// Returns how a tensor of `dtype` is stored at the boundary of a partition.
ElementType get_element_type(DataType dtype);

/// The weights of some nodes, packed on the device. Immutable.
class Partition {
 public:
  /// Throws ErrorCode::resource_exhausted if the weights, or a tensor of known size, do not fit the device.
  Partition(Accelerator& accelerator, std::span<const IntarsiaPluginNode> nodes, ElementType real_type,
            std::string cache_dir);

  Accelerator& get_accelerator() const { return accelerator_; }
  const Target& get_target() const { return target_; }
  /// Returns how a tensor of `dtype` is stored inside the partition.
  ElementType get_storage_type(DataType dtype) const;
  /// Throws unless `element_count` elements fit one buffer and the kernels' 32-bit indices.
  void check_size(int64_t element_count, ElementType type) const;
  void compile(std::span<const LaunchPtr> launches) const { accelerator_.programs.resolve(launches, cache_dir_); }

  bool has_packed(uint32_t node_id, size_t input) const;
  /// These return null if there is none.
  const DeviceTensor* find_weight(uint32_t node_id, size_t input) const;
  const MergedMatMul* find_merged_matmul(uint32_t node_id) const;

  /// Copies a value that is not empty to the device, in its storage type.
  DeviceTensor upload_constant(ConstTensorRef value) const;

 private:
  struct WeightSource {
    ConstTensorRef value;
    WeightPacking packing;
  };

  void merge_matmuls(std::span<const IntarsiaPluginNode> nodes);
  DeviceTensor upload_raw(ConstTensorRef value) const;
  /// Packs float weights side by side along their columns.
  DeviceTensor upload_packed(std::span<const WeightSource> sources) const;

  Accelerator& accelerator_;
  Target target_;
  std::string cache_dir_;
  std::map<std::pair<uint32_t, size_t>, DeviceTensor> weights_;
  std::unordered_map<uint32_t, std::shared_ptr<const MergedMatMul>> merged_matmuls_;
};

}  // namespace intarsia::opencl
