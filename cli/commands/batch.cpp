#include "commands/batch.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <set>

#include "io/zip.h"
#include "support/console.h"
#include "support/error.h"

namespace intarsia::cli {
namespace {

namespace fs = std::filesystem;

bool is_directory_argument(const InputArgument& argument) { return is_directory_path(argument.path); }

bool has_input_extension(const std::string& path) {
  constexpr std::array extensions{".jpg", ".jpeg", ".png", ".bmp", ".npy", ".npz", ".pb"};
  return std::any_of(extensions.begin(), extensions.end(), [&](const char* e) { return has_extension(path, e); });
}

/// Recursive. Does not follow directory symlinks, which may form cycles. An unreadable directory is added as a file, so
/// that only that entry fails.
void collect_input_files(const fs::path& directory, std::vector<std::string>& files, size_t& skipped_count) {
  std::error_code error;
  std::vector<fs::directory_entry> entries(fs::directory_iterator(directory, error), {});
  if (error) files.push_back(directory);
  std::sort(entries.begin(), entries.end());
  for (const fs::directory_entry& entry : entries) {
    if (entry.path().filename().native().starts_with('.')) continue;
    if (entry.is_directory(error) && !entry.is_symlink(error)) {
      collect_input_files(entry, files, skipped_count);
    } else if (has_input_extension(entry.path()) && !entry.is_other(error)) {
      files.push_back(entry.path());
    } else {
      ++skipped_count;
    }
  }
}

std::vector<std::string> expand_argument(const InputArgument& argument) {
  if (!is_directory_argument(argument)) return {argument.path};
  std::vector<std::string> files;
  size_t skipped_count = 0;
  if (access(argument.path.c_str(), R_OK) != 0) fail_io("read", argument.path);
  collect_input_files(argument.path, files, skipped_count);
  if (files.empty()) fail("{} contains no JPEG, PNG, BMP, .npy, .npz or .pb file", argument.path);
  if (skipped_count > 0) print_note("{}: skipped {} file(s) of unsupported types", argument.path, skipped_count);
  return files;
}

/// Removes duplicate paths.
std::vector<Batch::Item> make_batch_items(const std::vector<std::string>& paths) {
  const fs::path current_directory = fs::current_path();
  std::vector<Batch::Item> items;
  std::set<std::string> seen;
  std::string_view common_prefix;
  for (const std::string& path : paths) {
    const auto [absolute_path, is_new] = seen.insert((current_directory / path).lexically_normal());
    if (!is_new) continue;
    if (items.empty()) common_prefix = *absolute_path;
    common_prefix = {
        common_prefix.begin(),
        std::mismatch(common_prefix.begin(), common_prefix.end(), absolute_path->begin(), absolute_path->end()).first};
    items.push_back({path, *absolute_path});
  }
  for (Batch::Item& item : items) item.name.erase(0, common_prefix.rfind('/') + 1);
  return items;
}

}  // namespace

std::optional<Batch> find_batch(const Model& model, const std::vector<InputArgument>& arguments,
                                size_t min_file_count) {
  Batch batch;
  const auto named_directory = std::find_if(arguments.begin(), arguments.end(), [](const InputArgument& a) {
    return !a.name.empty() && is_directory_argument(a);
  });
  if (named_directory != arguments.end()) batch.input_name = named_directory->name;
  std::vector<InputArgument> varying;
  for (const InputArgument& argument : arguments) {
    (argument.name == batch.input_name ? varying : batch.shared_arguments).push_back(argument);
  }
  if (std::any_of(batch.shared_arguments.begin(), batch.shared_arguments.end(), is_directory_argument)) {
    fail("-i: only one input can be a directory; to vary several inputs, put each run's arrays in a .npz file");
  }

  const int64_t unset_input_count = std::ssize(model.inputs()) - std::ssize(batch.shared_arguments);
  const auto supplies_unset_inputs = [&](const InputArgument& file) {
    return unset_input_count == 1 || (unset_input_count > 1 && has_extension(file.path, ".npz") &&
                                      count_archive_entries(file.path) >= static_cast<size_t>(unset_input_count));
  };
  if (std::none_of(varying.begin(), varying.end(), is_directory_argument) &&
      (varying.size() < min_file_count || std::none_of(varying.begin(), varying.end(), supplies_unset_inputs))) {
    return std::nullopt;
  }
  std::vector<std::string> paths;
  for (const InputArgument& argument : varying) {
    const std::vector<std::string> files = expand_argument(argument);
    paths.insert(paths.end(), files.begin(), files.end());
  }
  const auto is_archive = [](const std::string& path) { return has_extension(path, ".npz"); };
  if (batch.input_name.empty() && unset_input_count > 1 && std::none_of(paths.begin(), paths.end(), is_archive)) {
    fail("-i: each file supplies one input, so pass the others as NAME=FILE; the model inputs are {}",
         format_input_list(model.inputs()));
  }
  batch.files = make_batch_items(paths);
  return batch;
}

}  // namespace intarsia::cli
