#pragma once

#include "backends/interface/program_builder.h"
#include "backends/plugin_host/library.h"

namespace intarsia::plugin {

/// Calls the plug-in's `lower` for `nodes`, validates the resulting steps, and adds them to `program`.
void lower_in_plugin(const LibraryPtr& library, void* partition, std::span<const ShapedNode> nodes,
                     ProgramBuilder& program);

}  // namespace intarsia::plugin
