#include "fixtures.h"

namespace intarsia {
namespace {

struct OneBlockAllocator final : Allocator {
  void* allocate(size_t size, size_t /*alignment*/) override {
    if (in_use || size > 64) return nullptr;
    in_use = true;
    return bytes + misalignment;
  }
  void deallocate(void* /*data*/, size_t /*size*/, size_t /*alignment*/) noexcept override { in_use = false; }

  alignas(64) std::byte bytes[128];
  size_t misalignment = 0;
  bool in_use = false;
};

struct LoggingManager final : MemoryManager {
  LoggingManager(std::string& shared_log, char own_name) : log(shared_log), name(own_name) {}
  void on_acquire() override {
    if (should_fail) throw Error(ErrorCode::resource_exhausted, "no pool");
    log += {'+', name};
  }
  void on_release() noexcept override { log += {'-', name}; }

  std::string& log;
  char name;
  bool should_fail = false;
};

TEST(Factory, UsesCustomAllocator) {
  const auto allocator = std::make_shared<OneBlockAllocator>();
  const auto factory = make_host_factory(allocator, "custom");
  TensorHandle second = factory->create_handle(make_float_type({4}));
  {
    const TensorHandle first = TensorHandle::owning(make_float_type({4}), factory);
    EXPECT_EQ(first.host_address(), allocator->bytes);
    EXPECT_ERROR(resource_exhausted, "\"custom\" failed to allocate 16 bytes", second.allocate());
  }
  allocator->misalignment = 4;
  EXPECT_ERROR(invalid_argument, "not aligned", second.allocate());
  allocator->misalignment = 0;
  second.allocate();
  EXPECT_EQ(second.host_address(), allocator->bytes);
}

TEST(Factory, RejectsEmptyIdAndInvalidAlignment) {
  EXPECT_ERROR(invalid_argument, "must not be empty", DeviceFactory(""));
  EXPECT_ERROR(invalid_argument, "powers of two", DeviceFactory("odd", {.alignment = 48}));
}

TEST(Registry, FindsFactoriesByIdAndSource) {
  TensorHandleFactoryRegistry registry;
  const auto host = make_host_factory();
  registry.add_factory(host);
  EXPECT_ERROR(invalid_argument, "\"host\" is already registered", registry.add_factory(make_host_factory()));
  EXPECT_ERROR(invalid_argument, "null", registry.add_factory(nullptr));
  EXPECT_EQ(registry.find("host"), host);
  EXPECT_EQ(registry.find("host", MemorySource::file_descriptor), host);
  EXPECT_EQ(registry.find("host", MemorySource::host | MemorySource::device), nullptr);
  EXPECT_EQ(registry.find("other"), nullptr);
  EXPECT_EQ(registry.factories().size(), 1);
}

TEST(Registry, PairsCopyAndImportFactories) {
  TensorHandleFactoryRegistry registry;
  registry.add_factory(std::make_shared<DeviceFactory>());
  EXPECT_ERROR(invalid_argument, "register it first", registry.pair_copy_and_import("device", "host"));
  registry.add_factory(make_host_factory());
  EXPECT_ERROR(invalid_argument, "import_sources is empty", registry.pair_copy_and_import("host", "device"));
  EXPECT_EQ(registry.import_factory_for("device"), nullptr);
  registry.pair_copy_and_import("device", "host");
  EXPECT_ERROR(invalid_argument, "already paired", registry.pair_copy_and_import("device", "host"));
  EXPECT_EQ(registry.import_factory_for("device"), registry.find("host"));
  EXPECT_EQ(registry.copy_factory_for("host"), registry.find("device"));
  EXPECT_EQ(registry.copy_factory_for("device"), nullptr);
}

TEST(Registry, AcquiresEveryManagerOrNone) {
  std::string log;
  TensorHandleFactoryRegistry registry;
  const auto last = std::make_shared<LoggingManager>(log, 'c');
  for (const char name : {'a', 'b'}) registry.add_manager(std::make_shared<LoggingManager>(log, name));
  registry.add_manager(last);
  EXPECT_ERROR(invalid_argument, "already registered", registry.add_manager(last));
  EXPECT_ERROR(invalid_argument, "null", registry.add_manager(nullptr));
  EXPECT_EQ(registry.managers().size(), 3);

  last->should_fail = true;
  EXPECT_ERROR(resource_exhausted, "no pool", registry.acquire_memory());
  EXPECT_EQ(std::exchange(log, ""), "+a+b-b-a");
  last->should_fail = false;
  registry.acquire_memory();
  registry.release_memory();
  registry.release_memory();
  EXPECT_EQ(log, "+a+b+c-c-b-a");
}

TEST(Registry, SharedManagerIsReferenceCounted) {
  std::string log;
  const auto manager = std::make_shared<LoggingManager>(log, 'm');
  TensorHandleFactoryRegistry registries[2];
  for (TensorHandleFactoryRegistry& registry : registries) {
    registry.add_manager(manager);
    registry.acquire_memory();
  }
  registries[0].release_memory();
  EXPECT_TRUE(manager->is_acquired());
  registries[1].release_memory();
  EXPECT_EQ(log, "+m-m");
}

}  // namespace
}  // namespace intarsia
