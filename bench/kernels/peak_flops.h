#pragma once

#include "kernels/dispatch.h"

namespace intarsia::bench {

/// Returns the FLOP/s of a register-only loop in the instruction set of `kernels`, counting a multiply-add as two
/// operations. Reports the maximum over many short runs, because interference can only lower the rate.
double measure_peak_flops(const kernels::Kernels& kernels);

}  // namespace intarsia::bench
