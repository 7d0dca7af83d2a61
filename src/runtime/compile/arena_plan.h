#pragma once

#include "runtime/compile/stage.h"

namespace intarsia::runtime {

/// Computes each buffer's lifetime from the steps that reference it, and assigns offsets with each domain's memory
/// strategy. Sets `stage.arenas`.
void plan_arenas(Stage& stage, std::span<const MemoryDomain> domains, const Environment& environment);

}  // namespace intarsia::runtime
