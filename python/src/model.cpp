#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "call.h"
#include "objects.h"
#include "signals.h"

namespace intarsia::python {
namespace {

/// `source` is a path as bytes, or a memoryview of the serialized model.
Model load_source(const Runtime& runtime, nb::handle source, const LoadOptions& options) {
  Py_buffer buffer;
  if (PyObject_GetBuffer(source.ptr(), &buffer, PyBUF_SIMPLE) < 0) throw nb::python_error();
  const std::unique_ptr<Py_buffer, decltype(&PyBuffer_Release)> release(&buffer, PyBuffer_Release);
  const bool is_path = nb::isinstance<nb::bytes>(source);
  const ScopedGilRelease released;
  if (is_path) return runtime.load(std::string(static_cast<const char*>(buffer.buf), buffer.len), options);
  return runtime.load(std::span(static_cast<const std::byte*>(buffer.buf), buffer.len), options);
}

/// Called without the GIL.
void write_pass_record(const PassRecord& record) {
  const nb::gil_scoped_acquire gil;
  PySys_FormatStderr("%s\n", to_string(record).c_str());
}

void construct_model(PyModel* self, const PyRuntime& runtime, nb::handle source, LoadOptions options,
                     const nb::dict& strategies) {
  for (const auto [backend, strategy] : strategies) {
    (backend.is_none() ? options.memory_strategy : options.backend_memory_strategies[nb::cast<std::string>(backend)]) =
        to_memory_strategy(strategy);
  }
  Model model = load_source(*runtime, source, options);
  std::vector<nb::object> names;
  for (const TensorInfo& output : model.outputs()) names.push_back(to_python(output.name));
  new (self) PyModel{GilReleasingHolder(std::move(model)), std::move(names)};
}

nb::dict run_model(const PyModel& self, nb::handle inputs, PyMemory* memory, nb::handle outputs, nb::handle zero_copy,
                   nb::handle report, std::optional<double> timeout) {
  SignalPoller signal_poller;
  RunCall call(self, {inputs, outputs, memory, zero_copy, report, timeout}, signal_poller.make_stop_callback());
  signal_poller.run([&] { self.model->run(call.inputs(), call.outputs(), call.options()); });
  return call.collect_outputs();
}

nb::list list_source_files(const PyModel& self) {
  nb::list records;
  for (const SourceFile& file : self.model->source_files()) {
    records.append(
        nb::make_tuple(nb::bytes(file.location.data(), file.location.size()), file.inode, file.size, file.changed_ns));
  }
  return records;
}

constexpr const char* run_doc =
    R"(Runs the model, and returns its outputs by name. Any thread may call it; it releases the GIL.

Ctrl-C stops it between two steps. A cancelled or failed run leaves recurrent state unchanged.

inputs: NumPy arrays or DLPack tensors by name, read in place. Scalars and lists are converted to the input's dtype.
memory: the working memory to run in. By default, one is borrowed from the model's pool.
outputs: arrays by name to write into. Other outputs are new arrays, which later runs do not modify.
zero_copy: "prefer" copies a tensor that cannot be used in place; "require" raises Error with the reason.
report: a RunReport to fill with per-step timings and the copies made.
timeout: seconds after which the run stops with an Error whose code is "cancelled".)";

}  // namespace

std::vector<InputShape> to_input_shapes(const nb::dict& shapes) {
  std::vector<InputShape> list;
  for (const auto [name, shape] : shapes) {
    InputShape& entry = list.emplace_back(InputShape{std::string(to_string_view(name, "an input's name"))});
    if (!nb::try_cast(shape, entry.shape)) {
      throw Error(ErrorCode::invalid_argument, "input \"" + entry.name + "\": shape must be a sequence of integers");
    }
  }
  return list;
}

nb::class_<PyModel> bind_model(nb::module_& module) {
  nb::class_<Limits>(module, "Limits")
      .def_rw("nesting", &Limits::nesting)
      .def_rw("nodes", &Limits::nodes)
      .def_rw("rank", &Limits::rank)
      .def_rw("memory", &Limits::memory)
      .def_rw("generated", &Limits::generated);
  nb::class_<LoadOptions>(module, "LoadOptions")
      .def(nb::init<>())
      .def_rw("backends", &LoadOptions::backends)
      .def_rw("precision", &LoadOptions::precision)
      .def_rw("memory_limit", &LoadOptions::memory_limit)
      .def_rw("bands", &LoadOptions::bands)
      .def_prop_rw(
          "cache_dir", [](const LoadOptions& self) { return nb::bytes(self.cache_dir.data(), self.cache_dir.size()); },
          [](LoadOptions& self, const nb::bytes& path) { self.cache_dir.assign(path.c_str(), path.size()); })
      .def_rw("signature", &LoadOptions::signature)
      .def_rw("optimize", &LoadOptions::optimize)
      .def_rw("disabled_passes", &LoadOptions::disabled_passes)
      .def_prop_rw(
          "log_passes", [](const LoadOptions& self) { return static_cast<bool>(self.pass_logger); },
          [](LoadOptions& self, bool is_enabled) { self.pass_logger = is_enabled ? write_pass_record : nullptr; })
      .def_rw("extra_outputs", &LoadOptions::extra_outputs)
      .def_rw("limits", &LoadOptions::limits);

  return nb::class_<PyModel>(module, "Model")
      .def("__init__", construct_model)
      .def_prop_ro(
          "has_state", [](const PyModel& self) { return self.model->has_state(); },
          "Whether the model has recurrent state, which persists in the working memory between runs.")
      .def("_get_inputs", [](const PyModel& self) { return to_python(self.model->inputs()); })
      .def("_get_outputs", [](const PyModel& self) { return to_python(self.model->outputs()); })
      .def("_get_source_files", list_source_files)
      .def("_describe", [](const PyModel& self) { return to_python(self.model->describe()); })
      .def("_describe_program",
           [](const PyModel& self, const nb::dict& shapes) {
             const std::vector<InputShape> list = to_input_shapes(shapes);
             return to_python(call_without_gil([&] { return self.model->describe_program(list); }));
           })
      .def("run", run_model, nb::arg("inputs").none(), nb::kw_only(), nb::arg("memory") = nb::none(),
           nb::arg("outputs") = nb::none(), nb::arg("zero_copy") = "prefer", nb::arg("report") = nb::none(),
           nb::arg("timeout") = nb::none(),
           nb::sig("def run(self, inputs: Mapping[str, Any], *, memory: WorkingMemory | None = None, "
                   "outputs: Mapping[str, Any] | None = None, zero_copy: str = 'prefer', "
                   "report: RunReport | None = None, timeout: float | None = None) -> dict[str, numpy.ndarray]"),
           run_doc);
}

}  // namespace intarsia::python
