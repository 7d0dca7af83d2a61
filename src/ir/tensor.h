#pragma once

#include <cstring>

#include "intarsia/types.h"

namespace intarsia {

/// A non-owning view of a dense, row-major host tensor.
///
/// Elements are accessed as `double` or `int64_t` regardless of dtype, so one reference kernel covers every type.
/// Quantization is ignored: these are the raw values. The data may be unaligned, as weights in a mapped file are, so
/// never cast it to a wider pointer type.
class ConstTensorRef {
 public:
  ConstTensorRef(const TensorType& type, const std::byte* data) : type_(&type), data_(data) {}

  const TensorType& type() const { return *type_; }
  DataType dtype() const { return type_->dtype; }
  const Shape& shape() const { return type_->shape; }
  int64_t rank() const { return type_->rank(); }
  int64_t size() const { return type_->element_count(); }
  const std::byte* data() const { return data_; }

  double get_double(int64_t index) const;
  /// Truncates and saturates a floating-point element, and maps NaN to 0. A uint64 keeps its bit pattern.
  int64_t get_int64(int64_t index) const;
  std::vector<double> to_doubles() const;
  std::vector<int64_t> to_int64s() const;

  /// The raw element. T must match the tensor's dtype.
  template <typename T>
  T load(int64_t index) const {
    T value;
    std::memcpy(&value, data_ + index * sizeof(T), sizeof(T));
    return value;
  }

 private:
  const TensorType* type_;
  const std::byte* data_;
};

/// A mutable ConstTensorRef.
class TensorRef : public ConstTensorRef {
 public:
  TensorRef(const TensorType& type, std::byte* data) : ConstTensorRef(type, data) {}

  // NOLINTNEXTLINE(bugprone-derived-method-shadowing-base-method): the writable counterpart of the base's accessor.
  std::byte* data() const { return const_cast<std::byte*>(ConstTensorRef::data()); }

  /// Rounds for a floating-point dtype; truncates, then wraps, for an integer dtype; for bool, non-zero is true.
  void set_double(int64_t index, double value) const;
  /// Wraps to a narrower integer type.
  void set_int64(int64_t index, int64_t value) const;
  void set_doubles(std::span<const double> values) const;
  void set_int64s(std::span<const int64_t> values) const;

  template <typename T>
  void store(int64_t index, T value) const {
    std::memcpy(data() + index * sizeof(T), &value, sizeof(T));
  }
};

class Tensor;
using TensorPtr = std::shared_ptr<const Tensor>;

/// A host tensor with shared ownership of its data: a weight, or a constant-folded result. Immutable once shared.
class Tensor {
 public:
  /// Aligned and uninitialized. Fill it through `mutable_ref` before sharing it.
  static std::shared_ptr<Tensor> allocate(TensorType type);
  /// Refers to `bytes` in a model file, which `owner` (if any) keeps alive. Throws unless the size matches `type`.
  static TensorPtr borrow(TensorType type, std::span<const std::byte> bytes, std::shared_ptr<const void> owner);
  static TensorPtr from_doubles(TensorType type, std::span<const double> values);
  static TensorPtr from_int64s(TensorType type, std::span<const int64_t> values);
  static TensorPtr make_scalar(DataType dtype, double value);
  /// A 1-D int64 tensor, the form in which operators accept shapes and axes.
  static TensorPtr make_index_vector(const std::vector<int64_t>& values);

  const TensorType& type() const { return type_; }
  ConstTensorRef ref() const { return {type_, data_}; }
  TensorRef mutable_ref() { return {type_, const_cast<std::byte*>(data_)}; }

  /// A tensor that borrows from a model file may be misaligned, and must not outlive loading.
  bool is_borrowed() const { return borrowed_; }
  /// Copies the data to `target`. Mapped pages are evicted as they are copied, so a large weight is never resident
  /// twice.
  void copy_to(std::byte* target) const;
  /// Evicts a large tensor's file-mapped pages, which are reloaded on the next access.
  void release_pages() const;
  /// An equal tensor that owns aligned memory. Copies the data only if this tensor is borrowed.
  TensorPtr to_owned() const;
  /// The same data with another `type` of equal byte size.
  TensorPtr reinterpret_as(TensorType type) const;

 private:
  TensorType type_;
  const std::byte* data_ = nullptr;
  std::shared_ptr<const void> owner_;
  bool borrowed_ = false;
};

}  // namespace intarsia
