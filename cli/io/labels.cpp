#include "io/labels.h"

#include <ranges>

#include "io/files.h"
#include "io/text_encoding.h"
#include "io/zip.h"
#include "support/console.h"
#include "support/error.h"
#include "support/string_utils.h"

namespace intarsia::cli {
namespace {

/// Trims each line and removes trailing blank lines.
std::vector<std::string> split_lines(const std::string& text) {
  std::vector<std::string> lines;
  for (const auto line : normalize_line_endings(text) | std::views::split('\n')) {
    lines.push_back(trim_whitespace(std::string_view(line)));
  }
  while (!lines.empty() && lines.back().empty()) lines.pop_back();
  return lines;
}

/// If there are more than `class_count` labels, removes blank lines and then a leading background label.
void remove_extra_labels(std::vector<std::string>& labels, size_t class_count) {
  if (labels.size() > class_count) std::erase(labels, "");
  if (labels.size() != class_count + 1) return;
  for (const char* name : {"background", "__background__", "???", "dummy"}) {
    if (!equals_ignoring_case(labels[0], name)) continue;
    print_note("skipped the first label, \"{}\": the model has no background class", labels[0]);
    labels.erase(labels.begin());
    return;
  }
}

}  // namespace

std::vector<std::string> read_labels(const std::string& path, size_t class_count) {
  const std::string file = read_file(path);
  std::vector<std::string> labels = split_lines(with_error_context(path, [&] { return convert_to_utf8(file); }));
  remove_extra_labels(labels, class_count);
  if (labels.size() != class_count) {
    fail("{} has {} labels, but the model has {} classes; expected one label per line{}", path, labels.size(),
         class_count,
         labels.size() + 1 == class_count ? ", starting with \"background\" if that is the first class" : "");
  }
  return labels;
}

std::vector<std::string> read_embedded_labels(const std::string& model_path, size_t class_count) {
  constexpr size_t max_embedded_label_bytes = size_t{64} << 20;
  if (count_archive_entries(model_path) == 0) return {};
  try {
    for (const ArchiveEntry& entry : read_archive(model_path, ".txt", max_embedded_label_bytes)) {
      std::vector<std::string> labels = split_lines(convert_to_utf8(entry.contents));
      remove_extra_labels(labels, class_count);
      if (labels.size() != class_count) continue;
      print_note("using the labels from \"{}\", embedded in the model", entry.name);
      return labels;
    }
  } catch (const Error& error) {
    print_note("{}: cannot read the embedded labels: {}", model_path, error.what());
  }
  return {};
}

}  // namespace intarsia::cli
