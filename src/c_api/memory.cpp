#include "c_api/arguments.h"
#include "c_api/errors.h"
#include "c_api/objects.h"

namespace intarsia::c_api {
namespace {

WorkingMemory& get_working_memory(IntarsiaMemory* memory) { return require_non_null(memory, "memory")->memory; }

template <typename Handle>
Handle import_into_handle(const ExternalMemory& bytes, const IntarsiaTensor& tensor, const char* role) {
  const HostView<void> view = make_checked_view(tensor, role, tensor.name);
  Handle handle(TensorType{view.dtype, Shape(view.shape.begin(), view.shape.end())});
  try {
    handle.import(bytes);
  } catch (const Error& error) {
    throw Error(error.code(), std::format("{} \"{}\": {}", role, tensor.name, error.what()));
  }
  return handle;
}

uint64_t import_tensor(WorkingMemory& memory, IntarsiaRole role, const IntarsiaTensor& tensor,
                       const ExternalMemory& bytes) {
  const char* name = require_non_null(tensor.name, "tensor->name");
  switch (role) {
    case INTARSIA_INPUT:
      return memory.import_input(name, import_into_handle<ConstTensorHandle>(bytes, tensor, "input")).value;
    case INTARSIA_OUTPUT:
      return memory.import_output(name, import_into_handle<TensorHandle>(bytes, tensor, "output")).value;
    default: fail_invalid_argument("`role` is {}; use INTARSIA_INPUT or INTARSIA_OUTPUT", role);
  }
}

}  // namespace

extern "C" INTARSIA_API const IntarsiaError* intarsia_memory_create(const IntarsiaModel* model,
                                                                    IntarsiaMemory** memory) {
  return translate_exceptions([&] {
    IntarsiaMemory*& result = reset_out_parameter(memory, "memory");
    result = new IntarsiaMemory{require_non_null(model, "model")->model.working_memory()};
  });
}

extern "C" INTARSIA_API void intarsia_memory_destroy(IntarsiaMemory* memory) { delete memory; }

extern "C" INTARSIA_API const IntarsiaError* intarsia_memory_allocate(IntarsiaMemory* memory,
                                                                      const IntarsiaTensor* inputs,
                                                                      size_t input_count) {
  return translate_exceptions([&] {
    const Model model = get_working_memory(memory).model();
    if (input_count > model.inputs().size()) {
      fail_invalid_argument("got {} inputs, but the model has {}", input_count, model.inputs().size());
    }
    std::vector<InputShape> shapes;
    for (const IntarsiaTensor& input : to_span(inputs, input_count, "inputs")) {
      const std::string name = input.name ? input.name : model.inputs()[shapes.size()].name;
      const std::span<const int64_t> shape = get_checked_shape(input, "input", name);
      shapes.push_back({name, Shape(shape.begin(), shape.end())});
    }
    get_working_memory(memory).allocate(shapes);
  });
}

extern "C" INTARSIA_API const IntarsiaError* intarsia_memory_deallocate(IntarsiaMemory* memory) {
  return translate_exceptions([&] { get_working_memory(memory).free(); });
}

extern "C" INTARSIA_API const IntarsiaError* intarsia_memory_nbytes(const IntarsiaMemory* memory, size_t* nbytes) {
  return translate_exceptions([&] {
    size_t& result = reset_out_parameter(nbytes, "nbytes");
    result = require_non_null(memory, "memory")->memory.nbytes();
  });
}

extern "C" INTARSIA_API const IntarsiaError* intarsia_memory_reset(IntarsiaMemory* memory) {
  return translate_exceptions([&] { get_working_memory(memory).reset(); });
}

extern "C" INTARSIA_API const IntarsiaError* intarsia_memory_import(IntarsiaMemory* memory, IntarsiaRole role,
                                                                    const IntarsiaTensor* tensor, uint64_t* import_id) {
  return translate_exceptions([&] {
    uint64_t& result = reset_out_parameter(import_id, "import_id");
    require_non_null(tensor, "tensor");
    result = import_tensor(get_working_memory(memory), role, *tensor, ExternalMemory::host(tensor->data, tensor->size));
  });
}

extern "C" INTARSIA_API const IntarsiaError* intarsia_memory_import_fd(IntarsiaMemory* memory, IntarsiaRole role,
                                                                       const IntarsiaTensor* tensor, int descriptor,
                                                                       size_t offset, uint64_t* import_id) {
  return translate_exceptions([&] {
    uint64_t& result = reset_out_parameter(import_id, "import_id");
    require_non_null(tensor, "tensor");
    result = import_tensor(get_working_memory(memory), role, *tensor,
                           ExternalMemory::file(descriptor, tensor->size, offset));
  });
}

extern "C" INTARSIA_API const IntarsiaError* intarsia_memory_clear_import(IntarsiaMemory* memory, uint64_t import_id) {
  return translate_exceptions([&] { get_working_memory(memory).clear_import({import_id}); });
}

}  // namespace intarsia::c_api
