#pragma once

#include "backends/plugin_host/library.h"
#include "intarsia/memory_strategy.h"
#include "intarsia/tensor_handle_factory.h"

/// Adapters from a plug-in's factories, memory manager and memory strategy to the C++ interfaces.
namespace intarsia::plugin {

void register_memory(const LibraryPtr& library, TensorHandleFactoryRegistry& registry);

/// Returns null if the plug-in defines no memory strategy.
std::shared_ptr<const MemoryStrategy> make_strategy(const LibraryPtr& library);

/// Returns IntarsiaPluginBlock::object if `library` allocated `storage`, and null otherwise.
void* get_block_object(const Library& library, const Storage* storage);

}  // namespace intarsia::plugin
