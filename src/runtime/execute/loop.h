#pragma once

#include "runtime/execute/tensor_slot.h"

namespace intarsia::runtime {

/// Runs an ops::Loop whose inputs and outputs are in `outer_slots`. `run_body` runs one iteration on `body_slots`.
/// Iterations do not allocate once the slots have reached their final capacity.
void run_loop(const HostOpCall& call, std::span<TensorSlot> outer_slots, std::vector<TensorSlot>& body_slots,
              const TensorHandleFactory& factory, const Limits& limits, FunctionRef<void()> run_body);

}  // namespace intarsia::runtime
