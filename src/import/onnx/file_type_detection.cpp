#include "import/onnx/file_type_detection.h"

#include <algorithm>

namespace intarsia::onnx {

bool is_git_lfs_pointer(std::string_view content) { return content.starts_with("version https://git-lfs."); }

std::optional<std::string_view> detect_non_model_file(std::string_view content) {
  if (content.empty()) return "the file is empty; download it again";
  if (is_git_lfs_pointer(content)) return "the file is a Git LFS pointer; fetch its content with `git lfs pull`";
  if (content.starts_with("PK\x03\x04")) {
    return "the file is a ZIP archive, such as a PyTorch or Keras checkpoint; extract it, or export the model to ONNX";
  }
  if (content.starts_with("\x1f\x8b")) return "the file is compressed with gzip; decompress it";
  if (content.starts_with("\x89HDF"))
    return "the file is in HDF5 format, such as a legacy Keras model; export the model to ONNX";
  if (content.starts_with("GGUF")) return "the file is in GGUF format; export the model to ONNX";
  if (content.size() > 10 && content.substr(5, 5) == std::string_view("\0\0\0{\"", 5)) {
    return "the file looks like safetensors, which contains only weights; export the model to ONNX";
  }

  std::string_view prefix = content.substr(0, 256);
  if (prefix.starts_with("\xef\xbb\xbf")) prefix.remove_prefix(3);
  prefix.remove_prefix(std::min(prefix.find_first_not_of(" \t\r\n"), prefix.size()));
  if (prefix.starts_with('<')) return "the file looks like a web page (HTML); download the raw file instead";
  const auto is_text = [](char c) {
    return static_cast<unsigned char>(c) >= ' ' || c == '\t' || c == '\r' || c == '\n';
  };
  if (std::ranges::all_of(prefix, is_text)) return "the file looks like text, such as a server's error message";
  return std::nullopt;
}

}  // namespace intarsia::onnx
