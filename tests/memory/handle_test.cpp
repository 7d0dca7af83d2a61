#include <array>

#include "fixtures.h"

namespace intarsia {
namespace {

static_assert(std::is_convertible_v<TensorHandle, ConstTensorHandle>);
static_assert(!std::is_constructible_v<TensorHandle, ConstTensorHandle>);
static_assert(std::is_same_v<decltype(ConstTensorHandle().values<float>()), std::span<const float>>);

TEST(TensorHandle, ReportsKindStridesAndSize) {
  const TensorHandle handle = TensorHandle::owning({DataType::int16, {2, 3, 4}});
  EXPECT_EQ(handle.kind(), HandleKind::owning);
  EXPECT_EQ(Shape(handle.byte_strides().begin(), handle.byte_strides().end()), (Shape{24, 8, 2}));
  EXPECT_EQ(handle.byte_size(), 48);
  EXPECT_EQ(reinterpret_cast<uintptr_t>(handle.host_address()) % 64, 0);
  EXPECT_ERROR(invalid_argument, "requires a static shape", TensorHandle(make_float_type({free_dim})));
  EXPECT_ERROR(invalid_state, "refers to no tensor", TensorHandle().type());
}

TEST(TensorHandle, HoldsScalarsAndEmptyTensors) {
  EXPECT_EQ(read_floats(make_handle({}, {7}).clone()), Floats{7});
  EXPECT_TRUE(make_handle({2, 0}, {}).clone().values<float>().empty());
  EXPECT_TRUE(ConstTensorHandle::borrow(make_float_type({0}), nullptr, 0).map().bytes().empty());
}

TEST(TensorHandle, CloneCopiesDataAndMoveDoesNot) {
  TensorHandle original = make_handle({2}, {1, 2});
  const TensorHandle clone = original.clone();
  original.values<float>()[0] = 9;
  EXPECT_EQ(read_floats(clone), (Floats{1, 2}));
  const std::byte* address = original.host_address();
  const TensorHandle moved = std::move(original);
  EXPECT_EQ(moved.host_address(), address);
}

TEST(TensorHandle, ChecksTypedAccessButNotBytes) {
  const TensorHandle handle = make_handle({2}, {1, 2});
  EXPECT_ERROR(invalid_argument, "cannot access float32[2] as int32", handle.values<int32_t>());
  EXPECT_EQ(handle.bytes().size(), 8);
  EXPECT_EQ(handle.values<float>()[1], 2);

  const auto misaligned = ConstTensorHandle::borrow(make_float_type({1}), handle.host_address() + 1, 4);
  EXPECT_ERROR(invalid_argument, "not aligned", misaligned.values<float>());
  EXPECT_EQ(misaligned.bytes().data(), handle.host_address() + 1);
}

TEST(TensorHandle, AllocatesOnlyWhileEmpty) {
  TensorHandle handle(make_float_type({2}));
  EXPECT_ERROR(invalid_state, "has no memory", handle.bytes());
  handle.allocate();
  handle.values<float>()[1] = 5;
  EXPECT_ERROR(invalid_state, "already allocated", handle.allocate());
  EXPECT_EQ(handle.values<float>()[1], 5);

  Floats caller_values{1, 2};
  TensorHandle borrowed = TensorHandle::borrow({2}, std::span(caller_values));
  EXPECT_ERROR(invalid_state, "does not own", borrowed.allocate());
  EXPECT_EQ(borrowed.values<float>().data(), caller_values.data());
}

TEST(TensorHandle, StaysReadOnlyAfterAssignmentThroughBase) {
  const Floats constant{1, 2};
  TensorHandle handle;
  static_cast<ConstTensorHandle&>(handle) = ConstTensorHandle::borrow({2}, std::span(constant));
  EXPECT_ERROR(invalid_argument, "read-only", handle.values<float>());
  EXPECT_ERROR(invalid_argument, "read-only", handle.map(Access::write));
  EXPECT_EQ(handle.host_address(), nullptr);
  EXPECT_TRUE(handle.exported(MemorySource::host)->read_only);
  EXPECT_EQ(read_floats(handle), constant);
}

TEST(TensorHandle, BorrowsStridedRows) {
  Floats rows{1, 2, -1, 3, 4};
  const TensorHandle handle = TensorHandle::borrow(make_float_type({2, 2}), rows.data(), 20, Shape{12, 4});
  EXPECT_EQ(read_floats(handle), (Floats{1, 2, 3, 4}));
  EXPECT_ERROR(invalid_state, "not contiguous", handle.values<float>());
  handle.copy_from(make_handle({2, 2}, {5, 6, 7, 8}));
  EXPECT_EQ(rows, (Floats{5, 6, -1, 7, 8}));

  EXPECT_ERROR(invalid_argument, "needs 20 bytes", TensorHandle::borrow(handle.type(), rows.data(), 19, Shape{12, 4}));
  EXPECT_ERROR(invalid_argument, "is null", TensorHandle::borrow(handle.type(), nullptr, 16));
  for (const Shape& strides : {Shape{4}, Shape{-8, 4}, Shape{9, 4}}) {
    EXPECT_ERROR(invalid_argument, "byte stride", TensorHandle::borrow(handle.type(), rows.data(), 20, strides));
  }
}

TEST(TensorHandle, CopyRejectsSizeMismatch) {
  const TensorHandle handle = make_handle({2}, {1, 2});
  std::array<std::byte, 7> short_buffer{};
  EXPECT_ERROR(invalid_argument, "(8 bytes) into a buffer of 7", handle.copy_to(short_buffer));
  EXPECT_ERROR(invalid_argument, "cannot copy 7 bytes", handle.copy_from(short_buffer));
  EXPECT_ERROR(invalid_argument, "float32[1,2] into float32[2]", handle.copy_from(make_handle({1, 2}, {3, 4})));
  EXPECT_EQ(read_floats(handle), (Floats{1, 2}));
}

TEST(TensorHandle, CopiesBetweenOverlappingSubTensors) {
  for (const auto& factory : {make_host_factory(), {std::make_shared<DeviceFactory>()}}) {
    const TensorHandle parent = make_handle({2, 3}, {1, 2, 3, 4, 5, 6}, factory);
    parent.sub_tensor({2, 2}, Shape{0, 1}).copy_from(parent.sub_tensor({2, 2}, Shape{0, 0}));
    EXPECT_EQ(read_floats(parent), (Floats{1, 1, 2, 4, 4, 5}));
  }
}

TEST(TensorHandle, PlannedHandleKeepsArenaAlive) {
  std::shared_ptr<Storage> arena = make_host_factory()->allocate(128);
  TensorHandle handle = TensorHandle::planned(make_float_type({16}), arena, 64);
  EXPECT_EQ(handle.host_address(), arena->host_address() + 64);
  EXPECT_ERROR(invalid_argument, "out of bounds for an arena of 128", TensorHandle::planned(handle.type(), arena, 68));
  EXPECT_ERROR(invalid_state, "does not own", handle.allocate());
  const std::weak_ptr<Storage> weak_arena = std::exchange(arena, nullptr);
  EXPECT_FALSE(weak_arena.expired());
  handle = {};
  EXPECT_TRUE(weak_arena.expired());
}

TEST(SubTensor, TracksParentMemory) {
  TensorHandle parent(make_float_type({2, 3}));
  const TensorHandle child = parent.sub_tensor({2, 2}, Shape{0, 1});
  const TensorHandle grandchild = child.sub_tensor({1, 1}, Shape{1, 1});
  EXPECT_FALSE(grandchild.has_memory());
  EXPECT_TRUE(grandchild.parent().parent() == parent);
  EXPECT_FALSE(parent.parent());

  for (Floats values : {Floats{1, 2, 3, 4, 5, 6}, Floats{0, 0, 0, 0, 0, 7}}) {
    parent.import(ExternalMemory::host(values.data(), 24));
    EXPECT_EQ(read_floats(child), (Floats{values[1], values[2], values[4], values[5]}));
    EXPECT_EQ(grandchild.values<float>().data(), &values[5]);
    EXPECT_ERROR(invalid_state, "has sub-tensors", parent.rebind(make_float_type({1}), values.data(), 4));
  }
}

TEST(SubTensor, RejectsOutOfBoundsOrigin) {
  const TensorHandle parent(make_float_type({2, 3}));
  for (const Shape& origin : {Shape{0}, Shape{0, 2}, Shape{-1, 0}, Shape{INT64_MAX, 0}}) {
    EXPECT_ERROR(invalid_argument, "is out of bounds", parent.sub_tensor({2, 2}, origin));
  }
}

TEST(SubTensor, SlicesPerChannelQuantization) {
  const auto quantization = std::make_shared<Quantization>(Quantization{{1, 2, 3}, {4, 5, 6}, 1});
  const TensorHandle parent({DataType::int8, {2, 3}, quantization});
  EXPECT_EQ(*parent.sub_tensor({1, 2}, Shape{0, 1}).type().quantization, (Quantization{{2, 3}, {5, 6}, 1}));
}

TEST(Mapping, MapAndUnmapAreIdempotentAndScoped) {
  const TensorHandle handle = make_handle({2}, {1, 2}, std::make_shared<DeviceFactory>());
  const int& open = static_cast<DeviceStorage&>(*handle.storage()).open_mappings;
  EXPECT_ERROR(invalid_state, "map it", handle.bytes());
  {
    Mapping mapping = handle.map(Access::write);
    mapping.writable_values<float>()[0] = 3;
    mapping.unmap();
    mapping.unmap();
    EXPECT_FALSE(mapping.is_mapped());
    EXPECT_EQ(open, 0);
    EXPECT_ERROR(invalid_state, "not mapped", mapping.bytes());
    mapping.map();
    mapping.map();
    const Mapping moved = std::move(mapping);
    EXPECT_TRUE(moved.is_mapped());
    EXPECT_EQ(open, 1);
  }
  EXPECT_EQ(open, 0);
  EXPECT_EQ(read_floats(handle), (Floats{3, 2}));
}

TEST(Mapping, KeepsHandleAliveAndWaitsWhenNonBlocking) {
  const Mapping mapping = make_handle({2}, {1, 2}, std::make_shared<DeviceFactory>()).map(false);
  EXPECT_ERROR(invalid_argument, "reading only", mapping.writable_bytes());
  EXPECT_ERROR(invalid_argument, "as int8", mapping.values<int8_t>());
  EXPECT_EQ(mapping.values<float>()[1], 2);
  EXPECT_EQ(mapping.handle().shape(), Shape{2});
}

TEST(Mapping, RejectsHandleWithoutMemory) {
  TensorHandle handle(make_float_type({2}));
  EXPECT_ERROR(invalid_state, "has no memory", handle.map());
  EXPECT_ERROR(invalid_state, "no tensor", Mapping().map());
  handle.allocate();
  EXPECT_TRUE(handle.map().is_mapped());
}

}  // namespace
}  // namespace intarsia
