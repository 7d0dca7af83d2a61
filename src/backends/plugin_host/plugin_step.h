#pragma once

#include <vector>

#include "backends/interface/step.h"
#include "backends/plugin_host/library.h"
#include "base/aligned_buffer.h"

namespace intarsia::plugin {

/// Creates the plug-in's context for one working memory.
std::unique_ptr<BackendContext> make_context(LibraryPtr library);

/// A buffer argument of a step.
struct StepBuffer {
  BufferId id = 0;
  size_t size = 0;
};

/// Creates a step that calls the plug-in's `run` with a context from `make_context`.
std::unique_ptr<Step> make_step(std::vector<StepBuffer> buffers, AlignedBuffer arguments,
                                std::shared_ptr<const void> retained);

}  // namespace intarsia::plugin
