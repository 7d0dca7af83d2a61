#include "import/onnx/external_data.h"

#include <filesystem>

#include "base/error.h"
#include "import/onnx/file_type_detection.h"

namespace intarsia::onnx {
namespace {

namespace fs = std::filesystem;

bool escapes_directory(const fs::path& relative) {
  return relative.empty() || relative.is_absolute() || *relative.begin() == "..";
}

/// Returns the absolute path, with symlinks resolved in the prefix that exists.
fs::path resolve_symlinks(const fs::path& path) {
  std::error_code error;
  const fs::path absolute = fs::absolute(path, error);
  fs::path resolved = error ? fs::path() : fs::weakly_canonical(absolute, error);
  if (error) fail(ErrorCode::io, "cannot read \"{}\": {}", path.string(), error.message());
  return resolved;
}

std::shared_ptr<const MappedFile> open_external_data(const fs::path& model_path, std::string_view location) {
  const fs::path relative = fs::path(location).lexically_normal();
  if (escapes_directory(relative)) {
    fail(ErrorCode::invalid_model, "external data \"{}\" is outside the model directory", location);
  }
  const fs::path directory = model_path.has_parent_path() ? model_path.parent_path() : ".";
  const fs::path target = resolve_symlinks(directory / relative);
  if (escapes_directory(target.lexically_relative(resolve_symlinks(directory))) &&
      escapes_directory(target.lexically_relative(resolve_symlinks(model_path).parent_path()))) {
    fail(ErrorCode::invalid_model,
         "external data \"{}\" is a symlink that resolves outside the model directory; move both files into one "
         "directory",
         location);
  }
  auto file = MappedFile::open(target.string());
  if (is_git_lfs_pointer(as_string_view(file->bytes()))) {
    fail(ErrorCode::invalid_model, "external data \"{}\": {}", location,
         *detect_non_model_file(as_string_view(file->bytes())));
  }
  return file;
}

}  // namespace

WeightBytes WeightSource::borrow_embedded(std::string_view range) const {
  const auto bytes = std::as_bytes(std::span(range));
  return {bytes, file_ && !bytes.empty() ? file_->retain_range(bytes) : nullptr};
}

WeightBytes WeightSource::borrow_external(std::string_view location, uint64_t offset, uint64_t size) {
  if (!file_) fail(ErrorCode::io, "the tensor uses external data \"{}\"; load the model from a file path", location);
  auto& file = external_files_[location];
  if (!file) {
    file = open_external_data(file_->path(), location);
    model_sources_->files.push_back(file->to_source_file(std::string(location)));
  }
  const uint64_t file_size = file->bytes().size();
  if (offset > file_size || size > file_size - offset) {
    fail(ErrorCode::invalid_model,
         "external data \"{}\" may be truncated: the file has {} bytes, cannot read {} bytes at offset {}", location,
         file_size, size, offset);
  }
  const auto bytes = file->bytes().subspan(offset, size);
  if (model_sources_->content) model_sources_->content->add(bytes);
  return {bytes, file->retain_range(bytes)};
}

}  // namespace intarsia::onnx
