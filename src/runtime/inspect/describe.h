#pragma once

#include "runtime/compile/compiled_model.h"

namespace intarsia::runtime {

ModelDescription describe_model(const CompiledModel& model);
ProgramDescription describe_stage(const CompiledModel& model, const Stage& stage);
StepDescription describe_step(const CompiledModel& model, const Stage& stage, size_t step_index);
StepDescription describe_call(const CompiledModel& model, const HostOpCall& call, std::span<const TensorPtr> results);

}  // namespace intarsia::runtime
