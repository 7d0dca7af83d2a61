#pragma once

#include "runtime/compile/specialize.h"

namespace intarsia::runtime {

class CompiledModel;

/// Lowers each partition's nodes in `specialized` to steps, and inserts transfers between backends' memories. Sets the
/// stage's buffers, slots, transfers and steps.
void lower_stage(const SpecializedGraph& specialized, const CompiledModel& model, int memory_saving_level,
                 Stage& stage);

}  // namespace intarsia::runtime
