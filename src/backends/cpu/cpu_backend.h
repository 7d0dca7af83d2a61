#pragma once

#include "backends/interface/backend.h"
#include "kernels/dispatch.h"

namespace intarsia {

/// Creates the optimized CPU backend for the instruction set of `kernels`.
std::unique_ptr<Backend> make_cpu_backend(const kernels::Kernels& kernels = kernels::select_best_kernels());

}  // namespace intarsia
