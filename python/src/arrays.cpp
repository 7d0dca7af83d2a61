#include "arrays.h"

#include <nanobind/ndarray.h>

// NumPy's C API reads and creates arrays several times faster than the buffer protocol or DLPack.
#define NPY_NO_DEPRECATED_API NPY_1_23_API_VERSION
#include <numpy/arrayobject.h>

#include <algorithm>
#include <array>
#include <format>

#include "intarsia/error.h"

namespace intarsia::python {
namespace {

struct ElementType {
  DataType dtype;
  int numpy_type_number;
  char numpy_kind;
  nb::dlpack::dtype_code dlpack_code;
};

using Code = nb::dlpack::dtype_code;
constexpr std::array<ElementType, 13> element_types{{
    {DataType::float32, NPY_FLOAT32, 'f', Code::Float},
    {DataType::int64, NPY_INT64, 'i', Code::Int},
    {DataType::int8, NPY_INT8, 'i', Code::Int},
    {DataType::uint8, NPY_UINT8, 'u', Code::UInt},
    {DataType::int32, NPY_INT32, 'i', Code::Int},
    {DataType::int16, NPY_INT16, 'i', Code::Int},
    {DataType::float16, NPY_FLOAT16, 'f', Code::Float},
    {DataType::float64, NPY_FLOAT64, 'f', Code::Float},
    {DataType::uint16, NPY_UINT16, 'u', Code::UInt},
    {DataType::uint32, NPY_UINT32, 'u', Code::UInt},
    {DataType::uint64, NPY_UINT64, 'u', Code::UInt},
    {DataType::boolean, NPY_BOOL, 'b', Code::Bool},
    {DataType::bfloat16, NPY_NOTYPE, '\0', Code::Bfloat},
}};

std::optional<DataType> get_array_dtype(PyArrayObject* array) {
  PyArray_Descr* descriptor = PyArray_DESCR(array);
  if (PyTypeNum_ISUSERDEF(descriptor->type_num)) {
    const nb::handle dtype(reinterpret_cast<PyObject*>(descriptor));
    return dtype.equal(to_numpy_dtype(DataType::bfloat16)) ? std::optional(DataType::bfloat16) : std::nullopt;
  }
  for (const ElementType& type : element_types) {
    if (type.numpy_kind == descriptor->kind && size_of(type.dtype) == PyArray_ITEMSIZE(array)) return type.dtype;
  }
  return std::nullopt;
}

std::optional<BorrowedArray> borrow_numpy(nb::handle object, std::pmr::memory_resource& storage) {
  auto* array = reinterpret_cast<PyArrayObject*>(object.ptr());
  const std::optional<DataType> dtype = get_array_dtype(array);
  if (!dtype || PyArray_ISBYTESWAPPED(array)) return std::nullopt;
  HostView<void> view{*dtype, copy_dims(storage, PyArray_DIMS(array), PyArray_NDIM(array)), PyArray_DATA(array)};
  if (!PyArray_IS_C_CONTIGUOUS(array))
    view.byte_strides = copy_dims(storage, PyArray_STRIDES(array), view.shape.size());
  return BorrowedArray{nb::borrow(object), view, PyArray_ISWRITEABLE(array) != 0};
}

template <typename Tensor>
std::optional<BorrowedArray> borrow_dlpack(nb::handle object, std::pmr::memory_resource& storage) {
  Tensor tensor;
  if (!nb::try_cast(object, tensor, false)) return std::nullopt;
  const auto type = std::find_if(element_types.begin(), element_types.end(), [&](const ElementType& candidate) {
    const auto bits = static_cast<uint8_t>(8 * size_of(candidate.dtype));
    return tensor.dtype() == nb::dlpack::dtype{static_cast<uint8_t>(candidate.dlpack_code), bits, 1};
  });
  if (type == element_types.end()) return std::nullopt;
  const HostView<void> view{type->dtype, copy_dims(storage, tensor.shape_ptr(), tensor.ndim()),
                            const_cast<void*>(static_cast<const void*>(tensor.data())),
                            copy_dims(storage, tensor.stride_ptr(), tensor.ndim(), tensor.itemsize())};
  nb::capsule owner(new Tensor(std::move(tensor)),
                    [](void* pointer) noexcept { delete static_cast<Tensor*>(pointer); });
  return BorrowedArray{std::move(owner), view, !Tensor::ReadOnly};
}

}  // namespace

void import_numpy() {
  if (_import_array() < 0) throw nb::python_error();
}

nb::object to_numpy_dtype(DataType dtype) {
  for (const ElementType& type : element_types) {
    if (type.dtype == dtype && type.numpy_type_number != NPY_NOTYPE) {
      return nb::steal(reinterpret_cast<PyObject*>(PyArray_DescrFromType(type.numpy_type_number)));
    }
  }
  return nb::module_::import_("numpy").attr("dtype")(nb::module_::import_("ml_dtypes").attr("bfloat16"));
}

std::optional<BorrowedArray> borrow_array(nb::handle object, std::pmr::memory_resource& storage) {
  if (PyArray_Check(object.ptr())) return borrow_numpy(object, storage);
  if (!nb::hasattr(object, "__dlpack__")) return std::nullopt;
  if (auto writable = borrow_dlpack<nb::ndarray<nb::device::cpu>>(object, storage)) return writable;
  return borrow_dlpack<nb::ndarray<nb::device::cpu, nb::ro>>(object, storage);
}

nb::object make_array(DataType dtype, std::span<const int64_t> shape, void* data, nb::object owner) {
  std::array<npy_intp, NPY_MAXDIMS> dims;
  const size_t max_rank = PyArray_RUNTIME_VERSION < NPY_2_0_API_VERSION ? 32 : dims.size();
  if (shape.size() > max_rank)
    throw Error(ErrorCode::unsupported,
                std::format("output rank {} exceeds NumPy's maximum of {}", shape.size(), max_rank));
  std::copy(shape.begin(), shape.end(), dims.begin());
  auto* descriptor = reinterpret_cast<PyArray_Descr*>(to_numpy_dtype(dtype).release().ptr());
  nb::object array = nb::steal(PyArray_NewFromDescr(&PyArray_Type, descriptor, static_cast<int>(shape.size()),
                                                    dims.data(), nullptr, data, NPY_ARRAY_CARRAY, nullptr));
  if (!array || PyArray_SetBaseObject(reinterpret_cast<PyArrayObject*>(array.ptr()), owner.release().ptr()) < 0) {
    throw nb::python_error();
  }
  return array;
}

}  // namespace intarsia::python
