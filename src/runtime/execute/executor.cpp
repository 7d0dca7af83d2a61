#include "runtime/execute/executor.h"

#include "base/aligned_buffer.h"
#include "base/cancellation_poller.h"
#include "base/checked_math.h"
#include "base/error.h"
#include "ops/control_flow/control_flow.h"
#include "runtime/execute/cancellation.h"
#include "runtime/execute/loop.h"
#include "runtime/execute/reserve_storage.h"
#include "runtime/execute/transfer.h"
#include "runtime/inspect/describe.h"

namespace intarsia::runtime {

using std::chrono::steady_clock;

Executor::Executor(const CompiledModel& model, std::vector<TensorSlot>& slots, IoBinder& io_binder,
                   HostArena* shared_arena)
    : model_(model),
      main_slots_(slots),
      io_binder_(io_binder),
      shared_arena_(shared_arena),
      layout_(model.graph()),
      manager_guard_(model.environment().registry()),
      contexts_(model.environment().backends().size()),
      arenas_(model.domains().size()),
      arena_locations_(model.domains().size()) {
  for (const BackendId backend : model.used_backends()) {
    contexts_[backend] = model.environment().backends()[backend].backend->make_context();
  }
}

void Executor::prepare(std::shared_ptr<const Stage> stage) {
  last_stage_ = nullptr;
  BoundStage* bound = bound_stages_.find(stage->key, hash_stage_key(stage->key));
  if (!bound) bound = &insert_stage(std::move(stage));
  reserve_arenas(*bound);
  if (main_slots_.size() < bound->stage->slot_count) main_slots_.resize(bound->stage->slot_count);
  for (const SlotUse& use : bound->stage->slots) {
    if (use.written_type) main_slots_[use.slot].shape = use.written_type->shape;
    if (use.slot >= layout_.first_free) main_slots_[use.slot].use_owned_storage(model_.slot_factory(), use.bytes);
  }
  last_stage_ = bound;
}

void Executor::run(const RunOptions& options) {
  options_ = &options;
  if (options.report) run_start_ = steady_clock::now();
  const auto callback = [&](int64_t /*operation_count*/) { throw_if_cancelled(options); };
  std::optional<CancellationPoller> poller;
  if (is_cancellable(options)) poller.emplace(callback);
  try {
    run_graph(model_.root(), 0);
  } catch (...) {
    // Devices must stop accessing the caller's buffers before the exception reaches the caller.
    for (const auto& context : contexts_) {
      try {
        if (context) context->finish();
      } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the first failure is the one to report.
      }
    }
    for (const auto& bound : bound_stages_.entries()) TransferExecutor::release_imports(*bound);
    throw;
  }
}

void Executor::finish_backends() {
  for (const auto& context : contexts_) {
    if (context) context->finish();
  }
}

void Executor::run_graph(const PartitionedGraph& graph, size_t depth) {
  std::shared_ptr<const Stage> previous;  // Keeps the stage alive if a loop evicts it from the caches.
  for (const std::shared_ptr<const ResumePoint>* start = &graph.entry;; start = &previous->next) {
    throw_if_cancelled(*options_);
    BoundStage& bound = find_stage(*start, get_slots(depth));
    reserve_arenas(bound);
    bind_slots(bound, depth);
    run_steps(bound, depth);
    if (!bound.stage->next) {
      if (depth == 0) last_stage_ = &bound;
      return;
    }
    previous = bound.stage;
    if (previous->call) run_call(*previous->call, depth);
  }
}

std::vector<TensorSlot>& Executor::get_slots(size_t depth) {
  if (depth == 0) return main_slots_;
  if (loop_slots_.size() < depth) loop_slots_.resize(depth);
  return loop_slots_[depth - 1];
}

BoundStage& Executor::find_stage(const std::shared_ptr<const ResumePoint>& start, std::span<TensorSlot> slots) {
  init_stage_key(key_, *start);
  for (const uint32_t index : start->keyed_indices) {
    const LiveTensor& tensor = start->tensors[index];
    TensorSlot& slot = slots[tensor.slot];
    if (tensor.shape_in_key) {
      add_shape_to_key(key_, slot.shape);
    } else {
      add_value_to_key(key_, {slot.host_address(), slot.bytes});
    }
  }
  BoundStage* bound = bound_stages_.find(key_, hash_stage_key(key_));
  return bound ? *bound : insert_stage(model_.get_stage(start, key_));
}

BoundStage& Executor::insert_stage(std::shared_ptr<const Stage> stage) {
  const uint64_t hash = hash_stage_key(stage->key);
  auto bound = std::make_unique<BoundStage>(std::move(stage));
  return bound_stages_.insert(bound, hash);
}

void Executor::reserve_arenas(BoundStage& bound) {
  size_t shared_bytes = 0;
  for (const auto& [domain, bytes] : bound.stage->arenas) {
    const TensorHandleFactory& factory = *model_.domains()[domain].factory;
    if (shared_arena_ && factory.id() == host_factory_id) {
      arena_locations_[domain] = {&shared_arena_->storage(),
                                  static_cast<size_t>(round_up(shared_bytes, buffer_alignment))};
      shared_bytes = arena_locations_[domain].offset + bytes;
    } else {
      // Release the arena first: a first allocation has no spare capacity, which could exceed `memory_limit`.
      if (model_.has_memory_limit() && arenas_[domain] && arenas_[domain]->size() < bytes) arenas_[domain] = nullptr;
      reserve_storage(arenas_[domain], factory, bytes);
      arena_locations_[domain] = {&arenas_[domain], 0};
    }
  }
  if (shared_bytes > 0) shared_arena_->reserve(model_.slot_factory(), shared_bytes);
  bound.bind_arenas(arena_locations_);
}

