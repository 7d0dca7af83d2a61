#pragma once

#include <nanobind/nanobind.h>

#include <memory_resource>
#include <optional>

#include "intarsia/binding.h"

/// Conversions between NumPy arrays or DLPack tensors and views. All functions require the GIL.
namespace intarsia::python {

namespace nb = nanobind;

/// A zero-copy view of a caller's tensor.
struct BorrowedArray {
  nb::object owner;  ///< Keeps the elements alive.
  HostView<void> view;
  bool is_writable = false;
};

/// Copies dimensions or strides into `storage`, multiplying each by `factor`.
template <typename T>
std::span<const int64_t> copy_dims(std::pmr::memory_resource& storage, const T* values, size_t count,
                                   int64_t factor = 1) {
  auto* copy = static_cast<int64_t*>(storage.allocate(count * sizeof(int64_t), alignof(int64_t)));
  for (size_t i = 0; i < count; ++i) copy[i] = values[i] * factor;
  return {copy, count};
}

void import_numpy();

nb::object to_numpy_dtype(DataType dtype);

/// Returns a view of a NumPy array or DLPack tensor. Its shape and strides are copied into `storage`, where no other
/// thread can modify them. Returns nullopt for any other object, an unsupported dtype, or non-native byte order.
std::optional<BorrowedArray> borrow_array(nb::handle object, std::pmr::memory_resource& storage);

/// Returns a NumPy array that views `data`, which `owner` keeps alive.
nb::object make_array(DataType dtype, std::span<const int64_t> shape, void* data, nb::object owner);

}  // namespace intarsia::python
