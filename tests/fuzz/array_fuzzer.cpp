// Fuzzes the .npy and .npz parsers and the EXIF orientation reader.
#include "fuzzing.h"
#include "image/exif.h"
#include "io/npy.h"
#include "io/zip.h"

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace intarsia;
  fuzz::ignore_expected_errors([&] {
    const std::string_view file(reinterpret_cast<const char*>(data), size);
    cli::read_exif_orientation(file);
    if (!file.starts_with("PK")) {
      cli::format_npy(cli::parse_npy(file));
      return;
    }
    fuzz::write_input_file("arrays.npz", data, size);
    for (const cli::ArchiveEntry& entry : cli::read_archive("arrays.npz", ".npy", 1 << 20)) {
      cli::parse_npy(entry.contents);
    }
  });
  return 0;
}
