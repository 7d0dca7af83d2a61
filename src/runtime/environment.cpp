#include "runtime/environment.h"

#include <algorithm>
#include <ranges>

#include "base/cpu_count.h"
#include "base/error.h"
#include "runtime/quoted_list.h"

namespace intarsia::runtime {
namespace {

int resolve_thread_count(int requested, int cpu_count) {
  constexpr int max_threads = 1024;
  INTARSIA_REQUIRE(requested >= 0 && requested <= max_threads,
                   "threads must be from 1 to {}, or 0 for every CPU; got {}", max_threads, requested);
  return requested == 0 ? cpu_count : requested;
}

}  // namespace

bool InstalledBackend::can_use(const TensorHandleFactory& memory) const {
  return std::ranges::contains(factories, memory.id());
}

EdgeKind InstalledBackend::select_edge_kind(const TensorHandleFactory& memory) const {
  if (can_use(memory)) return EdgeKind::direct;
  const MemorySource common_sources = memory.traits().export_sources & importer->traits().import_sources;
  return common_sources != MemorySource::none ? EdgeKind::import : EdgeKind::copy;
}

Environment::Environment(std::vector<std::unique_ptr<Backend>> backends, const RuntimeOptions& options)
    : host_factory_(make_host_factory()),
      cpu_count_(get_default_thread_count()),
      pool_(std::make_shared<ThreadPool>(resolve_thread_count(options.threads, cpu_count_))) {
  registry_.add_factory(host_factory_);
  for (std::unique_ptr<Backend>& backend : backends) {
    INTARSIA_REQUIRE(!std::ranges::contains(backends_, backend->id(), &InstalledBackend::id),
                     "two backends have the id \"{}\"; load only one of them", backend->id());
    INTARSIA_REQUIRE(backend->id() != "runtime", "the backend id \"runtime\" is reserved");
    backend->register_memory(registry_);
    backends_.push_back({.backend = std::move(backend)});
  }
  for (InstalledBackend& installed : backends_) resolve_factories(installed);
  for (const auto& [id, allocator] : options.allocators) {
    InstalledBackend& installed = backends_[find_backend(id)];
    INTARSIA_REQUIRE(allocator != nullptr, "the allocator for backend \"{}\" is null", id);
    INTARSIA_REQUIRE(installed.uses_host_memory(),
                     "backend \"{}\" does not use host memory, so it does not accept an allocator", id);
    installed.factory = make_host_factory(allocator);
    installed.has_custom_allocator = true;
  }
}

Environment::Environment(const Environment& base, std::unique_ptr<Backend> backend) : Environment(base) {
  backend->register_memory(registry_);
  resolve_factories(*backends_.insert(backends_.begin(), {.backend = std::move(backend)}));
}

void Environment::resolve_factories(InstalledBackend& installed) const {
  installed.factories = installed.backend->factories();
  if (installed.factories.empty()) installed.factories.emplace_back(host_factory_id);
  const std::string id = installed.factories.front();
  installed.factory = registry_.find(id);
  if (!installed.factory) {
    fail(ErrorCode::backend, R"(backend "{}" requires the factory "{}", which is not registered)", installed.id(), id);
  }
  installed.importer = registry_.import_factory_for(id);
  if (installed.importer) {
    installed.factories.push_back(installed.importer->id());
  } else {
    installed.importer = installed.factory;
  }
}

std::vector<std::string> Environment::backend_ids() const {
  return backends_ | std::views::transform(&InstalledBackend::id) | std::ranges::to<std::vector<std::string>>();
}

BackendId Environment::find_backend(std::string_view id) const {
  const auto found = std::ranges::find(backends_, id, &InstalledBackend::id);
  INTARSIA_REQUIRE(found != backends_.end(), "there is no backend \"{}\"; choose from {}, or load its plug-in", id,
                   format_quoted_list(backend_ids()));
  return found - backends_.begin();
}

}  // namespace intarsia::runtime
