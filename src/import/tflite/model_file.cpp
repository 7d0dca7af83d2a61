#include "import/tflite/model_file.h"

#include <algorithm>

#include "base/aligned_buffer.h"

namespace intarsia::tflite {
namespace {

/// Older files store only the one-byte code.
schema::Builtin get_builtin_code(const schema::OperatorCode& code) {
  return std::max(code.builtin(), static_cast<schema::Builtin>(code.short_builtin()));
}

}  // namespace

ModelFile::ModelFile(std::span<const std::byte> bytes, std::shared_ptr<const MappedFile> mapping)
    : bytes_(bytes), mapping_(std::move(mapping)) {
  if (reinterpret_cast<uintptr_t>(bytes.data()) % alignof(uint64_t) != 0) {
    const auto copy = std::make_shared<AlignedBuffer>(bytes.size());
    std::copy(bytes.begin(), bytes.end(), copy->data());
    bytes_ = {copy->data(), bytes.size()};
    aligned_copy_ = copy;
  }
  // In a larger file, the flatbuffer is at the start and the weights follow.
  const size_t flatbuffer_size = std::min<size_t>(bytes.size(), FLATBUFFERS_MAX_BUFFER_SIZE - 1);
  flatbuffers::Verifier verifier(reinterpret_cast<const uint8_t*>(bytes_.data()), flatbuffer_size);
  if (!schema::VerifyModelBuffer(verifier)) {
    fail(ErrorCode::invalid_model, "the TFLite model of {} bytes is truncated or corrupt; download it again",
         bytes.size());
  }
  if (model().version() != 3) {
    fail(ErrorCode::unsupported, "TFLite schema version {} is not supported; expected version 3", model().version());
  }
}

std::string ModelFile::get_op_name(const schema::Operator& op) const {
  const schema::OperatorCode& code = get_entry(model().codes(), op.code(), "operator code");
  if (is_custom(op)) return to_std_string(code.custom_name());
  const std::string name = schema::EnumNameBuiltin(get_builtin_code(code));
  return name.empty() ? std::format("builtin {}", static_cast<int>(get_builtin_code(code))) : name;
}

bool ModelFile::is_custom(const schema::Operator& op) const {
  return get_builtin_code(get_entry(model().codes(), op.code(), "operator code")) == schema::Builtin::CUSTOM;
}

std::span<const std::byte> ModelFile::get_custom_options(const schema::Operator& op) const {
  return get_bytes(op.custom_options(), op.custom_options_offset(), op.custom_options_size());
}

std::span<const std::byte> ModelFile::get_buffer(const schema::Tensor& tensor) const {
  if (tensor.external_buffer() != 0) fail(ErrorCode::unsupported, "weights in external buffers are not supported");
  if (tensor.buffer() == 0) return {};
  const schema::Buffer& buffer = get_entry(model().buffers(), tensor.buffer(), "buffer");
  return get_bytes(buffer.data(), buffer.offset(), buffer.size());
}

TensorPtr ModelFile::borrow(TensorType type, std::span<const std::byte> range) const {
  return Tensor::borrow(std::move(type), range, mapping_ ? mapping_->retain_range(range) : aligned_copy_);
}

std::span<const std::byte> ModelFile::get_bytes(const flatbuffers::Vector<uint8_t>* inline_data, uint64_t offset,
                                                uint64_t size) const {
  if (get_size(inline_data) > 0) return std::as_bytes(std::span(inline_data->data(), inline_data->size()));
  if (offset <= 1) return {};
  INTARSIA_REQUIRE(offset <= bytes_.size() && size <= bytes_.size() - offset,
                   "{} bytes at offset {} extend past the end of the file, which may be truncated", size, offset);
  return bytes_.subspan(offset, size);
}

}  // namespace intarsia::tflite
