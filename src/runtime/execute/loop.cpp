#include "runtime/execute/loop.h"

#include <algorithm>

#include "base/checked_math.h"
#include "base/error.h"
#include "base/limit_tracker.h"
#include "ops/control_flow/control_flow.h"

namespace intarsia::runtime {
namespace {

/// The body's inputs are the iteration number, the condition, and then the node's inputs from index 2 on.
constexpr size_t first_carried = 2;

class LoopExecutor {
 public:
  LoopExecutor(const HostOpCall& call, std::span<TensorSlot> outer_slots, std::vector<TensorSlot>& body_slots,
               const TensorHandleFactory& factory, const Limits& limits)
      : call_(call),
        body_(*call.node->subgraphs[0]->graph),
        carried_count_(call.node->node->op.as<ops::Loop>()->carried_count),
        layout_(body_),
        outer_slots_(outer_slots),
        body_slots_(body_slots),
        factory_(factory),
        limits_(limits) {
    if (body_slots.size() < layout_.first_free) body_slots.resize(layout_.first_free);
  }

  void run(FunctionRef<void()> run_body) {
    const int64_t max_trip_count = read_control_input(0).value_or(INT64_MAX);
    const std::optional<int64_t> initial_condition = read_control_input(1);
    for (size_t i = first_carried; i < call_.inputs.size(); ++i) {
      const LiveTensor& input = call_.inputs[i];
      body_slots_[i].set_data(get_tensor_address(input, outer_slots_), input.type.byte_size());
      body_slots_[i].shape = input.type.shape;
    }
    bool condition = initial_condition.value_or(1) != 0;
    int64_t iteration = 0;
    // If the condition input is omitted, the body's condition is propagated but does not terminate the loop.
    for (; iteration < max_trip_count && (condition || !initial_condition); ++iteration) {
      set_control_input(0, iteration);
      set_control_input(1, condition);
      require_input_shapes(iteration == 0 ? call_.inputs.size() : first_carried + carried_count_);
      run_body();
      condition = read_condition();
      for (size_t i = carried_count_; i < call_.outputs.size(); ++i) append_scan_output(i, iteration);
      for (size_t i = 0; i < carried_count_; ++i) std::swap(body_slots_[first_carried + i], get_body_output(i));
    }
    for (size_t i = 0; i < carried_count_; ++i) {
      const TensorSlot& last = body_slots_[first_carried + i];
      outer_slots_[call_.outputs[i]].assign(factory_, last.shape, {last.data, last.bytes});
    }
    for (size_t i = carried_count_; iteration == 0 && i < call_.outputs.size(); ++i) set_empty_scan_output(i);
  }

 private:
  /// Returns the body's slot for the node's output `output`.
  TensorSlot& get_body_output(size_t output) { return body_slots_[layout_.first_output + 1 + output]; }

  std::optional<int64_t> read_control_input(size_t index) const {
    const LiveTensor& input = call_.inputs[index];
    if (!input.source) return std::nullopt;
    return ConstTensorRef(input.type, get_tensor_address(input, outer_slots_)).get_int64(0);
  }

  void set_control_input(size_t index, int64_t value) {
    const TensorType& type = body_.inputs()[index].value->type;
    body_slots_[index].use_owned_storage(factory_, size_of(type.dtype));
    body_slots_[index].shape.assign(type.shape.size(), 1);
    TensorRef(type, body_slots_[index].data).set_int64(0, value);
  }

  bool read_condition() const {
    const TensorSlot& slot = body_slots_[layout_.first_output];
    const TensorType& type = body_.outputs()[0].value->type;
    INTARSIA_REQUIRE(slot.bytes == size_of(type.dtype), "the body's condition must have one element, got shape {}",
                     to_string(slot.shape));
    return ConstTensorRef(type, slot.data).get_int64(0) != 0;
  }

  void require_input_shapes(size_t count) const {
    for (size_t i = 0; i < count; ++i) {
      const TensorType& declared = body_.inputs()[i].value->type;
      INTARSIA_REQUIRE(is_shape_compatible(declared, body_slots_[i].shape),
                       "the body expects {} as input {}, got shape {}", to_string(declared), i,
                       to_string(body_slots_[i].shape));
    }
  }

  void append_scan_output(size_t output, int64_t iteration) {
    const TensorSlot& slice = get_body_output(output);
    TensorSlot& scan = outer_slots_[call_.outputs[output]];
    if (iteration == 0) {
      scan.shape.assign(1, 0);
      scan.shape.insert(scan.shape.end(), slice.shape.begin(), slice.shape.end());
    }
    INTARSIA_REQUIRE(std::ranges::equal(std::span(scan.shape).subspan(1), slice.shape),
                     "scan output {} must have a constant shape, but its shape changes to {} in iteration {}", output,
                     to_string(slice.shape), iteration);
    const size_t old_bytes = iteration == 0 ? 0 : scan.bytes;
    const size_t new_bytes = checked_add(old_bytes, slice.bytes);
    if (new_bytes > scan.owned_bytes()) {
      check_memory_limit(limits_, "a scan output", new_bytes);
      std::shared_ptr<Storage> larger = factory_.allocate(std::clamp(2 * old_bytes, new_bytes, limits_.memory));
      std::copy_n(scan.data, old_bytes, larger->host_address());
      scan.owned_storage = std::move(larger);
    }
    scan.use_owned_storage(factory_, new_bytes);
    std::copy_n(slice.data, slice.bytes, scan.data + old_bytes);
    ++scan.shape[0];
  }

  void set_empty_scan_output(size_t output) {
    TensorSlot& scan = outer_slots_[call_.outputs[output]];
    scan.set_data(nullptr, 0);
    scan.shape.assign(1, 0);
    for (const int64_t dim : body_.outputs()[1 + output].value->type.shape) {
      scan.shape.push_back(std::max<int64_t>(dim, 0));
    }
  }

  const HostOpCall& call_;
  const Graph& body_;
  size_t carried_count_;
  SlotLayout layout_;
  std::span<TensorSlot> outer_slots_;
  std::vector<TensorSlot>& body_slots_;
  const TensorHandleFactory& factory_;
  const Limits& limits_;
};

}  // namespace

void run_loop(const HostOpCall& call, std::span<TensorSlot> outer_slots, std::vector<TensorSlot>& body_slots,
              const TensorHandleFactory& factory, const Limits& limits, FunctionRef<void()> run_body) {
  LoopExecutor(call, outer_slots, body_slots, factory, limits).run(run_body);
}

}  // namespace intarsia::runtime
