#include "backends/plugin_host/plugin_memory.h"

#include <algorithm>

#include "base/error.h"

namespace intarsia::plugin {
namespace {

static_assert(static_cast<int>(MemorySource::host) == INTARSIA_PLUGIN_HOST_MEMORY &&
              static_cast<int>(MemorySource::file_descriptor) == INTARSIA_PLUGIN_FILE_DESCRIPTOR &&
              static_cast<int>(MemorySource::device) == INTARSIA_PLUGIN_DEVICE_BUFFER);
static_assert(static_cast<int>(Access::read_write) == (INTARSIA_PLUGIN_READ | INTARSIA_PLUGIN_WRITE));

class PluginStorage final : public Storage {
 public:
  PluginStorage(LibraryPtr library, const IntarsiaPluginFactory& factory, IntarsiaPluginBlock block, size_t size)
      : Storage(size, static_cast<std::byte*>(block.host_address)),
        library_(std::move(library)),
        factory_(factory),
        block_(block) {}
  ~PluginStorage() override { factory_.release(library_->backend(), &block_); }

  void* get_object(const Library& library) const { return &library == library_.get() ? block_.object : nullptr; }

  std::byte* map(size_t offset, size_t size, Access access, bool blocking) override {
    if (host_address() || !factory_.map) return Storage::map(offset, size, access, blocking);
    void* address = nullptr;
    library_->call("map memory", factory_.map, library_->backend(), block_.object, offset, size,
                   static_cast<uint32_t>(access), blocking || !factory_.wait, &address);
    if (!address) fail(ErrorCode::backend, "factory \"{}\" mapped memory to a null address", factory_.id);
    return static_cast<std::byte*>(address);
  }

  void wait() override {
    if (factory_.wait) library_->call("wait for a mapping", factory_.wait, library_->backend(), block_.object);
  }

  void unmap(std::byte* address, Access /*access*/) noexcept override {
    if (!host_address()) factory_.unmap(library_->backend(), block_.object, address);
  }

  std::optional<ExternalMemory> exported(MemorySource source) const override {
    if (source != MemorySource::device || !block_.device_buffer) return Storage::exported(source);
    return ExternalMemory::device(block_.device_buffer, size(), block_.device_offset);
  }

 private:
  LibraryPtr library_;
  const IntarsiaPluginFactory& factory_;
  IntarsiaPluginBlock block_;
};

class PluginFactory final : public TensorHandleFactory {
 public:
  PluginFactory(LibraryPtr library, const IntarsiaPluginFactory& table)
      : TensorHandleFactory(table.id,
                            {table.alignment, table.import_alignment, static_cast<MemorySource>(table.import_sources),
                             table.exports_host_memory ? MemorySource::host : MemorySource::none}),
        library_(std::move(library)),
        table_(table) {}

  std::shared_ptr<Storage> allocate(size_t size) const override {
    IntarsiaPluginBlock block{};
    library_->call("allocate", table_.allocate, library_->backend(), std::max<size_t>(size, 1), &block);
    std::shared_ptr<Storage> storage = wrap_block(block, size);
    if (reinterpret_cast<uintptr_t>(block.host_address) % table_.alignment != 0) {
      fail(ErrorCode::backend, "factory \"{}\" returned memory that is not aligned to {} bytes", id(),
           table_.alignment);
    }
    return storage;
  }

  std::shared_ptr<Storage> import(const ExternalMemory& memory) const override {
    if (!table_.import_memory) return TensorHandleFactory::import(memory);
    if (memory.size == 0) return allocate(0);
    const IntarsiaPluginExternal external{static_cast<uint32_t>(memory.source),
                                          memory.address,
                                          memory.descriptor,
                                          memory.offset,
                                          memory.size,
                                          memory.read_only};
    IntarsiaPluginBlock block{};
    library_->call("import memory", table_.import_memory, library_->backend(), &external, &block);
    return wrap_block(block, memory.size);
  }

 private:
  std::shared_ptr<Storage> wrap_block(const IntarsiaPluginBlock& block, size_t size) const {
    try {
      return std::make_shared<PluginStorage>(library_, table_, block, size);
    } catch (...) {
      table_.release(library_->backend(), &block);
      throw;
    }
  }

  LibraryPtr library_;
  const IntarsiaPluginFactory& table_;
};

class PluginManager final : public MemoryManager {
 public:
  explicit PluginManager(LibraryPtr library) : library_(std::move(library)) {}

 private:
  void on_acquire() override {
    if (const auto hook = library_->table().acquire_memory) library_->call("acquire memory", hook, library_->backend());
  }
  void on_release() noexcept override {
    if (const auto hook = library_->table().release_memory) hook(library_->backend());
  }

  LibraryPtr library_;
};

class PluginStrategy final : public MemoryStrategy {
 public:
  explicit PluginStrategy(LibraryPtr library) : library_(std::move(library)), table_(*library_->table().strategy) {}

  std::string_view name() const override { return table_.name; }
  BinAxes axes() const override { return table_.single_axis ? BinAxes::single : BinAxes::multi; }

  Packing pack(std::span<const MemBlock> blocks, const PlanOptions& /*options*/) const override {
    std::vector<IntarsiaPluginLifetime> lifetimes;
    lifetimes.reserve(blocks.size());
    for (const MemBlock& block : blocks) lifetimes.push_back({block.start, block.end, block.size, block.alignment});
    std::vector<IntarsiaPluginPlace> placements(blocks.size());
    library_->call("plan memory", table_.pack, library_->backend(), lifetimes.data(), blocks.size(), placements.data());

    Packing packing;
    for (size_t index = 0; index < blocks.size(); ++index) {
      const auto [bin_index, offset] = placements[index];
      if (bin_index >= blocks.size()) {
        fail(ErrorCode::backend, "block {} is assigned to bin {}; expected a bin index below the block count {}",
             blocks[index].id, bin_index, blocks.size());
      }
      if (bin_index >= packing.bins.size()) packing.bins.resize(bin_index + 1);
      MemBin& bin = packing.bins[bin_index];
      bin.blocks.emplace_back(blocks[index]).offset = offset;
      bin.size = std::max(bin.size, offset + blocks[index].size);
    }
    return packing;
  }

 private:
  LibraryPtr library_;
  const IntarsiaPluginStrategy& table_;
};

}  // namespace

void register_memory(const LibraryPtr& library, TensorHandleFactoryRegistry& registry) {
  const IntarsiaPlugin& table = library->table();
  try {
    if (table.factory) registry.add_factory(std::make_shared<PluginFactory>(library, *table.factory));
    if (table.import_factory) {
      if (table.import_factory != table.factory) {
        registry.add_factory(std::make_shared<PluginFactory>(library, *table.import_factory));
      }
      registry.pair_copy_and_import(table.factory->id, table.import_factory->id);
    }
  } catch (const Error& error) {
    rethrow_with_context(std::format("plug-in \"{}\"", library->path()), error);
  }
  if (table.acquire_memory || table.release_memory) registry.add_manager(std::make_shared<PluginManager>(library));
}

std::shared_ptr<const MemoryStrategy> make_strategy(const LibraryPtr& library) {
  return library->table().strategy ? std::make_shared<PluginStrategy>(library) : nullptr;
}

void* get_block_object(const Library& library, const Storage* storage) {
  const auto* plugin_storage = dynamic_cast<const PluginStorage*>(storage);
  return plugin_storage ? plugin_storage->get_object(library) : nullptr;
}

}  // namespace intarsia::plugin
