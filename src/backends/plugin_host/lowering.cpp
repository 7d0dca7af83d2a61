#include "backends/plugin_host/lowering.h"

#include <algorithm>
#include <exception>
#include <unordered_map>

#include "backends/plugin_host/node_list.h"
#include "backends/plugin_host/plugin_step.h"
#include "base/error.h"

namespace intarsia::plugin {
namespace {

// The host's implementation of IntarsiaPluginBuilder. Maps the plug-in's tensor ids to buffers.
class Lowering {
 public:
  Lowering(const LibraryPtr& library, std::span<const ShapedNode> nodes, ProgramBuilder& program)
      : library_(*library), program_(program), retained_(library) {
    for (const ShapedNode& node : nodes) {
      nodes_.emplace(node.node->id, node.node);
      for (const TensorId id : node.inputs) {
        if (id != no_tensor) tensors_.emplace(id, TensorEntry{program.type(id), Role::live_in});
      }
      for (const TensorId id : node.outputs) {
        tensors_.emplace(id, TensorEntry{program.type(id), program.is_live_out(id) ? Role::live_out : Role::internal});
      }
    }
  }

  IntarsiaPluginBuilder make_builder() {
    return {
        .size = sizeof(IntarsiaPluginBuilder),
        .host = this,
        .escapes =
            [](void* host, uint32_t tensor) {
              int result = 0;
              capture_exceptions(host, [&](Lowering& self) { result = self.get_entry(tensor).role == Role::live_out; });
              return result;
            },
        .add_temporary =
            [](void* host, size_t size) {
              uint32_t result = no_tensor;
              capture_exceptions(host, [&](Lowering& self) { result = self.add_temporary(size); });
              return result;
            },
        .add_view =
            [](void* host, uint32_t tensor, uint32_t source) {
              return capture_exceptions(host, [&](Lowering& self) { self.add_view(tensor, source); });
            },
        .add_step =
            [](void* host, const IntarsiaPluginStep* step) {
              return capture_exceptions(host, [&](Lowering& self) { self.add_step(*step); });
            },
        .keep =
            [](void* host, void* object, void (*release)(void*)) {
              Object owned(object, release);
              return capture_exceptions(host, [&](Lowering& self) { self.retain_object(std::move(owned)); });
            },
    };
  }

  void rethrow_saved_exception() const {
    if (exception_) std::rethrow_exception(exception_);
  }

  void require_outputs_written() const {
    for (const auto& [id, tensor] : tensors_) {
      if (tensor.role == Role::live_out && !tensor.is_written && tensor.type.byte_size() > 0) {
        throw_invalid_lowering("has no step that writes tensor", id);
      }
    }
  }

 private:
  using Object = std::unique_ptr<void, void (*)(void*)>;
  enum class Role : uint8_t { live_in, internal, live_out, view };
  struct TensorEntry {
    TensorType type;
    Role role;
    std::optional<BufferId> buffer;
    bool is_written = false;
  };

  // Exceptions must not unwind through the plug-in's frames, so the first is saved and rethrown after `lower` returns.
  template <typename Action>
  static IntarsiaPluginStatus capture_exceptions(void* host, const Action& action) noexcept {
    Lowering& self = *static_cast<Lowering*>(host);
    try {
      if (!self.exception_) action(self);
    } catch (...) {
      self.exception_ = std::current_exception();
    }
    return self.exception_ ? INTARSIA_PLUGIN_FAILED : INTARSIA_PLUGIN_OK;
  }

  [[noreturn]] void throw_invalid_lowering(std::string_view problem, uint32_t id) const {
    fail(ErrorCode::backend, "plug-in \"{}\" {} {}", library_.table().id, problem, id);
  }

  TensorEntry& get_entry(uint32_t id) {
    const auto found = tensors_.find(id);
    if (found == tensors_.end()) throw_invalid_lowering("references unknown tensor", id);
    return found->second;
  }

  TensorEntry& get_readable_entry(uint32_t id) {
    TensorEntry& tensor = get_entry(id);
    if (tensor.role != Role::live_in && !tensor.is_written && tensor.type.byte_size() > 0) {
      throw_invalid_lowering("reads uninitialized tensor", id);
    }
    return tensor;
  }

