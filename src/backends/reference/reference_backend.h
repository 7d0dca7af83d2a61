#pragma once

#include "backends/interface/backend.h"

namespace intarsia {

/// Creates the "reference" backend, which runs each node's reference kernel as one step. Slow; the correctness
/// baseline.
std::unique_ptr<Backend> make_reference_backend();

}  // namespace intarsia
