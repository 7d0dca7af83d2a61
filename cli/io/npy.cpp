#include "io/npy.h"

#include <algorithm>
#include <charconv>

#include "io/tensor_convert.h"
#include "support/error.h"
#include "support/string_utils.h"

namespace intarsia::cli {
namespace {

/// Returns NumPy's type code, such as "f4".
std::string get_npy_type_code(DataType dtype) {
  const char kind = is_floating(dtype) ? 'f' : is_signed_integer(dtype) ? 'i' : is_integer(dtype) ? 'u' : 'b';
  return std::format("{}{}", kind, size_of(dtype));
}

[[noreturn]] void fail_corrupt_header() { fail("the .npy header is truncated or corrupt"); }

/// Returns the suffix of `header` that starts at the value of `key`.
std::string_view find_header_value(std::string_view header, std::string_view key) {
  const size_t start = header.find_first_not_of(": ", header.find(':', header.find(key)));
  if (start == std::string_view::npos) fail_corrupt_header();
  return header.substr(start);
}

DataType parse_element_type(std::string_view descr) {
  for (auto i = uint8_t{0}; i <= static_cast<uint8_t>(DataType::boolean); ++i) {
    const auto dtype = static_cast<DataType>(i);
    if (dtype != DataType::bfloat16 && descr.size() > 1 && descr.substr(1) == get_npy_type_code(dtype)) return dtype;
  }
  fail("unsupported dtype \"{}\"; expected a floating-point, integer or bool type", descr);
}

Shape parse_shape(std::string_view text) {
  Shape shape;
  const size_t end = text.find(')');
  if (!text.starts_with('(') || end == std::string_view::npos) fail_corrupt_header();
  // Python 2 wrote an L suffix after each dimension.
  for (size_t offset = 1; (offset = text.find_first_not_of(" ,L", offset)) < end;) {
    const auto [next, error] = std::from_chars(&text[offset], &text[end], shape.emplace_back());
    if (error != std::errc() || shape.back() < 0) fail_corrupt_header();
    offset = next - text.data();
  }
  return shape;
}

std::vector<int64_t> compute_column_major_strides(const TensorType& type) {
  std::vector<int64_t> strides;
  auto stride = static_cast<int64_t>(size_of(type.dtype));
  for (const int64_t dim : type.shape) {
    strides.push_back(stride);
    stride *= dim;
  }
  return strides;
}

}  // namespace

TensorHandle parse_npy(std::string_view file) {
  if (!file.starts_with(npy_magic) || file.size() < 12) fail_corrupt_header();
  const size_t header_start = file[6] == 1 ? 10 : 12;
  size_t header_size = 0;
  for (size_t i = header_start; i-- > 8;) header_size = header_size << 8 | static_cast<unsigned char>(file[i]);
  if (header_size > file.size() - header_start) fail_corrupt_header();
  const std::string_view header = file.substr(header_start, header_size);
  const std::string_view data = file.substr(header_start + header_size);

  std::string_view descr = find_header_value(header, "descr").substr(1);
  descr = descr.substr(0, descr.find_first_of("'\"", 1));
  const TensorType type{parse_element_type(descr), parse_shape(find_header_value(header, "shape"))};
  if (data.size() < type.byte_size()) {
    fail("the .npy data is truncated: {} needs {} bytes, got {}", to_string(type), type.byte_size(), data.size());
  }
  const bool is_column_major = find_header_value(header, "fortran_order").starts_with("True") && type.byte_size() > 0;
  const std::vector<int64_t> strides = is_column_major ? compute_column_major_strides(type) : std::vector<int64_t>();
  TensorHandle tensor = ConstTensorHandle::borrow(type, data.data(), data.size(), strides).clone();
  if (descr.starts_with('>')) {
    const std::span<std::byte> bytes = tensor.bytes();
    const auto size = static_cast<ptrdiff_t>(size_of(type.dtype));
    for (auto element = bytes.begin(); element != bytes.end(); element += size) std::reverse(element, element + size);
  }
  return tensor;
}

std::string format_npy(const ConstTensorHandle& tensor) {
  if (tensor.dtype() == DataType::bfloat16) return format_npy(to_float32(tensor));
  const std::string dims = join(tensor.shape(), [](int64_t dim) { return std::format("{},", dim); }, " ");
  std::string header = std::format("{{'descr': '<{}', 'fortran_order': False, 'shape': ({}), }}",
                                   get_npy_type_code(tensor.dtype()), dims);
  // Padded so that the data starts at a multiple of 64.
  header.append(63 - (header.size() + 10) % 64, ' ').push_back('\n');
  std::string file(npy_magic);
  file += {1, 0, static_cast<char>(header.size()), static_cast<char>(header.size() >> 8)};
  const std::span<const std::byte> data = tensor.bytes();
  return file.append(header).append(reinterpret_cast<const char*>(data.data()), data.size());
}

}  // namespace intarsia::cli
