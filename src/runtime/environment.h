#pragma once

#include "backends/interface/backend.h"
#include "intarsia/runtime.h"
#include "intarsia/tensor_handle_factory.h"

namespace intarsia::runtime {

using FactoryPtr = std::shared_ptr<const TensorHandleFactory>;

/// A backend's index in its Environment.
using BackendId = uint32_t;
inline constexpr BackendId no_backend = ~BackendId{0};

struct InstalledBackend {
  std::shared_ptr<const Backend> backend;
  std::vector<std::string> factories;  ///< The ids of the factories whose memory the backend can access.
  FactoryPtr factory;                  ///< Allocates the backend's arenas.
  FactoryPtr importer;                 ///< Imports other factories' memory for the backend.
  bool has_custom_allocator = false;

  std::string_view id() const { return backend->id(); }
  bool uses_host_memory() const { return factory->id() == host_factory_id; }
  bool can_use(const TensorHandleFactory& memory) const;
  /// Returns the cheapest way for the backend to access a tensor allocated by `memory`.
  EdgeKind select_edge_kind(const TensorHandleFactory& memory) const;
};

/// The backends, factories and thread pool shared by the models of one Runtime.
class Environment {
 public:
  /// `backends` are in order of preference. The last is the fallback backend: it uses host memory and supports every
  /// operator that has a reference kernel.
  Environment(std::vector<std::unique_ptr<Backend>> backends, const RuntimeOptions& options);
  /// Shares the backends and thread pool of `base`, and adds `backend` with the highest preference.
  Environment(const Environment& base, std::unique_ptr<Backend> backend);

  const std::vector<InstalledBackend>& backends() const { return backends_; }
  std::vector<std::string> backend_ids() const;
  BackendId fallback_backend() const { return backends_.size() - 1; }
  /// Throws an error that lists the available ids if `id` is unknown.
  BackendId find_backend(std::string_view id) const;

  const TensorHandleFactoryRegistry& registry() const { return registry_; }
  const FactoryPtr& host_factory() const { return host_factory_; }
  ThreadPool& pool() const { return *pool_; }
  /// The number of CPUs available to the process.
  int cpu_count() const { return cpu_count_; }

 private:
  void resolve_factories(InstalledBackend& installed) const;

  std::vector<InstalledBackend> backends_;
  FactoryPtr host_factory_;
  TensorHandleFactoryRegistry registry_;
  int cpu_count_;
  std::shared_ptr<ThreadPool> pool_;
};

}  // namespace intarsia::runtime
