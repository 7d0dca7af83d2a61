#include <CL/cl.h>
#include <gtest/gtest.h>

#include <array>

#include "expect_error.h"
#include "intarsia/intarsia.h"
#include "manual/opencl.h"

namespace intarsia {
namespace {

using Values = std::array<float, 4>;
using Buffer = std::unique_ptr<_cl_mem, decltype(&clReleaseMemObject)>;

class OpenClBuffers : public testing::Test {
 protected:
  static Model load_neg_model(const Runtime& runtime) {
    GraphBuilder graph;
    graph.output("y", graph.add("Neg", {graph.input("x", {DataType::float32, {4}})}));
    return runtime.load(std::move(graph));
  }

  /// Queries the backend's cl_context as an application would, to create its own buffers.
  static cl_context get_context(const Runtime& runtime) {
    const TensorHandle probe = TensorHandle::owning({DataType::uint8, {1}}, runtime.factories().find("opencl"));
    cl_context context = nullptr;
    EXPECT_EQ(clGetMemObjectInfo(static_cast<cl_mem>(probe.exported(MemorySource::device)->address), CL_MEM_CONTEXT,
                                 sizeof(cl_context), static_cast<void*>(&context), nullptr),
              CL_SUCCESS);
    return context;
  }

  static Buffer make_buffer(const Runtime& runtime, size_t size, cl_mem_flags flags = CL_MEM_READ_WRITE) {
    return {clCreateBuffer(get_context(runtime), flags, size, nullptr, nullptr), clReleaseMemObject};
  }

  TensorHandle import_handle(const ExternalMemory& memory) const {
    TensorHandle handle = importer->create_handle({DataType::float32, {4}});
    handle.import(memory);
    return handle;
  }

  static Values read_values(const ConstTensorHandle& handle) {
    Values values;
    handle.copy_to(std::as_writable_bytes(std::span(values)));
    return values;
  }

  const Runtime runtime{{.threads = 1, .plugins = {"opencl"}}};
  const std::shared_ptr<const TensorHandleFactory> importer = runtime.factories().import_factory_for("opencl");
  const size_t alignment = importer->traits().import_alignment;
  const Values input_values{1, -2, 3, 0.5};
  const Values negated{-1, 2, -3, -0.5};
};

TEST_F(OpenClBuffers, AccessesCallerSubBuffersZeroCopy) {
  const Buffer parent_buffer = make_buffer(runtime, 4 * alignment);
  const cl_buffer_region region{2 * alignment, 2 * alignment};
  const Buffer sub_buffer(clCreateSubBuffer(parent_buffer.get(), 0, CL_BUFFER_CREATE_TYPE_REGION, &region, nullptr),
                          clReleaseMemObject);
  const TensorHandle x = import_handle(ExternalMemory::device(parent_buffer.get(), sizeof(Values), alignment));
  TensorHandle y = import_handle(ExternalMemory::device(sub_buffer.get(), sizeof(Values), alignment));
  x.copy_from(std::as_bytes(std::span(input_values)));
  load_neg_model(runtime).run({{"x", x}}, {{"y", y}}, {.zero_copy = ZeroCopy::require});
  EXPECT_EQ(read_values(import_handle(ExternalMemory::device(parent_buffer.get(), sizeof(Values), 3 * alignment))),
            negated);
  EXPECT_EQ(read_values(x), input_values);
}

TEST_F(OpenClBuffers, StagesOutputOverlappingInput) {
  const Buffer buffer = make_buffer(runtime, sizeof(Values));
  const TensorHandle x = import_handle(ExternalMemory::device(buffer.get(), sizeof(Values)));
  TensorHandle y = import_handle(ExternalMemory::device(buffer.get(), sizeof(Values)));
  x.copy_from(std::as_bytes(std::span(input_values)));
  const Model model = load_neg_model(runtime);
  EXPECT_THROW(model.run({{"x", x}}, {{"y", y}}, {.zero_copy = ZeroCopy::require}), Error);
  model.run({{"x", x}}, {{"y", y}});
  EXPECT_EQ(read_values(y), negated);
}

TEST_F(OpenClBuffers, ImportsAlignedAndCopiesMisalignedHostMemory) {
  if (!includes(importer->traits().import_sources, MemorySource::host)) {
    GTEST_SKIP() << "the device cannot import host memory";
  }
  const Model model = load_neg_model(runtime);
  alignas(4096) std::array<Values, 512> host{input_values, input_values};
  for (const size_t offset : {0, 1}) {
    RunReport report;
    TensorHandle y = TensorHandle::borrow({DataType::float32, {4}}, &host[256 + offset], sizeof(Values));
    model.run({{"x", ConstTensorHandle::borrow(y.type(), &host[offset], sizeof(Values))}}, {{"y", y}},
              {.report = &report});
    EXPECT_EQ(host[256 + offset], negated);
    EXPECT_EQ(report.copies.size(), 2 * offset);
  }
}

TEST_F(OpenClBuffers, RejectsIncompatibleBuffer) {
  const Runtime other({.threads = 1, .plugins = {"opencl"}});
  EXPECT_THROW(import_handle(ExternalMemory::device(make_buffer(other, 16).get(), 16)), Error);
  EXPECT_THROW(import_handle(ExternalMemory::device(make_buffer(runtime, 15).get(), 16)), Error);
  EXPECT_THROW(import_handle(ExternalMemory::device(make_buffer(runtime, 64).get(), 16, 4)), Error);
  EXPECT_THROW(import_handle(ExternalMemory::device(make_buffer(runtime, 16, CL_MEM_READ_ONLY).get(), 16)), Error);
  EXPECT_NO_THROW(import_handle(ExternalMemory::device(make_buffer(runtime, 16).get(), 16)));
}

TEST_F(OpenClBuffers, RejectsAllocationLargerThanDeviceMemory) {
  const auto size = static_cast<int64_t>(devices().front().memory + 1);
  EXPECT_ERROR(resource_exhausted, "bytes",
               TensorHandle::owning({DataType::uint8, {size}}, runtime.factories().find("opencl")));
}

TEST(Docs, Opencl) {
#include "manual/opencl.inc"
  const TensorHandle on_host = Runtime().load("examples/digits/digits.onnx").run({{"image", x}}).at("probabilities");
  const TensorHandle on_device = y.clone();
  for (size_t i = 0; i < 10; ++i) EXPECT_NEAR(on_device.values<float>()[i], on_host.values<float>()[i], 1e-5);
}

}  // namespace
}  // namespace intarsia
