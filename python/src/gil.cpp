#include "gil.h"

#include <unistd.h>

namespace intarsia::python {

void ScopedGilRelease::reacquire_gil() const noexcept {
  try {
    PyEval_RestoreThread(state_);
  } catch (...) {
    // Before Python 3.14, a finalizing interpreter terminates a daemon thread here by unwinding its stack. That would
    // release Python objects without the GIL, so block until the process exits, as later versions do.
    for (;;) pause();
  }
}

}  // namespace intarsia::python
