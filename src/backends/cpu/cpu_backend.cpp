#include "backends/cpu/cpu_backend.h"

#include <algorithm>
#include <ranges>
#include <unordered_map>

#include "backends/cpu/lowering.h"
#include "backends/cpu/op_registry.h"
#include "backends/cpu/schedule/schedule.h"
#include "base/error.h"
#include "base/limit_tracker.h"

namespace intarsia {
namespace cpu {
namespace {

const KernelRegistration* find_registration(const Node& node) {
  const auto found = std::ranges::find_if(
      get_kernel_registrations(), [&](const KernelRegistration* registration) { return registration->supports(node); });
  return found == get_kernel_registrations().end() ? nullptr : *found;
}

class CpuPartition final : public Partition {
 public:
  CpuPartition(std::span<const Node* const> nodes, const kernels::Kernels& kernels, const PrepareOptions& options)
      : kernels_(options.precision == "bf16" ? kernels::enable_bfloat16_gemm(kernels) : kernels) {
    for (const Node* node : nodes) {
      if (options.weight_cache) options.weight_cache->set_weight_key(node->outputs[0]->name);
      try {
        op_kernels_[node] = find_registration(*node)->prepare(*node, kernels_, options.weight_cache);
      } catch (const Error& error) {
        rethrow_with_context(node->get_label(), error);
      }
      for (size_t i = 0; i < node->inputs.size(); ++i) {
        const Value* input = node->inputs[i];
        if (!input || !input->constant) continue;
        input->constant->release_pages();
        if (options.limit_tracker && has_packed(*node, i)) options.limit_tracker->add_packed(input->type);
      }
    }
  }

  bool has_packed(const Node& node, size_t input) const override { return op_kernels_.at(&node)->has_packed(input); }

  void lower(std::span<const ShapedNode> nodes, ProgramBuilder& program) const override {
    std::vector<const OpKernel*> op_kernels;
    op_kernels.reserve(nodes.size());
    for (const ShapedNode& node : nodes) op_kernels.push_back(op_kernels_.at(node.node).get());
    schedule_tasks(Lowering(nodes, op_kernels, program, kernels_).run(), program);
  }

 private:
  kernels::Kernels kernels_;
  std::unordered_map<const Node*, std::unique_ptr<OpKernel>> op_kernels_;
};

class CpuBackend final : public Backend {
 public:
  explicit CpuBackend(const kernels::Kernels& kernels) : kernels_(kernels) {}

  std::string_view id() const override { return "cpu"; }

  std::optional<std::string> get_unsupported_reason(const Node& node) const override {
    if (find_registration(node)) return std::nullopt;
    auto input_types = node.inputs | std::views::filter([](const Value* input) { return input != nullptr; }) |
                       std::views::transform([](const Value* input) { return to_string(input->type); }) |
                       std::views::join_with(std::string_view(", "));
    return std::format("no optimized kernel for {} with input types ({:s})", node.op.name(), input_types);
  }

  std::unique_ptr<Partition> prepare(std::span<const Node* const> nodes, const PrepareOptions& options) const override {
    return std::make_unique<CpuPartition>(nodes, kernels_, options);
  }

 private:
  const kernels::Kernels& kernels_;
};

}  // namespace
}  // namespace cpu

std::unique_ptr<Backend> make_cpu_backend(const kernels::Kernels& kernels) {
  return std::make_unique<cpu::CpuBackend>(kernels);
}

}  // namespace intarsia
