#include "call.h"

#include <algorithm>
#include <cmath>

#include "arrays.h"
#include "objects.h"

namespace intarsia::python {
namespace {

constexpr double max_timeout_seconds = 1e9;  // A larger value would overflow the clock.

[[noreturn]] void fail_binding(const char* io_kind, std::string_view name, const std::string& message) {
  throw Error(ErrorCode::invalid_argument, std::string(io_kind) + " \"" + std::string(name) + "\": " + message);
}

/// Returns a private copy of `mapping`, which no other code can modify.
nb::dict copy_to_dict(nb::handle mapping, const char* argument_name) {
  nb::dict copy;
  if (!PyDict_Check(mapping.ptr()) && !nb::hasattr(mapping, "keys")) {
    throw Error(ErrorCode::invalid_argument, std::string(argument_name) + ": expected a dict of arrays by name, got " +
                                                 nb::inst_name(mapping).c_str());
  }
  copy.update(mapping);
  return copy;
}

}  // namespace

RunCall::RunCall(const PyModel& model, const RunArguments& arguments, std::function<bool()> should_stop)
    : model_(model) {
  options_.should_stop = std::move(should_stop);
  options_.allocator = this;
  options_.zero_copy = static_cast<ZeroCopy>(parse_enum_index(arguments.zero_copy, "zero_copy", {"prefer", "require"}));
  if (arguments.memory) options_.memory = &**arguments.memory;
  if (!arguments.report.is_none()) {
    if (!is_report(arguments.report)) {
      throw Error(ErrorCode::invalid_argument, std::string("report: expected an intarsia.RunReport, got ") +
                                                   nb::inst_name(arguments.report).c_str());
    }
    report_target_ = nb::borrow(arguments.report);
    options_.report = &report_;
  }
  if (arguments.timeout && std::isnan(*arguments.timeout)) {
    throw Error(ErrorCode::invalid_argument, "timeout: expected a number of seconds, got nan");
  }
  if (arguments.timeout && *arguments.timeout < max_timeout_seconds) {
    const std::chrono::duration<double> timeout(std::max(*arguments.timeout, 0.0));
    options_.deadline = std::chrono::steady_clock::now() + std::chrono::ceil<std::chrono::nanoseconds>(timeout);
  }
  allocated_outputs_.resize(model.output_names.size());

  const nb::dict inputs = PyDict_CheckExact(arguments.inputs.ptr()) ? nb::borrow<nb::dict>(arguments.inputs)
                                                                    : copy_to_dict(arguments.inputs, "inputs");
  inputs_.reserve(inputs.size());
  keep_alive_.reserve(2 * inputs.size());
  for (const auto [name, value] : inputs) bind_input(name, value);
  if (arguments.outputs.is_none()) return;
  bound_outputs_ = copy_to_dict(arguments.outputs, "outputs");
  for (const auto [name, value] : nb::borrow<nb::dict>(bound_outputs_)) bind_output(name, value);
}

void RunCall::bind_input(nb::handle name, nb::handle value) {
  const std::string_view io_name = to_string_view(keep_alive_.emplace_back(nb::borrow(name)), "an input's name");
  std::optional<BorrowedArray> array = borrow_array(value, storage_);
  if (!array) {
    if (nb::isinstance<ImportId>(value)) return void(inputs_.emplace_back(io_name, nb::cast<ImportId>(value)));
    const nb::object converted = convert_input(io_name, value);
    array = borrow_array(converted, storage_);
    if (!array)
      fail_binding("input", io_name,
                   "unsupported element type " + std::string(nb::str(nb::object(converted.attr("dtype"))).c_str()));
  }
  const HostView<void>& view = array->view;
  inputs_.emplace_back(io_name, HostView<const void>{view.dtype, view.shape, view.data, view.byte_strides});
  keep_alive_.push_back(std::move(array->owner));
}

void RunCall::bind_output(nb::handle name, nb::handle value) {
  const std::string_view io_name = to_string_view(name, "an output's name");
  if (nb::isinstance<ImportId>(value)) return void(outputs_.emplace_back(io_name, nb::cast<ImportId>(value)));
  std::optional<BorrowedArray> array = borrow_array(value, storage_);
  if (!array)
    fail_binding("output", io_name, "expected a NumPy array in native byte order, or a DLPack tensor on the CPU");
  if (!array->is_writable) fail_binding("output", io_name, "the array is read-only");
  outputs_.emplace_back(io_name, array->view);
  keep_alive_.push_back(std::move(array->owner));
}

nb::object RunCall::convert_input(std::string_view name, nb::handle value) {
  const std::vector<TensorInfo>& declared = model_.model->inputs();
  const auto info = std::find_if(declared.begin(), declared.end(), [&](const TensorInfo& i) { return i.name == name; });
  const nb::object dtype = info == declared.end() ? nb::none() : to_numpy_dtype(info->type.dtype);
  const nb::object conversion =
      nb::module_::import_("intarsia._arrays").attr("convert_to_array")(to_python(name), value, dtype);
  nb::object array = conversion[0];
  const nb::object reason = conversion[1];
  if (!reason.is_none()) {
    const std::string copy_reason(to_string_view(reason, "reason"));
    if (options_.zero_copy == ZeroCopy::require)
      fail_binding("input", name, "cannot be used without a copy: " + copy_reason);
    conversions_.push_back({std::string(name), nb::cast<size_t>(array.attr("nbytes")), copy_reason});
  }
  return array;
}

void* RunCall::allocate(size_t index, const TensorType& type) {
  AllocatedOutput& result = allocated_outputs_[index];
  result.block = model_.output_pool->acquire_block(type.byte_size());
  if (!result.block) throw Error(ErrorCode::resource_exhausted, "out of memory for an output of " + to_string(type));

  result.dtype = type.dtype;
  result.shape = copy_dims(storage_, type.shape.data(), type.shape.size());
  return OutputPool::get_block_data(result.block);
}

nb::dict RunCall::collect_outputs() {
  if (report_target_) {
    report_.copies.insert(report_.copies.begin(), conversions_.begin(), conversions_.end());
    fill_report(report_target_, report_);
  }
  nb::dict outputs;
  for (size_t i = 0; i < allocated_outputs_.size(); ++i) {
    const nb::object& name = model_.output_names[i];
    AllocatedOutput& result = allocated_outputs_[i];
    if (result.block) {
      void* data = OutputPool::get_block_data(result.block);
      nb::capsule owner(result.block.release(), [](void* block) noexcept { OutputPool::BlockDeleter()(block); });
      outputs[name] = make_array(result.dtype, result.shape, data, std::move(owner));
    } else {
      outputs[name] = nb::object(bound_outputs_[name]);
    }
  }
  return outputs;
}

}  // namespace intarsia::python
