#pragma once

#include <span>
#include <string>
#include <string_view>

namespace intarsia {

/// Writes the concatenation of `chunks` to `path`, creating its directory if needed. The file is replaced atomically,
/// so other processes may have the old file mapped or write concurrently. Throws ErrorCode::io on failure, with
/// a message that calls the file `description`.
void write_file_atomically(const std::string& path, std::span<const std::span<const std::byte>> chunks,
                           std::string_view description = "a file");

}  // namespace intarsia
