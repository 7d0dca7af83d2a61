#pragma once

#include "io/files.h"

/// File output. Every failure throws an Error that names the path.
namespace intarsia::cli {

/// A file that is written atomically. Contents go to a temporary file, and the destination is unchanged until `commit`.
/// A symbolic link is preserved and its target is replaced. A pipe or a device receives the contents at `commit`.
///
/// The path "-" is standard output. A file written to standard output, under any path, has exclusive use of it: later
/// console output is redirected to standard error.
class OutputFile {
 public:
  explicit OutputFile(std::string path);
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;
  /// Removes the temporary file if it was not committed.
  ~OutputFile();

  /// Seekable, even if the destination is a pipe.
  std::FILE* temporary_file() const { return temporary_file_.get(); }
  void commit();

  /// Throws an Error with the message for `errno`.
  [[noreturn]] void fail_write() const { fail_io("write", path_); }

 private:
  void open_stream(std::FILE* stream);

  std::string path_;
  File temporary_file_;
  File stream_;  // Set for a pipe or a device. The next two members are set for a regular file.
  std::string temporary_path_;
  std::string target_path_;
};

void write_file(const std::string& path, std::string_view contents);

}  // namespace intarsia::cli
