#pragma once

#include "intarsia/storage.h"

namespace intarsia {

/// Creates a shared mapping of a range of a dma-buf, memfd or file. `map` and `unmap` on the result bracket CPU access
/// with DMA_BUF_IOCTL_SYNC. Throws if the descriptor is closed or cannot be mapped, or if the file is too short.
std::shared_ptr<Storage> import_file(const ExternalMemory& memory);

}  // namespace intarsia
