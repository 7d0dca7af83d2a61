#pragma once

#include <array>
#include <atomic>
#include <csignal>

namespace intarsia::cli {

/// Within this object's lifetime, a termination signal only sets a flag, so that completed work can be saved. The
/// destructor then re-raises the signal, as a calling shell expects. A second Ctrl-C terminates immediately.
class ScopedSignalHandler {
 public:
  ScopedSignalHandler();
  ScopedSignalHandler(const ScopedSignalHandler&) = delete;
  ScopedSignalHandler& operator=(const ScopedSignalHandler&) = delete;
  ~ScopedSignalHandler();

  /// Callers may also set the flag.
  std::atomic<bool>& stop_requested() const;

 private:
  static constexpr std::array signals{SIGINT, SIGTERM, SIGHUP, SIGPIPE};
  std::array<struct sigaction, signals.size()> previous_actions_{};
};

}  // namespace intarsia::cli
