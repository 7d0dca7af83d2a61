// Hand-written because libexif (LGPL) and Exiv2 (GPL) cannot be linked statically into the MIT-licensed command.
#include "image/exif.h"

#include <algorithm>

namespace intarsia::cli {
namespace {

/// Like `substr`, but clamps `start` to the end of `bytes`.
std::string_view slice_bytes(std::string_view bytes, size_t start, size_t size) {
  return bytes.substr(std::min(start, bytes.size()), size);
}

size_t read_uint(std::string_view bytes, size_t start, size_t size, bool big_endian = true) {
  const std::string_view field = slice_bytes(bytes, start, size);
  size_t number = 0;
  for (size_t i = 0; i < field.size(); ++i) {
    number = number << 8 | static_cast<unsigned char>(field[big_endian ? i : field.size() - 1 - i]);
  }
  return number;
}

/// Each JPEG segment starts with 0xff, a marker byte, and a length that includes the length field.
std::string_view find_jpeg_exif(std::string_view file) {
  constexpr size_t app1 = 0xe1;
  constexpr size_t start_of_scan = 0xda;
  constexpr std::string_view signature("Exif\0\0", 6);
  for (size_t offset = 2; read_uint(file, offset, 1) == 0xff;) {
    const size_t marker = read_uint(file, offset + 1, 1);
    if (marker == start_of_scan) break;
    const size_t length = read_uint(file, offset + 2, 2);
    const std::string_view body = slice_bytes(slice_bytes(file, offset + 2, length), 2, length);
    if (marker == app1 && body.starts_with(signature)) return body.substr(signature.size());
    offset += marker == 0xff ? 1 : 2 + length;  // 0xff may be repeated, as padding.
  }
  return {};
}

/// Each PNG chunk consists of the data length, the type, the data and a checksum.
std::string_view find_png_exif(std::string_view file) {
  for (size_t offset = 8; offset < file.size(); offset += 12 + read_uint(file, offset, 4)) {
    if (slice_bytes(file, offset + 4, 4) == "eXIf") return slice_bytes(file, offset + 8, read_uint(file, offset, 4));
  }
  return {};
}

}  // namespace

int read_exif_orientation(std::string_view file) {
  constexpr size_t orientation_tag = 0x0112;
  constexpr size_t entry_size = 12;  // A tag, a type, a count and a value.
  constexpr size_t long_type = 4;
  const std::string_view tiff = file.starts_with("\x89PNG") ? find_png_exif(file) : find_jpeg_exif(file);
  const auto read_field = [&](size_t start, size_t size) {
    return read_uint(tiff, start, size, tiff.starts_with("MM"));
  };
  const size_t ifd_offset = read_field(4, 4);
  for (size_t i = 0; i < read_field(ifd_offset, 2); ++i) {
    const size_t entry_offset = ifd_offset + 2 + i * entry_size;
    if (read_field(entry_offset, 2) != orientation_tag) continue;
    const size_t orientation = read_field(entry_offset + 8, read_field(entry_offset + 2, 2) == long_type ? 4 : 2);
    if (orientation >= 1 && orientation <= 8) return static_cast<int>(orientation);
  }
  return 1;
}

}  // namespace intarsia::cli
