#include "backends/reference/reference_backend.h"

#include <unordered_map>

#include "backends/interface/reference_step.h"

namespace intarsia {
namespace {

class ReferencePartition final : public Partition {
 public:
  void lower(std::span<const ShapedNode> nodes, ProgramBuilder& program) const override {
    std::unordered_map<TensorId, BufferId> internal_buffers;
    const auto get_view = [&](TensorId tensor) {
      const auto found = internal_buffers.find(tensor);
      const BufferId buffer = found != internal_buffers.end() ? found->second : program.get_boundary_buffer(tensor);
      const TensorType& type = program.type(tensor);
      return BufferView{buffer, type.dtype, Layout::make_dense(type.shape)};
    };
    for (const ShapedNode& node : nodes) {
      for (const TensorId output : node.outputs) {
        if (!program.is_live_out(output)) {
          internal_buffers[output] = program.create_buffer(program.type(output).byte_size());
        }
      }
      add_reference_step(program, node, get_view);
    }
  }
};

class ReferenceBackend final : public Backend {
 public:
  std::string_view id() const override { return "reference"; }

  std::optional<std::string> get_unsupported_reason(const Node& node) const override {
    if (node.op.can_evaluate()) return std::nullopt;
    return "the operator has no reference kernel";
  }

  std::unique_ptr<Partition> prepare(std::span<const Node* const> /*nodes*/,
                                     const PrepareOptions& /*options*/) const override {
    return std::make_unique<ReferencePartition>();
  }
};

}  // namespace

std::unique_ptr<Backend> make_reference_backend() { return std::make_unique<ReferenceBackend>(); }

}  // namespace intarsia
