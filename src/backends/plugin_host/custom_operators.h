#pragma once

#include "backends/plugin_host/library.h"
#include "ir/graph.h"

namespace intarsia::plugin {

/// Returns the plug-in's entry for `op`, or null if `op` is not a custom operator that the plug-in implements.
const IntarsiaPluginOperator* find_custom_operator(const Library& library, const Op& op);

/// Binds the plug-in's shape inference to each unbound custom operator that it implements, in `graph` and its
/// subgraphs, and reinfers the types of subsequent nodes. Returns whether any operator was bound.
bool bind_custom_operators(const LibraryPtr& library, Graph& graph);

}  // namespace intarsia::plugin
