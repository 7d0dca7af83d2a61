#pragma once

#include "intarsia/tensor_handle_factory.h"

namespace intarsia::runtime {

/// Ensures that `storage` has at least `bytes`, discarding its contents on reallocation. The first allocation is exact.
/// Later ones grow geometrically, so that a growing key/value cache does not reallocate at every step.
void reserve_storage(std::shared_ptr<Storage>& storage, const TensorHandleFactory& factory, size_t bytes);

}  // namespace intarsia::runtime
