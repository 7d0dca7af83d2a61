#include <nanobind/stl/vector.h>

#include "arrays.h"
#include "classes.h"
#include "intarsia/tensor_handle_factory.h"
#include "objects.h"

namespace intarsia::python {
namespace {

/// Returns the import id, and the object to keep alive until the import is cleared.
nb::tuple import_host_array(PyMemory& self, nb::handle name, bool is_output, nb::handle buffer) {
  const std::string io_name(to_string_view(name, "name"));
  const auto fail_import = [&](const char* reason) {
    throw Error(ErrorCode::invalid_argument, "cannot import into \"" + io_name + "\": " + reason);
  };
  std::pmr::monotonic_buffer_resource storage;
  const std::optional<BorrowedArray> array = borrow_array(buffer, storage);
  if (!array) fail_import("expected a NumPy array in native byte order, or a DLPack tensor on the CPU");
  if (is_output && !array->is_writable) fail_import("the array is read-only");
  const HostView<void>& view = array->view;
  for (const int64_t stride : view.byte_strides) {
    if (stride < 0 || stride % size_of(view.dtype) != 0) fail_import("the array is not C-contiguous");
  }
  const TensorType type{view.dtype, {view.shape.begin(), view.shape.end()}};
  const TensorHandle handle = TensorHandle::borrow(type, view.data, type.byte_size(), view.byte_strides);
  return nb::make_tuple(is_output ? self->import_output(io_name, handle) : self->import_input(io_name, handle),
                        array->owner);
}

ImportId import_file(PyMemory& self, bool is_output, size_t index, int descriptor, size_t offset, Shape shape) {
  const Model model = self->model();
  const TensorType type = (is_output ? model.outputs() : model.inputs()).at(index).type.with_shape(std::move(shape));
  ExternalMemory file = ExternalMemory::file(descriptor, type.byte_size(), offset);
  if (is_output) {
    TensorHandle handle(type, make_host_factory());
    handle.import(file);
    return self->import_output(index, handle);
  }
  file.read_only = true;
  ConstTensorHandle handle(type, make_host_factory());
  handle.import(file);
  return self->import_input(index, handle);
}

}  // namespace

void bind_working_memory(nb::module_& module) {
  nb::class_<Arena>(module, "Arena",
                    "Holds the intermediate tensors of models that run sequentially. It grows as needed.")
      .def(nb::init<>())
      .def_prop_ro("nbytes", &Arena::nbytes, "The current size in bytes.")
      .def("__repr__",
           [](const Arena& self) { return nb::str("<intarsia.Arena of {:,} bytes>").format(self.nbytes()); });

  nb::class_<ImportId>(module, "ImportedBuffer",
                       "A handle to an imported buffer, for use in a run's inputs or outputs.")
      .def_ro("id", &ImportId::value, "The unique id of the import.")
      .def("__repr__", [](ImportId self) { return nb::str("<intarsia.ImportedBuffer {}>").format(self.value); });

  nb::class_<PyMemory>(module, "WorkingMemory")
      .def(
          "__init__",
          [](PyMemory* self, const PyModel& owner, const Arena* arena) {
            new (self) PyMemory(arena ? owner.model->working_memory(*arena) : owner.model->working_memory());
          },
          nb::arg("model"), nb::arg("arena").none())
      .def_prop_ro(
          "nbytes", [](const PyMemory& self) { return self->nbytes(); },
          "The total size in bytes of the arenas, scratch buffers and recurrent state.")
      .def_prop_ro(
          "is_allocated", [](const PyMemory& self) { return self->is_allocated(); },
          "False before the first run or `allocate`, and after `free`.")
      .def(
          "reset", [](PyMemory& self) { self->reset(); }, "Resets recurrent state to its initial value.")
      .def(
          "free", [](PyMemory& self) { self->free(); },
          "Frees everything except recurrent state and imports. The next run allocates again.")
      .def("_allocate",
           [](PyMemory& self, const nb::dict& shapes) {
             const std::vector<InputShape> list = to_input_shapes(shapes);
             call_without_gil([&] { self->allocate(list); });
           })
      .def("_import_array", import_host_array)
      .def("_import_file", import_file)
      .def("_clear_import", [](PyMemory& self, ImportId id) { self->clear_import(id); })
      .def("_clear_imports", [](PyMemory& self) { self->clear_imports(); });
}

}  // namespace intarsia::python
