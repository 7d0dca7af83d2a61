#pragma once

#include <optional>
#include <string_view>

namespace intarsia::onnx {

/// Detects file types that are commonly mistaken for a model. Returns a message with the type and a suggested fix.
std::optional<std::string_view> detect_non_model_file(std::string_view content);

bool is_git_lfs_pointer(std::string_view content);

}  // namespace intarsia::onnx
