#pragma once

#include <cstring>

#include "base/error.h"
#include "base/mapped_file.h"
#include "ir/tensor.h"
#include "schema_generated.h"

namespace intarsia::tflite {

/// A verified flatbuffer and its weight bytes. Verification covers the structure but not the indices stored in it.
class ModelFile {
 public:
  /// `mapping` is null for bytes in the caller's memory.
  ModelFile(std::span<const std::byte> bytes, std::shared_ptr<const MappedFile> mapping);

  const schema::Model& model() const { return *schema::GetModel(bytes_.data()); }

  /// Returns a builtin name, such as "CONV_2D", or a custom operator name.
  std::string get_op_name(const schema::Operator& op) const;
  bool is_custom(const schema::Operator& op) const;
  std::span<const std::byte> get_custom_options(const schema::Operator& op) const;

  /// Returns an empty span if `tensor` has no data in the file.
  std::span<const std::byte> get_buffer(const schema::Tensor& tensor) const;
  /// Returns a zero-copy tensor over `range`, which is inside the file.
  TensorPtr borrow(TensorType type, std::span<const std::byte> range) const;

 private:
  std::span<const std::byte> get_bytes(const flatbuffers::Vector<uint8_t>* inline_data, uint64_t offset,
                                       uint64_t size) const;

  std::span<const std::byte> bytes_;
  std::shared_ptr<const MappedFile> mapping_;
  std::shared_ptr<const void> aligned_copy_;
};

/// FlatBuffers omits empty vectors and strings. These helpers treat null as empty.
template <typename T>
size_t get_size(const flatbuffers::Vector<T>* list) {
  return list ? list->size() : 0;
}

inline std::string to_std_string(const flatbuffers::String* string) { return string ? string->str() : std::string(); }

/// Copies with memcpy, because serializers do not always align vectors of 64-bit values.
template <typename Result = int64_t, typename T>
std::vector<Result> to_vector(const flatbuffers::Vector<T>* list) {
  std::vector<T> values(get_size(list));
  if (!values.empty()) std::memcpy(values.data(), list->Data(), values.size() * sizeof(T));
  return {values.begin(), values.end()};
}

/// Returns `list[index]`, with a bounds check. `entry_kind` names the element in the error message.
template <typename T>
const T& get_entry(const flatbuffers::Vector<flatbuffers::Offset<T>>* list, int64_t index,
                   std::string_view entry_kind) {
  INTARSIA_REQUIRE(index >= 0 && index < static_cast<int64_t>(get_size(list)), "{} index {} is out of range [0, {})",
                   entry_kind, index, get_size(list));
  return *list->Get(index);
}

}  // namespace intarsia::tflite
