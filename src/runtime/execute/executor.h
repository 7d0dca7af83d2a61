#pragma once

#include "runtime/execute/bound_stage.h"
#include "runtime/execute/host_arena.h"
#include "runtime/execute/io_binding.h"

namespace intarsia::runtime {

/// Runs a model's stages in one request's arenas. Exists while the working memory is allocated.
class Executor {
 public:
  /// `slots` belong to the main graph. `shared_arena` may be null.
  Executor(const CompiledModel& model, std::vector<TensorSlot>& slots, IoBinder& io_binder, HostArena* shared_arena);

  /// Binds a stage and allocates its arenas.
  void prepare(std::shared_ptr<const Stage> stage);
  /// Runs the main graph. The input and state slots must be populated.
  void run(const RunOptions& options);
  void finish_backends();

  size_t nbytes() const;
  /// The stage that was prepared or run last, or null.
  const BoundStage* last_stage() const { return last_stage_; }
  void clear_last_stage() { last_stage_ = nullptr; }
  /// Returns the storage and offset of a planned buffer of the last stage.
  std::pair<std::shared_ptr<Storage>, size_t> get_buffer_location(const Buffer& buffer) const;

 private:
  /// Keeps the memory managers acquired for the lifetime of the members that use them.
  class MemoryManagerGuard {
   public:
    explicit MemoryManagerGuard(const TensorHandleFactoryRegistry& registry) : registry_(registry) {
      registry.acquire_memory();
    }
    ~MemoryManagerGuard() { registry_.release_memory(); }
    MemoryManagerGuard(const MemoryManagerGuard&) = delete;
    MemoryManagerGuard& operator=(const MemoryManagerGuard&) = delete;

   private:
    const TensorHandleFactoryRegistry& registry_;
  };

  void run_graph(const PartitionedGraph& graph, size_t depth);
  std::vector<TensorSlot>& get_slots(size_t depth);
  BoundStage& find_stage(const std::shared_ptr<const ResumePoint>& start, std::span<TensorSlot> slots);
  BoundStage& insert_stage(std::shared_ptr<const Stage> stage);
  void reserve_arenas(BoundStage& bound);
  void bind_slots(BoundStage& bound, size_t depth);
  void run_steps(BoundStage& bound, size_t depth);
  void run_call(const HostOpCall& call, size_t depth);
  void run_reference_kernel(const HostOpCall& call, std::vector<TensorSlot>& slots);
  void record_step(StepDescription step, std::chrono::steady_clock::time_point start,
                   std::chrono::steady_clock::time_point end);

  const CompiledModel& model_;
  std::vector<TensorSlot>& main_slots_;
  IoBinder& io_binder_;
  HostArena* shared_arena_;
  SlotLayout layout_;
  MemoryManagerGuard manager_guard_;
  std::vector<std::unique_ptr<BackendContext>> contexts_;  // Indexed by BackendId.
  std::vector<std::shared_ptr<Storage>> arenas_;           // Indexed by domain.
  std::vector<ArenaLocation> arena_locations_;             // Indexed by domain.
  std::deque<std::vector<TensorSlot>> loop_slots_;         // Indexed by loop nesting depth.
  // A hit in this cache takes no lock.
  StageLruCache<BoundStage> bound_stages_{64};
  BoundStage* last_stage_ = nullptr;
  StageKey key_;

  const RunOptions* options_ = nullptr;
  std::chrono::steady_clock::time_point run_start_;
};

}  // namespace intarsia::runtime
