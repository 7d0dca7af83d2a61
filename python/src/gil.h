#pragma once

#include <nanobind/nanobind.h>

#include <optional>
#include <utility>

namespace intarsia::python {

/// Releases the GIL for its scope.
class ScopedGilRelease {
 public:
  ScopedGilRelease() : state_(PyEval_SaveThread()) {}
  ScopedGilRelease(const ScopedGilRelease&) = delete;
  ScopedGilRelease& operator=(const ScopedGilRelease&) = delete;
  ~ScopedGilRelease() { reacquire_gil(); }

  /// Reacquires the GIL for one call of `function`, which must not throw.
  template <typename Function>
  void call_with_gil(const Function& function) const {
    reacquire_gil();
    function();
    PyEval_SaveThread();
  }

 private:
  void reacquire_gil() const noexcept;

  PyThreadState* state_;
};

template <typename Function>
auto call_without_gil(const Function& function) {
  const ScopedGilRelease released;
  return function();
}

/// Releases the GIL while destroying `T`, whose destructor may wait for workers that are themselves waiting for the
/// GIL.
template <typename T>
class GilReleasingHolder {
 public:
  explicit GilReleasingHolder(T value) : value_(std::move(value)) {}
  GilReleasingHolder(const GilReleasingHolder&) = delete;
  GilReleasingHolder& operator=(const GilReleasingHolder&) = delete;
  ~GilReleasingHolder() {
    const ScopedGilRelease released;
    value_.reset();
  }

  T& operator*() { return *value_; }
  const T& operator*() const { return *value_; }
  T* operator->() { return &*value_; }
  const T* operator->() const { return &*value_; }

 private:
  std::optional<T> value_;
};

}  // namespace intarsia::python
