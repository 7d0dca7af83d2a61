#include <algorithm>

#include "base/error.h"
#include "intarsia/tensor_handle_factory.h"

namespace intarsia {

void MemoryManager::acquire() {
  const std::lock_guard lock(mutex_);
  if (holders_ == 0) on_acquire();
  ++holders_;
}

void MemoryManager::release() noexcept {
  const std::lock_guard lock(mutex_);
  if (holders_ == 0) return;
  if (--holders_ == 0) on_release();
}

bool MemoryManager::is_acquired() const {
  const std::lock_guard lock(mutex_);
  return holders_ > 0;
}

using FactoryPtr = TensorHandleFactoryRegistry::FactoryPtr;

void TensorHandleFactoryRegistry::add_factory(FactoryPtr factory) {
  INTARSIA_REQUIRE(factory, "cannot register a null factory");
  INTARSIA_REQUIRE(!find(factory->id()), "a factory with the id \"{}\" is already registered", factory->id());
  factories_.push_back(std::move(factory));
}

FactoryPtr TensorHandleFactoryRegistry::find(std::string_view id) const { return find(id, MemorySource::none); }

FactoryPtr TensorHandleFactoryRegistry::find(std::string_view id, MemorySource sources) const {
  for (const FactoryPtr& factory : factories_) {
    if (factory->id() == id && includes(factory->traits().import_sources, sources)) return factory;
  }
  return nullptr;
}

void TensorHandleFactoryRegistry::pair_copy_and_import(std::string_view copy_id, std::string_view import_id) {
  for (const std::string_view id : {copy_id, import_id}) {
    INTARSIA_REQUIRE(find(id), "cannot pair factory \"{}\": register it first", id);
  }
  FactoryPtr importer = find(import_id);
  INTARSIA_REQUIRE(importer->traits().import_sources != MemorySource::none,
                   "cannot pair factory \"{}\" for imports: import_sources is empty", import_id);
  INTARSIA_REQUIRE(!import_factory_for(copy_id), "factory \"{}\" is already paired", copy_id);
  INTARSIA_REQUIRE(!copy_factory_for(import_id), "factory \"{}\" is already paired", import_id);
  copy_import_pairs_.emplace_back(find(copy_id), std::move(importer));
}

FactoryPtr TensorHandleFactoryRegistry::import_factory_for(std::string_view copy_id) const {
  for (const auto& [copier, importer] : copy_import_pairs_) {
    if (copier->id() == copy_id) return importer;
  }
  return nullptr;
}

FactoryPtr TensorHandleFactoryRegistry::copy_factory_for(std::string_view import_id) const {
  for (const auto& [copier, importer] : copy_import_pairs_) {
    if (importer->id() == import_id) return copier;
  }
  return nullptr;
}

void TensorHandleFactoryRegistry::add_manager(std::shared_ptr<MemoryManager> manager) {
  INTARSIA_REQUIRE(manager, "cannot register a null memory manager");
  INTARSIA_REQUIRE(!std::ranges::contains(managers_, manager), "this memory manager is already registered");
  managers_.push_back(std::move(manager));
}

void TensorHandleFactoryRegistry::acquire_memory() const {
  size_t acquired = 0;
  try {
    for (; acquired < managers_.size(); ++acquired) managers_[acquired]->acquire();
  } catch (...) {
    while (acquired > 0) managers_[--acquired]->release();
    throw;
  }
}

void TensorHandleFactoryRegistry::release_memory() const noexcept {
  for (size_t index = managers_.size(); index > 0; --index) managers_[index - 1]->release();
}

}  // namespace intarsia
