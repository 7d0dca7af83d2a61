#pragma once

#include <nanobind/nanobind.h>

#include "gil.h"
#include "intarsia/runtime.h"
#include "output_pool.h"

/// The classes of intarsia._core. The package's public classes derive from them, and hold the Python objects that
/// these only borrow.
namespace intarsia::python {

namespace nb = nanobind;

using PyRuntime = GilReleasingHolder<Runtime>;
using PyMemory = GilReleasingHolder<WorkingMemory>;

struct PyModel {
  GilReleasingHolder<Model> model;
  std::vector<nb::object> output_names;
  std::shared_ptr<OutputPool> output_pool = std::make_shared<OutputPool>(output_names.size());
};

void bind_working_memory(nb::module_& module);
nb::class_<PyModel> bind_model(nb::module_& module);
void bind_submit(nb::module_& module, nb::class_<PyModel>& model_class);

/// `strategy` is a built-in strategy's name, or an intarsia.strategies.StrategyAdapter that must outlive the result.
std::shared_ptr<const MemoryStrategy> to_memory_strategy(nb::handle strategy);

/// `shapes` maps input names to shapes.
std::vector<InputShape> to_input_shapes(const nb::dict& shapes);

}  // namespace intarsia::python
