#pragma once

#include <map>
#include <optional>

#include "base/mapped_file.h"
#include "base/model_sources.h"
#include "ir/tensor.h"

namespace intarsia::onnx {

/// Bytes that a tensor may borrow, and the owner that keeps them alive.
struct WeightBytes {
  std::span<const std::byte> bytes;
  std::shared_ptr<const void> owner;
};

/// Provides a model's weight bytes, from the model itself or from external data files.
class WeightSource {
 public:
  /// For a model in caller-owned memory.
  WeightSource() = default;
  /// `model_sources` records each external data file and byte range that is read.
  WeightSource(std::shared_ptr<const MappedFile> file, ModelSources& model_sources)
      : file_(std::move(file)), model_sources_(&model_sources) {}

  /// Borrows `range`, which is inside the model's own bytes.
  WeightBytes borrow_embedded(std::string_view range) const;

  /// Borrows `size` bytes at `offset` of an external data file. To prevent path traversal, `location` must resolve into
  /// the model directory or, if the model is a symlink, into the directory of its target.
  WeightBytes borrow_external(std::string_view location, uint64_t offset, uint64_t size);

 private:
  std::shared_ptr<const MappedFile> file_;
  ModelSources* model_sources_ = nullptr;
  std::map<std::string_view, std::shared_ptr<const MappedFile>> external_files_;
};

/// Views `bytes` as the string_view that the protobuf decoder accepts.
inline std::string_view as_string_view(std::span<const std::byte> bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

}  // namespace intarsia::onnx
