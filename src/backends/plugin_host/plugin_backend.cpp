#include "backends/plugin_host/plugin_backend.h"

#include "backends/plugin_host/bundled.h"
#include "backends/plugin_host/custom_operators.h"
#include "backends/plugin_host/lowering.h"
#include "backends/plugin_host/node_list.h"
#include "backends/plugin_host/plugin_memory.h"
#include "backends/plugin_host/plugin_step.h"
#include "backends/plugin_host/search_path.h"
#include "base/error.h"
#include "ops/custom.h"

namespace intarsia {
namespace plugin {
namespace {

class PluginPartition final : public Partition {
 public:
  PluginPartition(LibraryPtr library, std::span<const Node* const> nodes, const PrepareOptions& options)
      : library_(std::move(library)), table_(library_->table()) {
    if (!table_.prepare) return;
    NodeList node_list;
    for (const Node* node : nodes) node_list.add(*node);
    const IntarsiaPluginOptions plugin_options{options.precision.c_str(), options.cache_dir.c_str()};
    library_->call("prepare its nodes", table_.prepare, library_->backend(), node_list.data(), node_list.size(),
                   &plugin_options, &partition_);
  }
  ~PluginPartition() override {
    if (table_.release_partition) table_.release_partition(library_->backend(), partition_);
  }

  bool has_packed(const Node& node, size_t input) const override {
    return table_.has_packed && table_.has_packed(partition_, node.id, input) != 0;
  }

  void lower(std::span<const ShapedNode> nodes, ProgramBuilder& program) const override {
    lower_in_plugin(library_, partition_, nodes, program);
  }

 private:
  LibraryPtr library_;
  const IntarsiaPlugin& table_;
  void* partition_ = nullptr;
};

class PluginBackend final : public Backend {
 public:
  explicit PluginBackend(LibraryPtr library) : library_(std::move(library)), table_(library_->table()) {}

  std::string_view id() const override { return table_.id; }

  void register_memory(TensorHandleFactoryRegistry& registry) const override {
    plugin::register_memory(library_, registry);
  }

  std::vector<std::string> factories() const override {
    std::vector<std::string> ids;
    if (table_.factory) ids.emplace_back(table_.factory->id);
    if (!table_.factory || table_.accepts_host_memory) ids.emplace_back(host_factory_id);
    return ids;
  }

  std::shared_ptr<const MemoryStrategy> memory_strategy() const override { return make_strategy(library_); }
  std::unique_ptr<BackendContext> make_context() const override { return plugin::make_context(library_); }
  void bind_custom_ops(Graph& graph) const override { bind_custom_operators(library_, graph); }

  std::optional<std::string> get_unsupported_reason(const Node& node) const override {
    if (node.op.as<ops::Custom>() && !find_custom_operator(*library_, node.op)) {
      return "the plug-in does not implement this custom operator";
    }
    NodeList node_list;
    node_list.add(node);
    IntarsiaPluginMessage reason{};
    const IntarsiaPluginStatus status = table_.check(library_->backend(), node_list.data(), &reason);
    if (status == INTARSIA_PLUGIN_OK) return std::nullopt;
    // Any other status is an error. Treating it as "unsupported" would silently assign the node to a slower backend.
    if (status != INTARSIA_PLUGIN_FAILED) library_->throw_failure("check a node", status, reason);
    return get_message_text(reason);
  }

  std::unique_ptr<Partition> prepare(std::span<const Node* const> nodes, const PrepareOptions& options) const override {
    return std::make_unique<PluginPartition>(library_, nodes, options);
  }

 private:
  LibraryPtr library_;
  const IntarsiaPlugin& table_;
};

}  // namespace
}  // namespace plugin

std::unique_ptr<Backend> load_plugin(const std::string& path) {
  const plugin::BundledPluginName name(path);
  auto library = std::make_shared<plugin::Library>(name.is_bundled() ? name.find_library() : path);
  library->initialize(name.is_bundled() ? name.device : "");
  return std::make_unique<plugin::PluginBackend>(std::move(library));
}

std::vector<std::unique_ptr<Backend>> load_plugins(std::span<const std::string> paths) {
  const std::vector<std::string> files = plugin::find_plugin_files(paths);
  std::vector<std::unique_ptr<Backend>> backends;
  for (const std::string& file : files) {
    std::unique_ptr<Backend> backend = load_plugin(file);
    for (size_t index = 0; index < backends.size(); ++index) {
      INTARSIA_REQUIRE(backends[index]->id() != backend->id(), "plug-ins \"{}\" and \"{}\" both have the id \"{}\"",
                       files[index], file, backend->id());
    }
    backends.push_back(std::move(backend));
  }
  return backends;
}

}  // namespace intarsia
