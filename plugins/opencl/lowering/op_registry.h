#pragma once

#include <unordered_map>

#include "opencl/launches/pack.h"
#include "opencl/lowering/node_view.h"

namespace intarsia::opencl {

class Lowering;

/// How one operator runs on the device.
struct KernelRegistration {
  void (*lower)(const NodeView& node, Lowering& lowering);
  /// A bit for each input that no kernel reads, such as a shape or axes.
  uint32_t host_input_mask = 0;
  /// Whether it also accepts int32, int64 and bool.
  bool accepts_integers = false;
  /// Throws ErrorCode::unsupported if it cannot run a node whose types and ranks it accepts.
  void (*check_support)(const NodeView& node, const Device& device) = nullptr;
  /// The layout in which its kernel reads input 1.
  WeightPacking (*get_weight_packing)(const NodeView& node) = nullptr;

  bool is_device_input(size_t index) const { return index >= 32 || (host_input_mask >> index & 1) == 0; }
};

inline constexpr size_t weight_input = 1;
inline constexpr size_t bias_input = 2;
inline constexpr size_t residual_input = 3;
inline constexpr uint32_t all_but_first_input = ~uint32_t{1};

/// The operators that the backend runs.
class OpRegistry {
 public:
  OpRegistry();

  void add(std::string_view op, const KernelRegistration& registration) { registrations_.emplace(op, registration); }
  /// Throws ErrorCode::unsupported, with the reason, unless `device` can run `node`.
  void check_support(const NodeView& node, const Device& device) const;
  const KernelRegistration& get_registration(const NodeView& node) const { return registrations_.at(node.op()); }

 private:
  std::unordered_map<std::string_view, KernelRegistration> registrations_;
};

void register_attention(OpRegistry& registry);
void register_conv_and_pool(OpRegistry& registry);
void register_data_movement(OpRegistry& registry);
void register_elementwise(OpRegistry& registry);
void register_matmul(OpRegistry& registry);
void register_reductions(OpRegistry& registry);
void register_resize(OpRegistry& registry);

}  // namespace intarsia::opencl
