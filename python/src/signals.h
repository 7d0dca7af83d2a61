#pragma once

#include <nanobind/nanobind.h>

#include <cstdint>
#include <functional>
#include <optional>

#include "gil.h"
#include "intarsia/error.h"

namespace intarsia::python {

/// Periodically runs Python's signal handlers during a long call that has released the GIL, so that Ctrl-C interrupts
/// it. The call continues if the handler returns without raising.
class SignalPoller {
 public:
  /// Returns a `should_stop` callback that is true once a handler has raised. Only the thread in `run` may call it.
  std::function<bool()> make_stop_callback() {
    return [this] { return poll(); };
  }

  /// Calls `work` without the GIL. If a handler raised, throws that exception instead of the resulting Error.
  template <typename Work>
  void run(const Work& work) {
    try {
      const ScopedGilRelease released;
      released_ = &released;
      work();
    } catch (const Error&) {
      if (!pending_exception_) throw;
    }
    if (pending_exception_) throw std::move(*pending_exception_);
  }

 private:
  bool poll();

  const ScopedGilRelease* released_ = nullptr;
  int64_t next_poll_ms_ = 0;
  std::optional<nanobind::python_error> pending_exception_;
};

}  // namespace intarsia::python