void Executor::bind_slots(BoundStage& bound, size_t depth) {
  std::vector<TensorSlot>& slots = get_slots(depth);
  if (slots.size() < bound.stage->slot_count) slots.resize(bound.stage->slot_count);
  for (const SlotUse& use : bound.stage->slots) {
    TensorSlot& slot = slots[use.slot];
    if (use.written_type) {
      slot.shape = use.written_type->shape;
      if (depth == 0 && use.slot < layout_.first_state) {
        io_binder_.prepare_output(use.slot - layout_.first_output, *use.written_type, use.bytes);
      } else {
        slot.use_owned_storage(model_.slot_factory(), use.bytes);
      }
    }
    bound.buffers[use.buffer] = use.needs_host_address ? slot.host_address() : slot.data;
  }
}

void Executor::run_steps(BoundStage& bound, size_t depth) {
  const Stage& stage = *bound.stage;
  const RunOptions& options = *options_;
  TransferExecutor transfer_executor(model_, bound, get_slots(depth), depth == 0, options);
  StepContext context{bound.buffers.data(), &model_.environment().pool(), bound.locations.data()};
  const auto run_step = [&](const ScheduledStep& step) {
    if (!step.step) {
      context.backend = contexts_[stage.transfers[step.transfer_index].backend].get();
      return transfer_executor.execute_transfer(step.transfer_index, context.backend);
    }
    transfer_executor.finish_deferred();
    context.backend = step.backend == no_backend ? nullptr : contexts_[step.backend].get();
    try {
      step.step->run(context);
    } catch (const Error& error) {
      const std::vector<const Node*>& nodes = stage.step_info[&step - stage.steps.data()].nodes;
      if (nodes.empty()) throw;
      rethrow_with_context(nodes[0]->get_label(), error);
    }
    if (step.ends_segment) transfer_executor.defer_finish(context.backend);
  };
  if (options.report) {
    std::vector<steady_clock::time_point> times(stage.steps.size() + 1, steady_clock::now());
    for (size_t i = 0; i < stage.steps.size(); ++i) {
      throw_if_cancelled(*options_);
      run_step(stage.steps[i]);
      transfer_executor.finish_deferred();
      if (context.backend) context.backend->finish();
      times[i + 1] = steady_clock::now();
    }
    for (size_t i = 0; i < stage.steps.size(); ++i) {
      record_step(describe_step(model_, stage, i), times[i], times[i + 1]);
    }
  } else {
    const bool polls_cancellation = is_cancellable(options);
    for (const ScheduledStep& step : stage.steps) {
      if (polls_cancellation) throw_if_cancelled(*options_);
      run_step(step);
    }
    transfer_executor.finish_deferred();
  }
  TransferExecutor::release_imports(bound);
}

void Executor::run_call(const HostOpCall& call, size_t depth) {
  const Node& node = *call.node->node;
  try {
    if (!node.op.as<ops::Loop>()) return run_reference_kernel(call, get_slots(depth));
    run_loop(call, get_slots(depth), get_slots(depth + 1), model_.slot_factory(), model_.limits(),
             [&] { run_graph(*call.node->subgraphs[0], depth + 1); });
  } catch (const Error& error) {
    rethrow_with_context(node.get_label(), error);
  }
}

void Executor::run_reference_kernel(const HostOpCall& call, std::vector<TensorSlot>& slots) {
  const steady_clock::time_point start = options_->report ? steady_clock::now() : steady_clock::time_point();
  std::vector<Operand> operands;
  operands.reserve(call.inputs.size());
  for (const LiveTensor& input : call.inputs) {
    operands.push_back(input.source ? Operand{&input.type, get_tensor_address(input, slots)} : Operand{});
  }
  const std::vector<TensorPtr> results = call.node->node->op.compute(Inputs(operands));
  for (size_t i = 0; i < call.outputs.size(); ++i) {
    const TensorType& type = results.at(i)->type();
    slots[call.outputs[i]].assign(model_.slot_factory(), type.shape, {results[i]->ref().data(), type.byte_size()});
  }
  if (options_->report) record_step(describe_call(model_, call, results), start, steady_clock::now());
}

void Executor::record_step(StepDescription step, steady_clock::time_point start, steady_clock::time_point end) {
  options_->report->steps.push_back({std::move(step), start - run_start_, end - start});
}

size_t Executor::nbytes() const {
  size_t total = 0;
  for (const auto& arena : arenas_) total += arena ? arena->size() : 0;
  for (const std::vector<TensorSlot>& slots : loop_slots_) {
    for (const TensorSlot& slot : slots) total += slot.owned_bytes();
  }
  for (const auto& bound : bound_stages_.entries()) {
    for (const BoundStage::TransferState& state : bound->transfer_states) {
      total += state.fallback ? state.fallback->size() : 0;
    }
  }
  return total;
}

std::pair<std::shared_ptr<Storage>, size_t> Executor::get_buffer_location(const Buffer& buffer) const {
  const ArenaLocation& arena = arena_locations_[buffer.domain];
  return {*arena.storage, arena.offset + buffer.offset};
}

}  // namespace intarsia::runtime
