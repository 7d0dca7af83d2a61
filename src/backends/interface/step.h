#pragma once

#include <cstddef>
#include <cstdint>

#include "base/thread_pool.h"

namespace intarsia {

class Storage;

/// Identifies a buffer within one program: an arena block, a constant, a state, or a caller's input or output.
using BufferId = uint32_t;

/// The location of a buffer in memory allocated by a factory.
struct BufferLocation {
  Storage* storage = nullptr;  ///< Null for raw host memory outside the arenas.
  size_t offset = 0;
};

/// Backend state for one working memory, such as a device queue. Used by one thread at a time.
class BackendContext {
 public:
  virtual ~BackendContext() = default;
  /// Waits for all enqueued steps. Called after each consecutive sequence of the backend's steps, and after an error.
  virtual void finish() = 0;
  /// Both enqueue a copy of `size` bytes in order with the steps, or return false if the buffer is inaccessible. An
  /// upload has read `source` on return; a download has written `destination` after `finish`.
  virtual bool enqueue_upload(const std::byte* source, const BufferLocation& destination, size_t size) = 0;
  virtual bool enqueue_download(const BufferLocation& source, std::byte* destination, size_t size) = 0;
};

/// The per-request arguments of a step: buffer addresses, thread pool and backend context.
struct StepContext {
  std::byte* const* buffers = nullptr;  ///< Indexed by BufferId; for buffers in host memory.
  ThreadPool* pool = nullptr;
  const BufferLocation* locations = nullptr;  ///< Indexed by BufferId.
  BackendContext* backend = nullptr;          ///< From Backend::make_context, for this working memory.
};

/// A unit of execution in a program. It stores buffer ids and offsets, never per-request addresses, so any number of
/// requests can run it concurrently.
class Step {
 public:
  virtual ~Step() = default;
  virtual void run(const StepContext& context) const = 0;
};

}  // namespace intarsia
