// Checks that a corrupt cache entry never changes the model's outputs. The input is a list of edits to a valid entry:
// checksums depend on the build, so a stored entry would always fail the first checksum.
#include <filesystem>

#include "fuzzing.h"
#include "intarsia/intarsia.h"
#include "io/files.h"

namespace intarsia::fuzz {
namespace {

constexpr const char* cache_directory = "cache";

std::vector<float> load_and_run_model() {
  static const Runtime runtime({.threads = 1});
  const std::vector<float> pixels(64, 0.5F);
  const Model model = runtime.load(DIGITS_MODEL, {.cache_dir = cache_directory});
  const Results results = model.run({{"image", ConstTensorHandle::borrow({1, 1, 8, 8}, std::span(pixels))}});
  const std::span<float> values = results.at("probabilities").values<float>();
  return {values.begin(), values.end()};
}

struct ValidEntry {
  ValidEntry() {
    std::filesystem::remove_all(cache_directory);
    expected = load_and_run_model();
    path = std::filesystem::directory_iterator(cache_directory)->path();
    content = cli::read_file(path);
  }

  std::vector<float> expected;
  std::string path;
  std::string content;
};

/// Each edit is four bytes: a 24-bit offset, then a byte that encodes the modification.
std::string apply_edits(std::string content, std::span<const uint8_t> edits) {
  for (; edits.size() >= 4 && !content.empty(); edits = edits.subspan(4)) {
    const size_t offset = (edits[0] | edits[1] << 8 | edits[2] << 16) % content.size();
    const uint8_t change = edits[3];
    switch (change % 4) {
      case 0: content.resize(offset); break;
      case 1: content.insert(offset, change, '\0'); break;
      case 2: content.erase(offset, change); break;
      default: content[offset] = static_cast<char>(content[offset] ^ change);
    }
  }
  return content;
}

void check_corrupt_entry(std::span<const uint8_t> edits) {
  static const ValidEntry entry;
  const std::string content = apply_edits(entry.content, edits);
  write_input_file(entry.path, reinterpret_cast<const uint8_t*>(content.data()), content.size());
  if (load_and_run_model() != entry.expected) report_finding("a corrupt cache entry changed the model output");
}

}  // namespace
}  // namespace intarsia::fuzz

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  intarsia::fuzz::check_corrupt_entry({data, size});
  return 0;
}
