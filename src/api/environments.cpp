#include "api/environments.h"

#include <algorithm>

#include "api/build_config.h"
#include "backends/cpu/cpu_backend.h"
#include "backends/plugin_host/bundled.h"
#include "backends/plugin_host/plugin_backend.h"
#include "backends/reference/reference_backend.h"
#include "base/error.h"

namespace intarsia::runtime {
namespace {

class UnavailableBackend final : public Backend {
 public:
  UnavailableBackend(std::string id, std::string reason) : id_(std::move(id)), reason_(std::move(reason)) {}

  std::string_view id() const override { return id_; }
  std::optional<std::string> get_unsupported_reason(const Node& /*node*/) const override { return reason_; }
  std::unique_ptr<Partition> prepare(std::span<const Node* const> /*nodes*/,
                                     const PrepareOptions& /*options*/) const override {
    throw Error(ErrorCode::backend, reason_);
  }

 private:
  std::string id_;
  std::string reason_;
};

std::vector<std::unique_ptr<Backend>> create_initial_backends(const RuntimeOptions& options) {
  std::vector<std::unique_ptr<Backend>> backends = load_plugins(options.plugins);
  if constexpr (build_config::cpu) backends.push_back(make_cpu_backend());
  backends.push_back(make_reference_backend());
  return backends;
}

}  // namespace

Environments::Environments(const RuntimeOptions& options)
    : base_(std::make_shared<Environment>(create_initial_backends(options), options)) {}

EnvironmentPtr Environments::get_or_create(std::vector<std::string>& backends) {
  EnvironmentPtr environment = base_;
  for (std::string& name : backends) {
    if (!build_config::cpu && name == "cpu") build_config::fail_component_disabled("CPU", R"(backend "cpu")");
    const plugin::BundledPluginName bundled(name);
    if (!bundled.is_bundled()) continue;
    if (std::ranges::count(environment->backends(), bundled.id, &InstalledBackend::id) > 0) {
      INTARSIA_REQUIRE(name == bundled.id, R"(backend "{}": "{}" is already open, so its device cannot be selected)",
                       name, bundled.id);
      continue;
    }
    const std::lock_guard lock(mutex_);
    const std::pair key(environment, name);
    try {
      if (!extended_.contains(key))
        extended_.emplace(key, std::make_shared<Environment>(*environment, load_plugin(name)));
      environment = extended_.at(key);
    } catch (const Error& error) {
      if (&name == &backends.back()) throw;
      environment =
          std::make_shared<Environment>(*environment, std::make_unique<UnavailableBackend>(bundled.id, error.what()));
    }
    name = bundled.id;
  }
  return environment;
}

}  // namespace intarsia::runtime
