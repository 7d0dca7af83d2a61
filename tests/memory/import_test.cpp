#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "fixtures.h"

namespace intarsia {
namespace {

int create_memfd(const Floats& values) {
  const int descriptor = memfd_create("tensor", MFD_CLOEXEC);
  EXPECT_EQ(write(descriptor, values.data(), 4 * values.size()), 4 * values.size());
  return descriptor;
}

TEST(Import, UsesHostMemoryInPlaceAndRebinds) {
  Floats first{1, 2};
  Floats second{-1, 3, 4, -1};
  TensorHandle handle = make_host_factory()->create_handle(make_float_type({2}));
  handle.import(ExternalMemory::host(first.data(), 8));
  EXPECT_EQ(handle.values<float>().data(), first.data());
  handle.import(ExternalMemory::host(&second[1], 12));
  handle.copy_from(make_handle({2}, {5, 6}));
  EXPECT_EQ(first, (Floats{1, 2}));
  EXPECT_EQ(second, (Floats{-1, 5, 6, -1}));
  handle.unimport();
  handle.unimport();
  EXPECT_EQ(handle.kind(), HandleKind::empty);
}

TEST(Import, RejectionReportsReasonAndKeepsPreviousImport) {
  alignas(64) float values[32] = {1, 2};
  const MemoryTraits traits{.import_alignment = 64, .import_sources = MemorySource::host};
  TensorHandle handle = std::make_shared<DeviceFactory>("strict", traits)->create_handle(make_float_type({2}));
  handle.import(ExternalMemory::host(values, 8));

  const auto expect_rejection = [&](const ExternalMemory& memory, ImportRefusal refusal, std::string_view reason) {
    EXPECT_EQ(handle.import_refusal(memory), refusal);
    EXPECT_ERROR(invalid_argument, reason, handle.import(memory));
    EXPECT_EQ(handle.values<float>().data(), values);
  };
  expect_rejection(ExternalMemory::host(values + 16, 7), ImportRefusal::too_small, "needs 8 bytes, got 7");
  expect_rejection(ExternalMemory::host(values + 1, 8), ImportRefusal::misaligned,
                   "aligned to 64 bytes, but is misaligned by 4");
  expect_rejection(ExternalMemory::host(std::as_const(values) + 16, 8), ImportRefusal::read_only, "read-only");
  expect_rejection(ExternalMemory::host(static_cast<void*>(nullptr), 8), ImportRefusal::no_memory, "null");
  expect_rejection(ExternalMemory::file(0, 8), ImportRefusal::source, "\"strict\" does not import file descriptors");
  expect_rejection(ExternalMemory::device(values, 8), ImportRefusal::source, "device buffers");
  expect_rejection({}, ImportRefusal::source, "exactly one source");
}

TEST(Import, RejectsOwningPlannedAndSubTensorHandles) {
  Floats values{3, 4};
  const TensorHandle owner = make_handle({2}, {1, 2});
  for (TensorHandle handle :
       {owner, owner.sub_tensor({2}, Shape{0}), TensorHandle::planned(owner.type(), owner.storage(), 0)}) {
    EXPECT_ERROR(invalid_state, "use an empty handle", handle.import(ExternalMemory::host(values.data(), 8)));
    EXPECT_ERROR(invalid_state, "cannot rebind", handle.rebind(owner.type(), values.data(), 8));
    handle.unimport();
    EXPECT_EQ(read_floats(handle), (Floats{1, 2}));
  }
}

TEST(Import, RejectsReadOnlyMemoryForWritableHandle) {
  const Floats constant{1, 2};
  const TensorHandle writable(make_float_type({2}));
  ConstTensorHandle view = writable;
  EXPECT_ERROR(invalid_argument, "read-only", view.import(ExternalMemory::host(constant.data(), 8)));
  EXPECT_ERROR(invalid_argument, "read-only", view.rebind(view.type(), constant.data(), 8));
  EXPECT_FALSE(writable.has_memory());
}

TEST(Import, RebindAcceptsAnyType) {
  const std::vector<int16_t> values{1, 2, 3, 4, 5, 6};
  ConstTensorHandle handle(make_float_type({}));
  handle.rebind({DataType::int16, {2, 3}}, values.data(), 12);
  EXPECT_ERROR(invalid_argument, "needs 14 bytes", handle.rebind({DataType::int16, {7}}, values.data(), 12));
  EXPECT_EQ(handle.byte_strides()[0], 6);
  EXPECT_EQ(handle.values<int16_t>().data(), values.data());
}

TEST(Import, MapsFileRangeShared) {
  constexpr size_t first = 1025;  // Not page-aligned.
  Floats contents(first + 3, -1);
  const int descriptor = create_memfd(contents);
  TensorHandle handle(make_float_type({2}));
  handle.import(ExternalMemory::file(descriptor, 8, 4 * first));
  EXPECT_EQ(handle.host_address(), nullptr);
  handle.copy_from(make_handle({2}, {5, 6}));

  Floats actual(contents.size());
  ASSERT_EQ(pread(descriptor, actual.data(), 4 * actual.size(), 0), 4 * actual.size());
  contents[first] = 5;
  contents[first + 1] = 6;
  EXPECT_EQ(actual, contents);

  close(descriptor);
  ConstTensorHandle second(make_float_type({1}));
  second.import(*handle.sub_tensor({1}, Shape{1}).exported(MemorySource::file_descriptor));
  const Mapping mapping = handle.map();
  handle.unimport();
  EXPECT_EQ(mapping.values<float>()[0], 5);
  EXPECT_EQ(read_floats(second), Floats{6});
}

TEST(Import, RejectsShortClosedOrReadOnlyFile) {
  const int descriptor = create_memfd({1, 2, 3});
  TensorHandle handle(make_float_type({2}));
  handle.import(ExternalMemory::file(descriptor, 8));
  EXPECT_ERROR(invalid_argument, "has only 12", handle.import(ExternalMemory::file(descriptor, 8, 8)));
  EXPECT_ERROR(invalid_argument, "aligned to 4", handle.import(ExternalMemory::file(descriptor, 8, 2)));

  const int read_only = open(("/proc/self/fd/" + std::to_string(descriptor)).c_str(), O_RDONLY);
  EXPECT_ERROR(io, "map for writing", handle.import(ExternalMemory::file(read_only, 8)));
  ConstTensorHandle reader(handle.type());
  reader.import(ExternalMemory::file(read_only, 8, 4));
  EXPECT_EQ(read_floats(reader), (Floats{2, 3}));
  reader.unimport();
  EXPECT_EQ(close(read_only), 0);
  EXPECT_ERROR(io, "cannot use file descriptor", handle.import(ExternalMemory::file(read_only, 8)));
  EXPECT_EQ(read_floats(handle), (Floats{1, 2}));
  close(descriptor);
}

}  // namespace
}  // namespace intarsia
