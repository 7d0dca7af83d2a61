#include "ir/tensor.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "base/error.h"
#include "base/float16.h"
#include "base/mapped_file.h"
#include "base/temporary_buffer.h"

namespace intarsia {
namespace {

int64_t truncate_saturating(double value) {
  if (std::isnan(value)) return 0;
  if (value >= 0x1p63) return std::numeric_limits<int64_t>::max();
  return static_cast<int64_t>(std::max(value, -0x1p63));
}

void require_element_count(const TensorType& type, size_t count) {
  INTARSIA_REQUIRE(type.element_count() == static_cast<int64_t>(count), "{} needs {} values, got {}", to_string(type),
                   type.element_count(), count);
}

}  // namespace

double ConstTensorRef::get_double(int64_t index) const {
  switch (dtype()) {
    case DataType::float32: return load<float>(index);
    case DataType::float64: return load<double>(index);
    case DataType::float16: return from_float16(load<uint16_t>(index));
    case DataType::bfloat16: return from_bfloat16(load<uint16_t>(index));
    case DataType::uint64: return static_cast<double>(load<uint64_t>(index));
    default: return static_cast<double>(get_int64(index));
  }
}

int64_t ConstTensorRef::get_int64(int64_t index) const {
  switch (dtype()) {
    case DataType::int8: return load<int8_t>(index);
    case DataType::int16: return load<int16_t>(index);
    case DataType::int32: return load<int32_t>(index);
    case DataType::int64:
    case DataType::uint64: return load<int64_t>(index);
    case DataType::uint8: return load<uint8_t>(index);
    case DataType::uint16: return load<uint16_t>(index);
    case DataType::uint32: return load<uint32_t>(index);
    case DataType::boolean: return load<uint8_t>(index) != 0;
    default: return truncate_saturating(get_double(index));
  }
}

std::vector<double> ConstTensorRef::to_doubles() const {
  std::vector<double> values(size());
  for (size_t i = 0; i < values.size(); ++i) values[i] = get_double(i);
  return values;
}

std::vector<int64_t> ConstTensorRef::to_int64s() const {
  std::vector<int64_t> values(size());
  for (size_t i = 0; i < values.size(); ++i) values[i] = get_int64(i);
  return values;
}

void TensorRef::set_double(int64_t index, double value) const {
  switch (dtype()) {
    case DataType::float32: return store(index, static_cast<float>(value));
    case DataType::float64: return store(index, value);
    case DataType::float16: return store(index, to_float16(value));
    case DataType::bfloat16: return store(index, to_bfloat16(value));
    case DataType::boolean: return store<uint8_t>(index, value != 0);
    case DataType::uint64:
      if (value >= 0x1p63) return store(index, (uint64_t{1} << 63) + truncate_saturating(value - 0x1p63));
      [[fallthrough]];
    default: return set_int64(index, truncate_saturating(value));
  }
}

void TensorRef::set_int64(int64_t index, int64_t value) const {
  if (is_floating(dtype())) return set_double(index, static_cast<double>(value));
  if (dtype() == DataType::boolean) value = value != 0;
  switch (size_of(dtype())) {
    case 1: return store(index, static_cast<uint8_t>(value));
    case 2: return store(index, static_cast<uint16_t>(value));
    case 4: return store(index, static_cast<uint32_t>(value));
    default: return store(index, value);
  }
}

void TensorRef::set_doubles(std::span<const double> values) const {
  require_element_count(type(), values.size());
  for (size_t i = 0; i < values.size(); ++i) set_double(i, values[i]);
}

void TensorRef::set_int64s(std::span<const int64_t> values) const {
  require_element_count(type(), values.size());
  for (size_t i = 0; i < values.size(); ++i) set_int64(i, values[i]);
}

std::shared_ptr<Tensor> Tensor::allocate(TensorType type) {
  std::shared_ptr<std::byte> buffer = allocate_temporary_buffer(type.byte_size());
  auto tensor = std::make_shared<Tensor>();
  tensor->type_ = std::move(type);
  tensor->data_ = buffer.get();
  tensor->owner_ = std::move(buffer);
  return tensor;
}

TensorPtr Tensor::borrow(TensorType type, std::span<const std::byte> bytes, std::shared_ptr<const void> owner) {
  INTARSIA_REQUIRE(type.byte_size() == bytes.size(), "{} needs {} bytes, got {}", to_string(type), type.byte_size(),
                   bytes.size());
  if (bytes.empty()) return allocate(std::move(type));
  auto tensor = std::make_shared<Tensor>();
  tensor->type_ = std::move(type);
  tensor->data_ = bytes.data();
  tensor->owner_ = std::move(owner);
  tensor->borrowed_ = true;
  return tensor;
}

TensorPtr Tensor::from_doubles(TensorType type, std::span<const double> values) {
  require_element_count(type, values.size());
  auto tensor = allocate(std::move(type));
  tensor->mutable_ref().set_doubles(values);
  return tensor;
}

TensorPtr Tensor::from_int64s(TensorType type, std::span<const int64_t> values) {
  require_element_count(type, values.size());
  auto tensor = allocate(std::move(type));
  tensor->mutable_ref().set_int64s(values);
  return tensor;
}

TensorPtr Tensor::make_scalar(DataType dtype, double value) { return from_doubles({dtype}, {&value, 1}); }

TensorPtr Tensor::make_index_vector(const std::vector<int64_t>& values) {
  return from_int64s({DataType::int64, {std::ssize(values)}}, values);
}

void Tensor::copy_to(std::byte* target) const {
  constexpr size_t chunk_bytes = 8 << 20;
  const MappedFile* file = MappedFile::find_retained_file(owner_);
  for (std::span remaining(data_, type_.byte_size()); !remaining.empty();) {
    const std::span chunk = remaining.first(std::min(remaining.size(), chunk_bytes));
    std::memcpy(target, chunk.data(), chunk.size());
    target += chunk.size();
    remaining = remaining.subspan(chunk.size());
    if (file && !remaining.empty()) file->release(chunk);  // The owner's deleter releases the last chunk.
  }
}

void Tensor::release_pages() const {
  constexpr size_t min_release_bytes = 256 << 10;
  const MappedFile* file = type_.byte_size() >= min_release_bytes ? MappedFile::find_retained_file(owner_) : nullptr;
  if (file) file->release({data_, type_.byte_size()});
}

TensorPtr Tensor::to_owned() const {
  if (!borrowed_) return std::make_shared<Tensor>(*this);
  auto copy = allocate(type_);
  copy_to(copy->mutable_ref().data());
  return copy;
}

TensorPtr Tensor::reinterpret_as(TensorType type) const {
  INTARSIA_REQUIRE(type.byte_size() == type_.byte_size(), "cannot reinterpret {} as {}: the byte sizes differ",
                   to_string(type_), to_string(type));
  auto tensor = std::make_shared<Tensor>(*this);
  tensor->type_ = std::move(type);
  return tensor;
}

}  // namespace intarsia
