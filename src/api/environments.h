#pragma once

#include <mutex>

#include "runtime/environment.h"

namespace intarsia::runtime {

using EnvironmentPtr = std::shared_ptr<const Environment>;

/// A Runtime's backends: the initial ones, and the bundled plug-ins that later loads requested. An Environment is
/// immutable, so each such plug-in gets a new one that extends the base. Thread-safe.
class Environments {
 public:
  explicit Environments(const RuntimeOptions& options);

  const Environment& base() const { return *base_; }

  /// Returns an Environment that has all of `backends`, and strips the device suffixes from their names. A bundled
  /// plug-in that fails to start is an error if it is last in the list; otherwise it rejects every node with that
  /// error.
  EnvironmentPtr get_or_create(std::vector<std::string>& backends);

 private:
  EnvironmentPtr base_;
  std::mutex mutex_;
  std::map<std::pair<EnvironmentPtr, std::string>, EnvironmentPtr> extended_;
};

}  // namespace intarsia::runtime
