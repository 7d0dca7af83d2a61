#pragma once

#include <cstddef>
#include <memory>

namespace intarsia {

/// Allocates uninitialized bytes, aligned to `buffer_alignment`, that the caller is about to fill. Large buffers use
/// mmap and return to the OS when freed; on the heap, each weight that is rewritten and then packed would leave a hole.
/// Throws ErrorCode::resource_exhausted if the allocation fails.
std::shared_ptr<std::byte> allocate_temporary_buffer(size_t size);

}  // namespace intarsia
