#include "runtime/execute/io_validation.h"

#include <algorithm>
#include <ranges>

#include "base/error.h"
#include "base/string_join.h"
#include "runtime/compile/stage.h"
#include "runtime/quoted_list.h"

namespace intarsia::runtime {
namespace {

std::string get_mismatch_hint(const TensorType& declared, DataType dtype, std::span<const int64_t> actual_shape) {
  if (is_shape_compatible(declared, actual_shape)) {
    return std::format("; convert it from {} to {}", name_of(dtype), name_of(declared.dtype));
  }
  Shape shape(actual_shape.begin(), actual_shape.end());
  if (shape.size() >= 3) {
    std::rotate(shape.begin() + 1, shape.end() - 1, shape.end());
    if (is_shape_compatible(declared, shape) && actual_shape.back() <= shape.back()) {
      return "; it looks channels-last, so transpose it";
    }
    shape.assign(actual_shape.begin(), actual_shape.end());
    std::rotate(shape.begin() + 1, shape.begin() + 2, shape.end());
    if (is_shape_compatible(declared, shape)) return "; it looks channels-first, so transpose it";
  }
  shape.assign(actual_shape.begin(), actual_shape.end());
  shape.insert(shape.begin(), 1);
  return is_shape_compatible(declared, shape) ? "; add a leading batch axis of size 1" : "";
}

}  // namespace

size_t find_io_index(std::span<const TensorInfo> io_infos, const PortKey& key, std::string_view role,
                     size_t hint_index) {
  if (!key.by_name()) {
    INTARSIA_REQUIRE(key.position() < io_infos.size(), "there is no {0} at position {1}: the model has {2} {0}s", role,
                     static_cast<int64_t>(key.position()), io_infos.size());
    return key.position();
  }
  if (hint_index < io_infos.size() && io_infos[hint_index].name == key.name()) return hint_index;
  const auto found = std::ranges::find(io_infos, key.name(), &TensorInfo::name);
  if (found != io_infos.end()) return found - io_infos.begin();
  std::vector<std::string> names(io_infos.size());
  std::ranges::transform(io_infos, names.begin(), &TensorInfo::name);
  fail(ErrorCode::invalid_argument, "the model has no {} \"{}\"; its {}s are {}", role, key.name(), role,
       format_quoted_list(names));
}

std::string format_declared_type(const TensorInfo& io_info) {
  if (io_info.dim_names.empty()) return to_string(io_info.type);
  const auto format_dim = [](int64_t dim, const std::string& name) {
    if (dim != free_dim) return std::to_string(dim);
    return name.empty() ? "?" : name;
  };
  const std::string dims =
      join_strings(std::views::zip_transform(format_dim, io_info.type.shape, io_info.dim_names), ",");
  return std::format("{}[{}]", name_of(io_info.type.dtype), dims);
}

size_t validate_size(const TensorInfo& io_info, DataType dtype, std::span<const int64_t> shape, std::string_view role) {
  INTARSIA_REQUIRE(dtype <= DataType::boolean, "{} \"{}\": {} is not a data type", role, io_info.name,
                   static_cast<int>(dtype));
  auto bytes = static_cast<int64_t>(size_of(dtype));
  for (const int64_t dim : shape) {
    INTARSIA_REQUIRE(dim >= 0, "{} \"{}\": dimension {} is negative", role, io_info.name, dim);
    if (__builtin_mul_overflow(bytes, dim, &bytes)) {
      fail(ErrorCode::resource_exhausted, "{} \"{}\": the shape {} is too large", role, io_info.name, to_string(shape));
    }
  }
  return bytes;
}

size_t validate_type(const TensorInfo& io_info, DataType dtype, std::span<const int64_t> shape, std::string_view role) {
  const size_t bytes = validate_size(io_info, dtype, shape, role);
  INTARSIA_REQUIRE(dtype == io_info.type.dtype && is_shape_compatible(io_info.type, shape),
                   "{} \"{}\": expected {}, got {}{}{}", role, io_info.name, format_declared_type(io_info),
                   name_of(dtype), to_string(shape), get_mismatch_hint(io_info.type, dtype, shape));
  return bytes;
}

}  // namespace intarsia::runtime