  BufferId get_buffer(uint32_t id) {
    TensorEntry& tensor = get_entry(id);
    if (!tensor.buffer) {
      tensor.buffer = tensor.role == Role::internal ? program_.create_buffer(tensor.type.byte_size())
                                                    : program_.get_boundary_buffer(id);
    }
    return *tensor.buffer;
  }

  uint32_t add_temporary(size_t size) {
    tensors_.emplace(--last_temporary_, TensorEntry{{DataType::uint8, {static_cast<int64_t>(size)}}, Role::internal});
    return last_temporary_;
  }

  // `object` is destroyed before all earlier retained objects, and therefore before the library is unloaded.
  void retain_object(Object object) {
    retained_ = std::make_shared<std::pair<std::shared_ptr<const void>, Object>>(retained_, std::move(object));
  }

  void add_view(uint32_t id, uint32_t source) {
    TensorEntry& view = get_entry(id);
    if (view.role != Role::internal || view.buffer ||
        view.type.byte_size() > get_readable_entry(source).type.byte_size()) {
      throw_invalid_lowering(
          "called add_view for a tensor that escapes, is already in use or is larger than its source: tensor", id);
    }
    view = {view.type, Role::view, get_buffer(source), true};
  }

  void add_step(const IntarsiaPluginStep& step) {
    StepInfo info{.kernel = step.kernel ? step.kernel : library_.table().id};
    for (const uint32_t id : std::span(step.nodes, step.node_count)) {
      if (!nodes_.contains(id)) throw_invalid_lowering("references unknown node", id);
      info.nodes.push_back(nodes_[id]);
    }
    std::vector<StepBuffer> buffers;
    const auto bind = [&](uint32_t id, const TensorType& type) {
      buffers.push_back({get_buffer(id), type.byte_size()});
      return BufferView{buffers.back().id, type.dtype, Layout::make_dense(type.shape)};
    };
    for (const uint32_t id : std::span(step.inputs, step.input_count)) {
      info.inputs.push_back(bind(id, get_readable_entry(id).type));
    }
    for (const uint32_t id : std::span(step.outputs, step.output_count)) {
      TensorEntry& output = get_entry(id);
      if (output.role == Role::live_in || output.role == Role::view) {
        throw_invalid_lowering("writes to an input or a view: tensor", id);
      }
      output.is_written = true;
      info.outputs.push_back(bind(id, output.type));
    }
    if (step.scratch_size > 0) {
      info.scratch.push_back(program_.create_buffer(step.scratch_size));
      buffers.push_back({info.scratch.back(), step.scratch_size});
    }
    AlignedBuffer arguments(step.arguments_size);
    std::copy_n(static_cast<const std::byte*>(step.arguments), step.arguments_size, arguments.data());
    program_.add_step(make_step(std::move(buffers), std::move(arguments), retained_), std::move(info));
  }

  const Library& library_;
  ProgramBuilder& program_;
  std::shared_ptr<const void> retained_;
  std::unordered_map<uint32_t, const Node*> nodes_;
  std::unordered_map<uint32_t, TensorEntry> tensors_;
  uint32_t last_temporary_ = no_tensor;  // Temporary ids count down to avoid the program's tensor ids.
  std::exception_ptr exception_;
};

}  // namespace

void lower_in_plugin(const LibraryPtr& library, void* partition, std::span<const ShapedNode> nodes,
                     ProgramBuilder& program) {
  NodeList node_list;
  for (const ShapedNode& node : nodes) node_list.add(node, program);
  Lowering lowering(library, nodes, program);
  const IntarsiaPluginBuilder builder = lowering.make_builder();
  try {
    library->call("lower its nodes", library->table().lower, library->backend(), partition, node_list.data(),
                  node_list.size(), &builder);
  } catch (const Error&) {
    lowering.rethrow_saved_exception();
    throw;
  }
  lowering.rethrow_saved_exception();
  lowering.require_outputs_written();
}

}  // namespace intarsia::plugin
