#pragma once

#include <memory>
#include <string>

#include "intarsia/plugin.h"

namespace intarsia::plugin {

/// A loaded plug-in: its shared library, validated function table and backend object. Every object that the plug-in
/// creates shares ownership of it.
class Library {
 public:
  /// Throws an error that includes `path` if the file is not a plug-in for this interface version.
  explicit Library(std::string path);
  ~Library();
  Library(const Library&) = delete;
  Library& operator=(const Library&) = delete;

  /// Creates the backend object. An empty `device` selects the default device.
  void initialize(const std::string& device);

  const std::string& path() const { return path_; }
  const IntarsiaPlugin& table() const { return table_; }
  void* backend() const { return backend_; }

  /// Calls a plug-in function that returns a status, and throws its error message on failure.
  template <typename Function, typename... Args>
  void call(const char* action, Function function, Args... args) const {
    IntarsiaPluginMessage message;
    message.text[0] = '\0';
    const IntarsiaPluginStatus status = function(args..., &message);
    if (status != INTARSIA_PLUGIN_OK) throw_failure(action, status, message);
  }
  [[noreturn]] void throw_failure(const char* action, IntarsiaPluginStatus status,
                                  const IntarsiaPluginMessage& message) const;

 private:
  void read_table();
  void validate_table() const;

  std::string path_;
  std::unique_ptr<void, int (*)(void*)> handle_;
  IntarsiaPlugin table_{};
  void* backend_ = nullptr;
  bool is_initialized_ = false;
};

using LibraryPtr = std::shared_ptr<const Library>;

/// Returns the message text, which the plug-in may have left empty or unterminated.
std::string get_message_text(const IntarsiaPluginMessage& message);

}  // namespace intarsia::plugin
