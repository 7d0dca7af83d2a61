#include "c_api/arguments.h"

#include "intarsia/limits.h"

namespace intarsia::c_api {
namespace {

static_assert(static_cast<int>(DataType::boolean) == INTARSIA_BOOL);

std::string format_port_label(const char* role, const PortKey& port) {
  return port.by_name() ? std::format("{} \"{}\"", role, port.name()) : std::format("{} {}", role, port.position());
}

}  // namespace

std::vector<std::string> copy_strings(const char* const* items, size_t count, const char* name) {
  std::vector<std::string> strings;
  for (const char* item : to_span(items, count, name)) {
    if (!item) fail_invalid_argument("`{}[{}]` is null", name, strings.size());
    strings.emplace_back(item);
  }
  return strings;
}

std::span<const int64_t> get_checked_shape(const IntarsiaTensor& tensor, const char* role, const PortKey& port) {
  if (tensor.rank > Limits().rank) {
    fail_invalid_argument("{}: `rank` is {}, but the maximum is {}", format_port_label(role, port),
                          static_cast<int64_t>(tensor.rank), Limits().rank);
  }
  if (!tensor.shape && tensor.rank > 0) fail_invalid_argument("{}: `shape` is null", format_port_label(role, port));
  const std::span shape(tensor.shape, tensor.rank);
  if (std::any_of(shape.begin(), shape.end(), [](int64_t dim) { return dim < 0; })) {
    fail_invalid_argument("{}: shape {} has a free or negative dimension; pass the actual shape",
                          format_port_label(role, port), to_string(shape));
  }
  return shape;
}

HostView<void> make_checked_view(const IntarsiaTensor& tensor, const char* role, const PortKey& port) {
  if (!is_dtype(tensor.dtype))
    fail_invalid_argument("{}: `dtype` {} is not a data type", format_port_label(role, port), tensor.dtype);
  const HostView<void> view{static_cast<DataType>(tensor.dtype), get_checked_shape(tensor, role, port), tensor.data};
  size_t required_bytes = size_of(view.dtype);
  for (const int64_t dim : view.shape) {
    if (__builtin_mul_overflow(required_bytes, dim, &required_bytes)) {
      fail_invalid_argument("{}: the shape {} is too large", format_port_label(role, port), to_string(view.shape));
    }
  }
  if (required_bytes > tensor.size) {
    fail_invalid_argument("{}: {}{} needs {} bytes, but `size` is {}", format_port_label(role, port),
                          name_of(view.dtype), to_string(view.shape), required_bytes, tensor.size);
  }
  return view;
}

}  // namespace intarsia::c_api
