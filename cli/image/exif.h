#pragma once

#include <string_view>

namespace intarsia::cli {

/// Returns the EXIF orientation of a JPEG or PNG file, in [1, 8]. Returns 1, the identity, if the tag is missing or
/// corrupt.
int read_exif_orientation(std::string_view file);

}  // namespace intarsia::cli
