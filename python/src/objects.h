#pragma once

#include <nanobind/nanobind.h>

#include <initializer_list>

#include "intarsia/description.h"
#include "intarsia/error.h"

/// Conversions between the API's value types and Python objects. All functions require the GIL.
namespace intarsia::python {

namespace nb = nanobind;

/// Backslash-escapes invalid UTF-8, which names in a model may contain.
nb::object to_python(std::string_view text);
/// Returns an instance of intarsia.Error.
nb::object to_python(const Error& error);
nb::object to_python(const std::vector<TensorInfo>& infos);
nb::object to_python(const ModelDescription& description);
nb::object to_python(const ProgramDescription& description);
/// Whether `object` is an intarsia.RunReport.
bool is_report(nb::handle object);
/// Replaces the contents of an intarsia.RunReport.
void fill_report(nb::handle target, const RunReport& report);

/// The result is valid for the lifetime of `text`. Throws an Error that names `argument_name` if `text` is not a str.
std::string_view to_string_view(nb::handle text, const char* argument_name);
/// Returns the index of `value` in `names`, or throws an Error that names `argument_name`.
int parse_enum_index(nb::handle value, const char* argument_name, std::initializer_list<std::string_view> names);

}  // namespace intarsia::python
