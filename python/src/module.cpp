#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "arrays.h"
#include "classes.h"
#include "intarsia/devices.h"
#include "objects.h"
#include "signals.h"

namespace intarsia::python {
namespace {

void translate_error(const std::exception_ptr& exception, void* /*payload*/) {
  try {
    std::rethrow_exception(exception);
  } catch (const Error& error) {
    const nb::object python_exception = to_python(error);
    PyErr_SetObject(python_exception.type().ptr(), python_exception.ptr());
  } catch (const std::bad_alloc&) {
    translate_error(std::make_exception_ptr(Error(ErrorCode::resource_exhausted, "out of memory")), nullptr);
  }
}

void bind_runtime(nb::module_& module) {
  nb::class_<PyRuntime>(module, "Runtime")
      .def("__init__",
           [](PyRuntime* self, int threads, const std::vector<nb::bytes>& plugins, int async_workers) {
             RuntimeOptions options{.threads = threads, .async_workers = async_workers};
             for (const nb::bytes& path : plugins) options.plugins.emplace_back(path.c_str(), path.size());
             new (self) PyRuntime(Runtime(options));
           })
      .def_prop_ro(
          "threads", [](const PyRuntime& self) { return self->threads(); }, "The number of threads per run.")
      .def_prop_ro(
          "backends", [](const PyRuntime& self) { return self->backends(); }, "The backend ids that `load` accepts.")
      .def(
          "drain",
          [](const PyRuntime& self) {
            SignalPoller signal_poller;
            signal_poller.run([&] { self->drain(signal_poller.make_stop_callback()); });
          },
          "Waits until every submitted request has completed. Ctrl-C interrupts the wait but does not cancel the "
          "requests.");
}

nb::list list_devices(const std::string& backend) {
  std::vector<DeviceInfo> found;
  call_without_gil([&] { found = devices(backend); });
  nb::list records;
  for (const DeviceInfo& device : found) {
    records.append(
        nb::make_tuple(device.backend, to_python(device.name), device.kind, to_python(device.driver), device.memory));
  }
  return records;
}

void bind_all(nb::module_& module) {
  // Objects that a daemon thread still references at exit are not leaks.
  nb::set_leak_warnings(false);
  nb::register_exception_translator(translate_error);
  import_numpy();
  module.attr("__version__") = to_python(version());
  module.def(
      "instruction_set", [] { return std::string(instruction_set()); },
      "The instruction set that the cpu backend uses on this machine, such as \"avx2\".");
  module.def("get_pass_names", get_pass_names, "Returns the names that `disabled_passes` accepts, in pipeline order.");
  module.def("devices", list_devices);
  bind_runtime(module);
  bind_working_memory(module);
  nb::class_<PyModel> model_class = bind_model(module);
  bind_submit(module, model_class);
}

}  // namespace
}  // namespace intarsia::python

NB_MODULE(_core, module) { intarsia::python::bind_all(module); }
