#include "backends/plugin_host/plugin_step.h"

#include "backends/plugin_host/plugin_memory.h"

namespace intarsia::plugin {
namespace {

class PluginContext final : public BackendContext {
 public:
  explicit PluginContext(LibraryPtr library) : library_(std::move(library)), table_(library_->table()) {
    if (table_.create_context) {
      library_->call("create a context", table_.create_context, library_->backend(), &context_);
    }
  }
  ~PluginContext() override {
    if (table_.destroy_context) table_.destroy_context(library_->backend(), context_);
  }

  void run(const StepContext& step_context, std::span<const StepBuffer> buffers, const void* arguments) {
    plugin_buffers_.clear();
    for (const auto [id, size] : buffers) {
      const BufferLocation& location = step_context.locations[id];
      plugin_buffers_.push_back(
          {step_context.buffers[id], get_block_object(*library_, location.storage), location.offset, size});
    }
    library_->call("run a step", table_.run, context_, arguments, plugin_buffers_.data());
  }

  void finish() override {
    if (table_.finish) library_->call("finish its steps", table_.finish, context_);
  }

  bool enqueue_upload(const std::byte* source, const BufferLocation& destination, size_t size) override {
    const IntarsiaPluginBuffer buffer{nullptr, get_block_object(*library_, destination.storage), destination.offset,
                                      size};
    if (!table_.upload || !buffer.object) return false;
    library_->call("upload a tensor", table_.upload, context_, source, &buffer);
    return true;
  }

  bool enqueue_download(const BufferLocation& source, std::byte* destination, size_t size) override {
    const IntarsiaPluginBuffer buffer{nullptr, get_block_object(*library_, source.storage), source.offset, size};
    if (!table_.download || !buffer.object) return false;
    library_->call("download a tensor", table_.download, context_, &buffer, destination);
    return true;
  }

 private:
  LibraryPtr library_;
  const IntarsiaPlugin& table_;
  void* context_ = nullptr;
  std::vector<IntarsiaPluginBuffer> plugin_buffers_;  // Reused, so that a warm run does not allocate.
};

class PluginStep final : public Step {
 public:
  PluginStep(std::vector<StepBuffer> buffers, AlignedBuffer arguments, std::shared_ptr<const void> retained)
      : buffers_(std::move(buffers)), arguments_(std::move(arguments)), retained_(std::move(retained)) {}

  void run(const StepContext& context) const override {
    static_cast<PluginContext*>(context.backend)->run(context, buffers_, arguments_.data());
  }

 private:
  std::vector<StepBuffer> buffers_;
  AlignedBuffer arguments_;
  std::shared_ptr<const void> retained_;
};

}  // namespace

std::unique_ptr<BackendContext> make_context(LibraryPtr library) {
  return std::make_unique<PluginContext>(std::move(library));
}

std::unique_ptr<Step> make_step(std::vector<StepBuffer> buffers, AlignedBuffer arguments,
                                std::shared_ptr<const void> retained) {
  return std::make_unique<PluginStep>(std::move(buffers), std::move(arguments), std::move(retained));
}

}  // namespace intarsia::plugin
