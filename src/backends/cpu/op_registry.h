#pragma once

#include "backends/interface/program_builder.h"
#include "base/packed_weight_cache.h"
#include "kernels/dispatch.h"

namespace intarsia::cpu {

class Lowering;

/// A node's shape-independent state, such as packed weights. Shared between threads.
class OpKernel {
 public:
  virtual ~OpKernel() = default;
  /// Whether the kernel holds a packed copy of constant `input`, and so never reads the original data again.
  virtual bool has_packed(size_t /*input*/) const { return false; }
  /// Assigns a view to each output and adds the tasks that compute them. Not called when all outputs are empty.
  virtual void lower(const ShapedNode& node, Lowering& lowering) const = 0;
};

/// Registers the kernel for one kind of node. Each file in ops/ defines one or more.
struct KernelRegistration {
  bool (*supports)(const Node& node);
  std::unique_ptr<OpKernel> (*prepare)(const Node& node, const kernels::Kernels& kernels,
                                       PackedWeightCache* weight_cache);
};

/// Returns all registrations. A node uses the first one that supports it.
std::span<const KernelRegistration* const> get_kernel_registrations();

/// Shape inference may skip validation while an input has unknown rank, so a kernel that reads a node's constants at
/// load time calls this first. `rank` is assumed for input 0 if its rank is unknown.
bool has_valid_operands(const Node& node, int64_t rank);

/// `KernelRegistration::prepare` for a class constructed from the node, the kernels and, if it packs weights, the
/// cache.
template <typename OpKernelType>
std::unique_ptr<OpKernel> make_op_kernel(const Node& node, const kernels::Kernels& kernels,
                                         PackedWeightCache* weight_cache) {
  if constexpr (std::is_constructible_v<OpKernelType, const Node&, const kernels::Kernels&, PackedWeightCache*>) {
    return std::make_unique<OpKernelType>(node, kernels, weight_cache);
  } else {
    return std::make_unique<OpKernelType>(node, kernels);
  }
}

/// `KernelRegistration::prepare` for a node that needs no load-time state.
template <void (*Lower)(const ShapedNode&, Lowering&)>
std::unique_ptr<OpKernel> make_stateless_op_kernel(const Node& /*node*/, const kernels::Kernels& /*kernels*/,
                                                   PackedWeightCache* /*weight_cache*/) {
  struct StatelessOpKernel final : OpKernel {
    void lower(const ShapedNode& node, Lowering& lowering) const override { Lower(node, lowering); }
  };
  return std::make_unique<StatelessOpKernel>();
}

}  // namespace intarsia::cpu
