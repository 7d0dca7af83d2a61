#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "expect_error.h"
#include "small_models.h"

namespace intarsia::test {
namespace {

class Bindings : public testing::Test {
 protected:
  const Model model = Runtime({.threads = 1}).load(make_arithmetic_graph());
  WorkingMemory memory = model.working_memory();
  RunReport report;
  const RunOptions prefer_zero_copy{.memory = &memory, .report = &report};
  const RunOptions require_zero_copy{.memory = &memory, .zero_copy = ZeroCopy::require, .report = &report};

  const Floats x{1, -2, 3};
  const Floats expected{3, -2, 9};
  const Shape shape{3};
  Floats y = Floats(3);
  const ConstTensorHandle input = borrow_input(x);
  TensorHandle output = borrow_output(y);

  // Verifies after every test that the working memory is still usable.
  void TearDown() override { EXPECT_EQ(run(model, Floats{1, -2, 3}, &memory), expected); }
};

TEST_F(Bindings, AcceptsNameOrIndex) {
  EXPECT_TRUE(model.run({{0, input}}, {{0, output}}, require_zero_copy).empty());
  EXPECT_EQ(y, expected);
}

TEST_F(Bindings, RejectsUnknownDuplicateAndMissingBindings) {
  EXPECT_ERROR(invalid_argument, R"(no input "z"; its inputs are "x")",
               model.run({{"z", input}}, {}, prefer_zero_copy));
  EXPECT_ERROR(invalid_argument, "no input at position 1", model.run({{1, input}}, {}, prefer_zero_copy));
  EXPECT_ERROR(invalid_argument, R"(no output "z")", model.run({{"x", input}}, {{"z", output}}, prefer_zero_copy));
  EXPECT_ERROR(invalid_argument, R"(input "x" is specified twice)",
               model.run({{"x", input}, {0, input}}, {}, prefer_zero_copy));
  EXPECT_ERROR(invalid_argument, R"(output "y" is specified twice)",
               model.run({{"x", input}}, {{"y", output}, {"y", output}}, prefer_zero_copy));
  EXPECT_ERROR(invalid_argument, R"(input "x" is missing)", model.run({}, {}, prefer_zero_copy));
}

TEST_F(Bindings, RejectsTypeAndShapeMismatch) {
  TensorHandle integers = TensorHandle::owning({DataType::int32, {3}});
  TensorHandle matrix = TensorHandle::owning(make_float_type({3, 1}));
  const TensorHandle empty(make_float_type({3}));
  EXPECT_ERROR(invalid_argument, "convert it from int32 to float32",
               model.run({{"x", integers}}, {}, prefer_zero_copy));
  EXPECT_ERROR(invalid_argument, "expected float32[?], got float32[3,1]",
               model.run({{"x", matrix}}, {}, prefer_zero_copy));
  EXPECT_ERROR(invalid_argument, "expected float32[3], got int32[3]",
               model.run({{"x", input}}, {{"y", integers}}, prefer_zero_copy));
  EXPECT_ERROR(invalid_argument, "expected float32[3], got float32[3,1]",
               model.run({{"x", input}}, {{"y", matrix}}, prefer_zero_copy));
  EXPECT_ERROR(invalid_argument, "has no memory", model.run({{"x", empty}}, {}, prefer_zero_copy));
}

TEST_F(Bindings, RejectsInvalidViews) {
  const auto run_view = [&](const Shape& dims, const void* data, const Shape& strides) {
    model.run({{"x", {DataType::float32, dims, data, strides}}}, {}, prefer_zero_copy);
  };
  EXPECT_ERROR(invalid_argument, "negative", run_view({-1}, x.data(), {}));
  EXPECT_ERROR(resource_exhausted, "too large", run_view({INT64_MAX}, x.data(), {}));
  EXPECT_ERROR(invalid_argument, "null", run_view({3}, nullptr, {}));
  EXPECT_ERROR(invalid_argument, "1 axes and 2 strides", run_view({3}, x.data(), {4, 4}));
}

TEST_F(Bindings, ReportsHintForChannelsLastInput) {
  const Model image_model = Runtime().load(make_classifier_graph());
  const TensorHandle image = TensorHandle::owning(make_float_type({1, 8, 8, 3}));
  EXPECT_ERROR(invalid_argument,
               R"(input "x": expected float32[1,3,H,W], got float32[1,8,8,3]; it looks channels-last)",
               image_model.run({{"x", image}}));
}

TEST_F(Bindings, ZeroCopyAccessStaysInBounds) {
  // Each tensor is followed by a guard page, and the input is read-only.
  const auto page_size = static_cast<size_t>(getpagesize());
  auto* pages = static_cast<std::byte*>(mmap(nullptr, 4 * page_size, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  const std::span in(reinterpret_cast<float*>(pages + page_size) - 3, 3);
  const std::span out(reinterpret_cast<float*>(pages + 3 * page_size) - 3, 3);
  std::ranges::copy(x, in.begin());
  ASSERT_EQ(mprotect(pages, page_size, PROT_READ), 0);
  ASSERT_EQ(mprotect(pages + page_size, page_size, PROT_NONE), 0);
  ASSERT_EQ(mprotect(pages + 3 * page_size, page_size, PROT_NONE), 0);
  std::fill(pages + 2 * page_size, pages + 3 * page_size, std::byte{0x55});

  for (int i = 0; i < 10; ++i) {
    model.run({{"x", {DataType::float32, shape, in.data()}}}, {{"y", {DataType::float32, shape, out.data()}}},
              require_zero_copy);
    EXPECT_TRUE(std::ranges::equal(out, expected));
  }
  EXPECT_TRUE(report.copies.empty());
  EXPECT_EQ(std::count(pages + 2 * page_size, pages + 3 * page_size - out.size_bytes(), std::byte{0x55}),
            page_size - 12);
  const Slot consumer = memory.input_slots("x").at(0);
  const Slot producer = memory.output_slots("y").at(0);
  EXPECT_EQ(memory.step(consumer.step).inputs[consumer.index].values<float>().data(), in.data());
  EXPECT_EQ(memory.step(producer.step).outputs[producer.index].values<float>().data(), out.data());
  munmap(pages, 4 * page_size);
}

TEST_F(Bindings, CopiesOrRejectsStridedTensors) {
  const Floats reversed{3, -2, 1};
  const Shape negative_strides{-4};
  const Shape gapped_strides{8};
  Floats strided_output(5, 7);
  const InputBinding in{"x", {DataType::float32, shape, &reversed[2], negative_strides}};
  const OutputBinding out{"y", {DataType::float32, shape, strided_output.data(), gapped_strides}};
  model.run({in}, {out}, prefer_zero_copy);
  EXPECT_EQ(strided_output, (Floats{3, 7, -2, 7, 9}));
  ASSERT_EQ(report.copies.size(), 2);
  EXPECT_EQ(report.copies[0].tensor, "x");
  EXPECT_EQ(report.copies[1].bytes, 12);
  EXPECT_ERROR(invalid_argument, R"(input "x" cannot be used without a copy: the tensor is not contiguous)",
               model.run({in}, {}, require_zero_copy));
  EXPECT_ERROR(invalid_argument, R"(output "y" cannot be used without a copy)",
               model.run({{"x", input}}, {out}, require_zero_copy));
}

TEST_F(Bindings, CopiesOrRejectsMisalignedTensors) {
  alignas(4) std::array<std::byte, 16> records{};
  for (size_t i = 0; i < 3; ++i) std::memcpy(&records[1 + 5 * i], &x[i], 4);
  const Shape packed_strides{5};
  model.run({{"x", {DataType::float32, shape, &records[1], packed_strides}}}, {{"y", output}}, prefer_zero_copy);
  EXPECT_EQ(y, expected);
  std::memcpy(&records[1], x.data(), 12);
  const InputBinding in{"x", {DataType::float32, shape, &records[1]}};
  EXPECT_EQ(read_floats(model.run({in}, {}, prefer_zero_copy).at("y")), expected);
  EXPECT_ERROR(invalid_argument, "not aligned", model.run({in}, {}, require_zero_copy));
}

TEST_F(Bindings, CopiesOrRejectsOutputOverlappingInput) {
  Floats shared_buffer{1, -2, 3, 0};
  const InputBinding in{"x", {DataType::float32, shape, &shared_buffer[0]}};
  const OutputBinding out{"y", {DataType::float32, shape, &shared_buffer[1]}};
  EXPECT_ERROR(invalid_argument, "the tensor overlaps an input", model.run({in}, {out}, require_zero_copy));
  model.run({in}, {out}, prefer_zero_copy);
  EXPECT_EQ(shared_buffer, (Floats{1, 3, -2, 9}));
}

TEST_F(Bindings, RejectsOverlappingOutputs) {
  const Model all_outputs_model =
      Runtime().load(make_arithmetic_graph(), {.optimize = false, .output_every_node = true});
  EXPECT_ERROR(invalid_argument, "overlap in memory",
               all_outputs_model.run({{"x", input}}, {{0, output}, {1, output}}));
  const Shape zero_strides{0};
  EXPECT_ERROR(
      invalid_argument, "stride of zero",
      model.run({{"x", input}}, {{"y", {DataType::float32, shape, y.data(), zero_strides}}}, prefer_zero_copy));
}

TEST_F(Bindings, UsesFileDescriptorsZeroCopy) {
  const int file = memfd_create("frames", 0);
  ASSERT_EQ(ftruncate(file, 128), 0);
  ASSERT_EQ(pwrite(file, x.data(), 12, 0), 12);
  TensorHandle in(make_float_type({3}));
  TensorHandle out(make_float_type({3}));
  in.import(ExternalMemory::file(file, 12));
  out.import(ExternalMemory::file(file, 12, 64));
  model.run({{"x", in}}, {{"y", out}}, require_zero_copy);
  ASSERT_EQ(pread(file, y.data(), 12, 64), 12);
  EXPECT_EQ(y, expected);

  out.import(ExternalMemory::file(file, 12, 4));
  EXPECT_ERROR(invalid_argument, "the tensor overlaps an input",
               model.run({{"x", in}}, {{"y", out}}, require_zero_copy));
  close(file);
}

TEST_F(Bindings, ReusesImportedBuffersAcrossRuns) {
  const std::array<Floats, 2> frames{x, Floats{-1, 0, 1}};
  const std::array ids{memory.import_input("x", borrow_input(frames[0])),
                       memory.import_input("x", borrow_input(frames[1]))};
  const ImportId result = memory.import_output("y", output);
  model.run({{"x", ids[1]}}, {{"y", result}}, require_zero_copy);
  EXPECT_EQ(y, (Floats{-1, 0, 3}));
  model.run({{"x", ids[0]}}, {{"y", result}}, require_zero_copy);
  EXPECT_EQ(y, expected);

  EXPECT_ERROR(invalid_argument, R"(imported for input "x")",
               model.run({{"x", ids[0]}}, {{"y", ids[1]}}, prefer_zero_copy));
  EXPECT_ERROR(invalid_argument, "does not belong to this working memory", model.run({{"x", ids[0]}}));
  memory.clear_import(ids[0]);
  EXPECT_ERROR(invalid_argument, "has been cleared", model.run({{"x", ids[0]}}, {}, prefer_zero_copy));
  model.run({{"x", ids[1]}}, {}, prefer_zero_copy);
  memory.clear_imports();
  EXPECT_ERROR(invalid_argument, "has been cleared", memory.clear_import(ids[1]));
}

TEST_F(Bindings, ValidatesBufferOnImport) {
  const Shape gapped_strides{8};
  EXPECT_ERROR(invalid_argument, "got int8[3]", memory.import_input("x", TensorHandle::owning({DataType::int8, {3}})));
  EXPECT_ERROR(invalid_argument, "got float32[3,1]", memory.import_output("y", borrow_output(y, {3, 1})));
  EXPECT_ERROR(invalid_argument, "the tensor is not contiguous",
               memory.import_input("x", ConstTensorHandle::borrow(make_float_type({2}), x.data(), 12, gapped_strides)));
}

TEST_F(Bindings, UsesAllocatorForUnboundOutputs) {
  struct VectorAllocator : OutputAllocator {
    Floats values;
    void* allocate(size_t /*position*/, const TensorType& type) override {
      values.resize(type.element_count());
      return values.data();
    }
  } allocator;
  EXPECT_TRUE(model.run({{"x", input}}, {}, {.allocator = &allocator}).empty());
  EXPECT_EQ(allocator.values, expected);
}

TEST_F(Bindings, OutputsDoNotAlias) {
  GraphBuilder graph;
  const auto graph_input = graph.input("x", make_float_type({3}));
  graph.input("unread", make_float_type({}));
  const auto negated = graph.add("Neg", {graph_input});
  graph.output("input", graph_input);
  graph.output("constant", graph.constant<float>({}, {5}));
  graph.output("first", negated);
  graph.output("second", negated);
  const TensorHandle scalar = TensorHandle::owning(make_float_type({}));
  const Model aliasing_model = Runtime().load(std::move(graph));

  const Results results = aliasing_model.run({{"x", input}, {"unread", scalar}});
  EXPECT_NE(results.at("input").host_address(), input.host_address());
  EXPECT_EQ(read_floats(results.at("input")), x);
  results.at("first").values<float>()[0] = 0;
  EXPECT_EQ(read_floats(results.at("second")), (Floats{-1, 2, -3}));
  results.at("constant").values<float>()[0] = 0;
  EXPECT_EQ(read_floats(aliasing_model.run({{"x", input}, {"unread", scalar}}).at("constant")), Floats{5});
}

TEST_F(Bindings, AcceptsEmptyTensors) { EXPECT_EQ(run(model, Floats{}, &memory), Floats{}); }

}  // namespace
}  // namespace intarsia::test
