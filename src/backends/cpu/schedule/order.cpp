#include "backends/cpu/schedule/order.h"

#include <algorithm>
#include <numeric>

#include "backends/cpu/schedule/buffer_uses.h"

namespace intarsia::cpu {
namespace {

using Order = std::vector<int32_t>;

/// Whether the dependency edges are few enough to list. Each consumer of a Concat depends on all its inputs, so the
/// edge count can be quadratic in the task count.
bool has_few_edges(const TaskList& list, const BufferUses& uses) {
  int64_t edge_count = 0;
  for (BufferId buffer = 0; buffer < list.buffers.size(); ++buffer) {
    int64_t writers = 0;
    for (const BufferUse& use : uses.get_uses(buffer)) use.is_write ? ++writers : edge_count += writers;
  }
  constexpr int64_t max_edges_per_task = 32;
  constexpr int64_t min_edge_limit = 1 << 20;
  return edge_count <= std::max(max_edges_per_task * std::ssize(list.tasks), min_edge_limit);
}

/// Returns, for each task, the tasks that write its inputs.
std::vector<Order> find_producers(const TaskList& list, const BufferUses& uses) {
  std::vector<Order> producers(list.tasks.size());
  Order writers;
  for (BufferId buffer = 0; buffer < list.buffers.size(); ++buffer) {
    writers.clear();
    for (const BufferUse& use : uses.get_uses(buffer)) {
      if (use.is_write) {
        writers.push_back(use.task);
      } else {
        producers[use.task].insert(producers[use.task].end(), writers.begin(), writers.end());
      }
    }
  }
  return producers;
}

/// Schedules each task as late as possible, by depth-first post-order. Among a task's producers, and among the tasks
/// with no consumer, the one that `has_priority` orders first is completed before the next one starts.
template <typename Compare>
Order order_depth_first(std::vector<Order> producers, const Compare& has_priority) {
  const auto count = static_cast<int32_t>(producers.size());
  std::vector<bool> visited(count);
  for (const Order& task_producers : producers) {
    for (const int32_t task : task_producers) visited[task] = true;
  }
  Order sinks;
  for (int32_t task = 0; task < count; ++task) {
    if (!visited[task]) sinks.push_back(task);
  }
  producers.push_back(std::move(sinks));
  for (Order& task_producers : producers) std::sort(task_producers.rbegin(), task_producers.rend(), has_priority);

  visited.assign(count, false);
  Order order;
  for (Order stack = {count}; stack.back() != count || !producers[count].empty();) {
    Order& pending = producers[stack.back()];
    if (pending.empty()) {
      order.push_back(stack.back());
      stack.pop_back();
      continue;
    }
    if (!visited[pending.back()]) stack.push_back(pending.back());
    visited[pending.back()] = true;
    pending.pop_back();
  }
  return order;
}

/// Returns the peak live bytes and, as a tie-breaker that favors short lifetimes, their sum over all steps.
std::pair<int64_t, double> compute_memory_cost(const TaskList& list, const BufferUses& uses, const Order& order) {
  Order step_index(order.size());
  for (int32_t i = 0; i < std::ssize(order); ++i) step_index[order[i]] = i;
  std::vector<int64_t> byte_deltas(order.size() + 1);
  for (BufferId buffer = 0; buffer < list.buffers.size(); ++buffer) {
    if (list.buffers[buffer].boundary != no_tensor || uses.get_uses(buffer).empty()) continue;
    const auto [first, last] =
        std::ranges::minmax(uses.get_uses(buffer), {}, [&](const BufferUse& use) { return step_index[use.task]; });
    byte_deltas[step_index[first.task]] += list.buffers[buffer].bytes;
    byte_deltas[step_index[last.task] + 1] -= list.buffers[buffer].bytes;
  }
  std::partial_sum(byte_deltas.begin(), byte_deltas.end(), byte_deltas.begin());
  return {std::ranges::max(byte_deltas), std::accumulate(byte_deltas.begin(), byte_deltas.end(), 0.0)};
}

}  // namespace

void reorder_for_memory(TaskList& list) {
  const BufferUses uses(list);
  if (!has_few_edges(list, uses)) return;
  const std::vector<Order> producers = find_producers(list, uses);
  Order depth(producers.size());
  for (size_t task = 0; task < producers.size(); ++task) {
    for (const int32_t producer : producers[task]) depth[task] = std::max(depth[task], depth[producer] + 1);
  }

  Order best(list.tasks.size());
  std::iota(best.begin(), best.end(), 0);
  auto best_cost = compute_memory_cost(list, uses, best);
  const auto try_order = [&](Order order) {
    const auto cost = compute_memory_cost(list, uses, order);
    if (cost >= best_cost) return;
    best = std::move(order);
    best_cost = cost;
  };
  // Long branches first shortens the lifetime of a short branch's result. Short branches first lets an early output
  // free its input.
  try_order(order_depth_first(producers,
                              [&](int32_t a, int32_t b) { return std::pair(-depth[a], a) < std::pair(-depth[b], b); }));
  try_order(order_depth_first(producers,
                              [&](int32_t a, int32_t b) { return std::pair(depth[a], a) < std::pair(depth[b], b); }));

  std::vector<Task> tasks;
  tasks.reserve(best.size());
  for (const int32_t task : best) tasks.push_back(std::move(list.tasks[task]));
  list.tasks = std::move(tasks);
}

}  // namespace intarsia::cpu
