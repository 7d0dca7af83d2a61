#include <sys/mman.h>
#include <unistd.h>

#include "conformance.h"
#include "intarsia/tensor_handle_factory.h"

namespace intarsia::conformance {
namespace {

using Bytes = std::vector<std::byte>;

Bytes make_pattern(size_t size, size_t seed) {
  Bytes bytes(size);
  for (size_t index = 0; index < size; ++index) bytes[index] = static_cast<std::byte>((index + seed) % 251);
  return bytes;
}

Bytes read_bytes(const ConstTensorHandle& handle) {
  Bytes bytes(handle.byte_size());
  handle.copy_to(bytes);
  return bytes;
}

TensorType make_byte_type(int64_t size) { return {DataType::uint8, {size}}; }

class PluginMemory : public testing::Test {
 protected:
  void SetUp() override {
    runtime.factories().acquire_memory();
    for (const auto& factory : runtime.factories().factories()) {
      if (factory->id() != host_factory_id) factories.push_back(factory);
    }
    if (factories.empty()) GTEST_SKIP() << "the plug-in uses only host memory";
  }
  void TearDown() override { runtime.factories().release_memory(); }

  /// Removes the factories that cannot import from `source`. Returns whether any remain.
  bool filter_factories_by_source(MemorySource source) {
    std::erase_if(factories, [&](const auto& factory) { return !includes(factory->traits().import_sources, source); });
    return !factories.empty();
  }

  Runtime runtime = make_runtime();
  std::vector<std::shared_ptr<const TensorHandleFactory>> factories;
};

TEST_F(PluginMemory, AllocationsOfAnySizeDoNotAlias) {
  for (const auto& factory : factories) {
    std::vector<TensorHandle> handles;
    for (const int64_t size : {0, 1, 63, 64, 4097, 1 << 20, 5}) {
      handles.push_back(TensorHandle::owning(make_byte_type(size), factory));
      handles.back().copy_from(make_pattern(size, size));
    }
    for (const TensorHandle& handle : handles) {
      EXPECT_EQ(read_bytes(handle), make_pattern(handle.byte_size(), handle.byte_size())) << factory->id();
    }
  }
}

TEST_F(PluginMemory, SubTensorMappingPreservesUnwrittenBytes) {
  for (const auto& factory : factories) {
    for (const bool blocking : {true, false}) {
      Bytes expected = make_pattern(1000, 0);
      const TensorHandle parent = TensorHandle::owning(make_byte_type(1000), factory);
      parent.copy_from(expected);
      const TensorHandle sub_tensor = parent.sub_tensor({10}, Shape{333});
      EXPECT_EQ(sub_tensor.map(blocking).bytes()[2], expected[335]) << factory->id();
      sub_tensor.map(Access::write, blocking).writable_bytes()[4] = expected[337] = std::byte{255};
      EXPECT_EQ(read_bytes(parent), expected) << factory->id();
    }
  }
}

TEST_F(PluginMemory, AllocationOutlivesManagerRelease) {
  for (const auto& factory : factories) {
    const TensorHandle handle = TensorHandle::owning(make_byte_type(100), factory);
    handle.copy_from(make_pattern(100, 1));
    runtime.factories().release_memory();
    EXPECT_EQ(read_bytes(handle), make_pattern(100, 1)) << factory->id();
    runtime.factories().acquire_memory();
  }
}

TEST_F(PluginMemory, HostImportIsZeroCopyAndStaysInBounds) {
  if (!filter_factories_by_source(MemorySource::host)) GTEST_SKIP() << "the plug-in does not import host memory";
  for (const auto& factory : factories) {
    GuardedBuffer host_buffer(101);
    TensorHandle handle = factory->create_handle(make_byte_type(101));
    handle.import(ExternalMemory::host(host_buffer.bytes().data(), 101));
    handle.copy_from(make_pattern(101, 2));
    handle.unimport();
    EXPECT_EQ(Bytes(host_buffer.bytes().begin(), host_buffer.bytes().end()), make_pattern(101, 2)) << factory->id();
    EXPECT_TRUE(host_buffer.is_intact()) << factory->id();
  }
}

TEST_F(PluginMemory, FileImportOutlivesDescriptor) {
  if (!filter_factories_by_source(MemorySource::file_descriptor)) {
    GTEST_SKIP() << "the plug-in does not import file descriptors";
  }
  for (const auto& factory : factories) {
    const int descriptor = memfd_create("conformance", MFD_CLOEXEC);
    ASSERT_EQ(write(descriptor, make_pattern(4096, 3).data(), 4096), 4096);
    ConstTensorHandle handle(make_byte_type(4096), factory);
    handle.import(ExternalMemory::file(descriptor, 4096));
    EXPECT_EQ(close(descriptor), 0);
    EXPECT_EQ(read_bytes(handle), make_pattern(4096, 3)) << factory->id();
  }
}

}  // namespace
}  // namespace intarsia::conformance
