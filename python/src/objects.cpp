#include "objects.h"

#include <nanobind/stl/string.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include <format>
#include <ranges>

#include "arrays.h"

namespace intarsia::python {
namespace {

nb::object get_record_type(const char* name) { return nb::module_::import_("intarsia.description").attr(name); }

template <typename... Fields>
nb::object make_record(const char* type, const Fields&... fields) {
  return get_record_type(type)(fields...);
}

template <typename T, typename Convert>
nb::tuple to_tuple(const std::vector<T>& items, const Convert& convert) {
  nb::list list;
  for (const T& item : items) list.append(convert(item));
  return nb::tuple(list);
}

template <typename T>
nb::tuple to_tuple(const std::vector<T>& numbers) {
  return nb::tuple(nb::cast(numbers));
}

nb::object make_tensor_record(const TensorInfo& info) {
  const TensorType& type = info.type;
  nb::object shape = nb::none();
  if (type.has_rank) shape = to_tuple(type.shape, [](int64_t n) { return n == free_dim ? nb::none() : nb::cast(n); });
  nb::object quantization = nb::none();
  if (const auto& q = type.quantization) {
    quantization = make_record("Quantization", to_tuple(q->scales), to_tuple(q->zero_points), q->axis);
  }
  const auto dim_names = to_tuple(info.dim_names, [](const std::string& name) { return to_python(name); });
  return make_record("TensorInfo", to_python(info.name), to_numpy_dtype(type.dtype), shape, quantization, dim_names);
}

nb::object make_node_record(const NodeDescription& node) {
  const nb::dict attributes;
  for (const Attribute& attribute : node.attributes) attributes[to_python(attribute.name)] = nb::cast(attribute.value);
  const nb::dict refusals;
  for (const Refusal& refusal : node.refusals) refusals[to_python(refusal.backend)] = to_python(refusal.reason);
  return make_record("Node", node.id, to_python(node.name), to_python(node.op), attributes, to_python(node.inputs),
                     to_python(node.outputs), to_python(node.backend), refusals,
                     node.parent < 0 ? nb::none() : nb::cast(node.parent));
}

nb::object make_edge_record(const EdgeDescription& edge) {
  return make_record("Edge", to_python(edge.tensor), edge.from_node, edge.to_node, to_python(name_of(edge.kind)));
}

nb::object make_step_record(const StepDescription& step) {
  const auto make_unnamed_record = [](const TensorType& type) { return make_tensor_record({"", type}); };
  return make_record("Step", to_python(step.backend), to_python(step.kernel), to_tuple(step.nodes),
                     to_tuple(step.inputs, make_unnamed_record), to_tuple(step.outputs, make_unnamed_record),
                     step.multiply_adds);
}

nb::object make_arena_record(const ArenaDescription& arena) {
  const auto blocks = to_tuple(arena.blocks, [](const BlockDescription& b) {
    return make_record("Block", to_python(b.name), b.first_step, b.end_step, b.offset, b.size, b.is_scratch);
  });
  return make_record("ArenaPlan", to_python(arena.factory), to_python(arena.strategy), arena.size, blocks);
}

const char* get_error_code_name(ErrorCode code) {
  switch (code) {
    case ErrorCode::invalid_argument: return "invalid_argument";
    case ErrorCode::invalid_model: return "invalid_model";
    case ErrorCode::unsupported: return "unsupported";
    case ErrorCode::io: return "io";
    case ErrorCode::invalid_state: return "invalid_state";
    case ErrorCode::resource_exhausted: return "resource_exhausted";
    case ErrorCode::cancelled: return "cancelled";
    case ErrorCode::backend: return "backend";
    case ErrorCode::internal: break;
  }
  return "internal";
}

}  // namespace

nb::object to_python(std::string_view text) {
  PyObject* decoded = PyUnicode_DecodeUTF8(text.data(), static_cast<Py_ssize_t>(text.size()), "backslashreplace");
  if (!decoded) throw nb::python_error();
  return nb::steal(decoded);
}

nb::object to_python(const Error& error) {
  return nb::module_::import_("intarsia.error")
      .attr("Error")(to_python(error.what()), get_error_code_name(error.code()));
}

nb::object to_python(const std::vector<TensorInfo>& infos) { return to_tuple(infos, make_tensor_record); }

nb::object to_python(const ModelDescription& description) {
  return make_record("ModelDescription", to_tuple(description.nodes, make_node_record),
                     to_tuple(description.edges, make_edge_record), to_python(description.states),
                     description.weight_bytes);
}

nb::object to_python(const ProgramDescription& description) {
  return make_record("ProgramDescription", to_tuple(description.steps, make_step_record),
                     to_tuple(description.arenas, make_arena_record), to_python(description.outputs),
                     description.is_complete);
}

bool is_report(nb::handle object) { return nb::isinstance(object, get_record_type("RunReport")); }

void fill_report(nb::handle target, const RunReport& report) {
  target.attr("steps") = to_tuple(report.steps, [](const StepRecord& timed) {
    using Seconds = std::chrono::duration<double>;
    return make_record("TimedStep", make_step_record(timed.step), Seconds(timed.start).count(),
                       Seconds(timed.duration).count());
  });
  target.attr("copies") = to_tuple(report.copies, [](const CopyRecord& copy) {
    return make_record("Copy", to_python(copy.tensor), copy.bytes, to_python(copy.reason));
  });
}

std::string_view to_string_view(nb::handle text, const char* argument_name) {
  Py_ssize_t size = 0;
  const char* data = PyUnicode_AsUTF8AndSize(text.ptr(), &size);
  if (!data) {
    PyErr_Clear();
    throw Error(ErrorCode::invalid_argument,
                std::string(argument_name) + ": expected a str, got " + nb::repr(text).c_str());
  }
  return {data, static_cast<size_t>(size)};
}

int parse_enum_index(nb::handle value, const char* argument_name, std::initializer_list<std::string_view> names) {
  const std::string_view text = to_string_view(value, argument_name);
  for (const std::string_view& name : names) {
    if (name == text) return static_cast<int>(&name - names.begin());
  }
  const auto joined_names = names | std::views::join_with(std::string_view(R"(", ")")) | std::ranges::to<std::string>();
  throw Error(ErrorCode::invalid_argument,
              std::format(R"({}: expected one of "{}", got "{}")", argument_name, joined_names, text));
}

}  // namespace intarsia::python
