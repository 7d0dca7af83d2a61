#pragma once

#include <chrono>
#include <cstddef>

namespace intarsia::cli {

/// A progress bar on the last line of standard error, if that is a terminal. The destructor erases it.
class ProgressBar {
 public:
  explicit ProgressBar(size_t total_count);
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar() { hide(); }

  void show(size_t completed_count);
  /// Erases the bar until the next `show`, so that other text can be printed.
  void hide();

  std::chrono::duration<double> elapsed() const { return std::chrono::steady_clock::now() - start_; }

 private:
  size_t total_count_;
  bool is_terminal_;
  bool is_shown_ = false;
  std::chrono::duration<double> last_draw_time_{};
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

}  // namespace intarsia::cli
