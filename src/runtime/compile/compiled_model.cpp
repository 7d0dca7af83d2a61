#include "runtime/compile/compiled_model.h"

#include <algorithm>
#include <unordered_set>

#include "base/checked_math.h"
#include "base/error.h"
#include "base/limit_tracker.h"
#include "intarsia/memory_strategy.h"
#include "runtime/compile/arena_plan.h"
#include "runtime/compile/lowering.h"
#include "runtime/compile/partitioner.h"
#include "runtime/execute/io_validation.h"
#include "runtime/inspect/tensor_names.h"

namespace intarsia::runtime {
namespace {

TensorInfo make_tensor_info(const IoInfo& io_info) {
  TensorInfo info{io_info.name, io_info.value->type, io_info.dim_names};
  if (const std::optional<Shape>& declared = io_info.declared_shape;
      declared && is_shape_compatible(info.type, *declared)) {
    if (!info.type.has_rank) info.type = info.type.with_shape(*declared);
    for (size_t axis = 0; axis < declared->size(); ++axis) {
      if (info.type.shape[axis] == free_dim) info.type.shape[axis] = (*declared)[axis];
    }
  }
  if (info.dim_names.size() != info.type.shape.size()) info.dim_names.clear();
  return info;
}

/// Bindings and results are keyed by name.
void require_distinct_names(std::span<const IoInfo> io_infos, std::string_view role) {
  std::unordered_set<std::string_view> names;
  for (const IoInfo& io_info : io_infos) {
    if (!names.insert(io_info.name).second) {
      fail(ErrorCode::invalid_model, "two {}s are named \"{}\"", role, io_info.name);
    }
  }
}

}  // namespace

std::vector<BackendId> get_preferred_backends(const Environment& environment, const LoadOptions& options) {
  std::vector<BackendId> preferences;
  for (const std::string& id : options.backends.empty() ? environment.backend_ids() : options.backends) {
    const BackendId backend = environment.find_backend(id);
    INTARSIA_REQUIRE(!std::ranges::contains(preferences, backend), "backend \"{}\" is listed twice", id);
    preferences.push_back(backend);
  }
  if (!std::ranges::contains(preferences, environment.fallback_backend())) {
    preferences.push_back(environment.fallback_backend());
  }
  return preferences;
}

CompiledModel::CompiledModel(std::shared_ptr<const Environment> environment, Graph graph, const LoadOptions& options,
                             PackedWeightCache* weight_cache)
    : environment_(std::move(environment)),
      graph_(std::move(graph)),
      memory_limit_(options.memory_limit),
      allows_bands_(options.bands),
      limits_(options.limits) {
  const std::vector<BackendId> preferences = get_preferred_backends(*environment_, options);
  assign_memory_domains(preferences, options);
  require_distinct_names(graph_.inputs(), "input");
  require_distinct_names(graph_.outputs(), "output");
  make_names_unique(graph_);
  if (options.output_every_node) add_all_node_outputs(graph_);
  LimitTracker limit_tracker(limits_);
  root_ = partition_graph(graph_, *environment_, preferences,
                          {weight_cache, options.precision, options.cache_dir, &limit_tracker});
  assign_node_ids(*root_, -1);
  for (const IoInfo& input : graph_.inputs()) inputs_.push_back(make_tensor_info(input));
  for (const IoInfo& output : graph_.outputs()) outputs_.push_back(make_tensor_info(output));
  for (const State& state : graph_.states()) initial_states_.push_back(state.initial->to_owned());
  if (root_->entry->keyed_indices.empty()) get_first_stage({});
}

void CompiledModel::assign_memory_domains(std::span<const BackendId> preferences, const LoadOptions& options) {
  const std::vector<InstalledBackend>& backends = environment_->backends();
  std::vector<std::shared_ptr<const MemoryStrategy>> backend_strategies(backends.size());
  for (const auto& [id, strategy] : options.backend_memory_strategies) {
    backend_strategies[environment_->find_backend(id)] = strategy;
  }
  backend_domains_.resize(backends.size());
  std::optional<uint32_t> first_host_domain;
  for (const BackendId backend : preferences) {
    const InstalledBackend& installed = backends[backend];
    std::shared_ptr<const MemoryStrategy> strategy = backend_strategies[backend];
    if (!strategy && !options.memory_strategy) strategy = installed.backend->memory_strategy();
    // Host backends without a custom strategy or allocator share one arena, which packs tighter than separate arenas.
    if (installed.uses_host_memory() && first_host_domain && !strategy && !installed.has_custom_allocator) {
      backend_domains_[backend] = *first_host_domain;
      continue;
    }
    if (!strategy) strategy = options.memory_strategy ? options.memory_strategy : make_memory_strategy();
    backend_domains_[backend] = domains_.size();
    if (installed.uses_host_memory() && !first_host_domain) first_host_domain = domains_.size();
    domains_.push_back({installed.factory, std::move(strategy)});
  }
  slot_factory_ = domains_[*first_host_domain].factory;
}

void CompiledModel::assign_node_ids(const PartitionedGraph& graph, int64_t parent) {
  for (const AssignedNode& assigned : graph.nodes) {
    const int64_t id = std::ssize(nodes_);
    if (!node_ids_.emplace(assigned.node, id).second) return;  // Subgraph shared with an earlier node.
    nodes_.emplace_back(&assigned, parent);
    if (assigned.partition && !std::ranges::contains(used_backends_, assigned.backend)) {
      used_backends_.push_back(assigned.backend);
    }
    for (const auto& subgraph : assigned.subgraphs) assign_node_ids(*subgraph, id);
  }
}

const TensorHandleFactory& CompiledModel::get_factory(const Buffer& buffer) const {
  return buffer.kind == Buffer::Kind::planned ? *domains_[buffer.domain].factory : *slot_factory_;
}

std::shared_ptr<const Stage> CompiledModel::get_stage(const std::shared_ptr<const ResumePoint>& start,
                                                      const StageKey& key) const {
  return program_cache_.get_or_build(key, [&] { return build_stage(start, key); });
}

std::shared_ptr<const Stage> CompiledModel::build_stage(const std::shared_ptr<const ResumePoint>& start,
                                                        const StageKey& key) const {
  size_t min_bytes = SIZE_MAX;
  for (int memory_saving_level = 0; memory_saving_level <= ProgramBuilder::max_memory_saving_level;
       ++memory_saving_level) {
    auto stage = std::make_shared<Stage>();
    stage->key = key;
    stage->start = start;
    lower_stage(specialize_stage(*stage, limits_), *this, memory_saving_level, *stage);
    plan_arenas(*stage, domains_, *environment_);
    size_t bytes = 0;
    for (const Stage::Arena& arena : stage->arenas) bytes += arena.bytes;
    if (bytes <= memory_limit_.value_or(bytes)) {
      for (const SlotUse& use : stage->slots) bytes = checked_add(bytes, use.written_type ? use.bytes : 0);
      check_memory_limit(limits_, "the arenas and outputs of a run", bytes);
      return stage;
    }
    min_bytes = std::min(min_bytes, bytes);
  }
  fail(ErrorCode::resource_exhausted,
       "memory_limit={} is below the minimum arena size of {} bytes for these input shapes{}",
       memory_limit_.value_or(0), min_bytes,
       environment_->pool().thread_count() > 1 ? "; fewer threads may need less memory" : "");
}

std::shared_ptr<const Stage> CompiledModel::get_first_stage(std::span<const InputShape> shapes) const {
  std::vector<const Shape*> input_shapes(inputs_.size());
  for (const InputShape& input : shapes) {
    const size_t index = find_io_index(inputs_, input.name, "input");
    INTARSIA_REQUIRE(!input_shapes[index], "input \"{}\" is specified twice", input.name);
    validate_type(inputs_[index], inputs_[index].type.dtype, input.shape, "input");
    input_shapes[index] = &input.shape;
  }
  StageKey key;
  init_stage_key(key, *root_->entry);
  for (const uint32_t index : root_->entry->keyed_indices) {
    INTARSIA_REQUIRE(input_shapes[index], "input \"{}\" has the dynamic type {}, so its shape must be specified",
                     inputs_[index].name, format_declared_type(inputs_[index]));
    add_shape_to_key(key, *input_shapes[index]);
  }
  return get_stage(root_->entry, key);
}

}  // namespace intarsia::runtime
