#include "runtime/execute/reserve_storage.h"

#include <algorithm>

namespace intarsia::runtime {

void reserve_storage(std::shared_ptr<Storage>& storage, const TensorHandleFactory& factory, size_t bytes) {
  const size_t old_size = storage ? storage->size() : 0;
  if (bytes <= old_size) return;
  storage.reset();
  storage = factory.allocate(std::max(bytes, old_size + old_size / 4));
}

}  // namespace intarsia::runtime
