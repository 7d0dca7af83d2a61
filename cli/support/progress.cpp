#include "support/progress.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <format>

namespace intarsia::cli {

ProgressBar::ProgressBar(size_t total_count) : total_count_(total_count), is_terminal_(isatty(STDERR_FILENO)) {
  show(0);
}

void ProgressBar::show(size_t completed_count) {
  constexpr std::chrono::milliseconds refresh_interval(100);
  if (!is_terminal_ || (is_shown_ && completed_count < total_count_ && elapsed() < last_draw_time_ + refresh_interval))
    return;
  last_draw_time_ = elapsed();
  constexpr size_t bar_width = 30;
  std::string line = std::format("[{:<{}}] {}/{}", std::string(bar_width * completed_count / total_count_, '='),
                                 bar_width, completed_count, total_count_);
  if (completed_count > 0) {
    const double rate = static_cast<double>(completed_count) / elapsed().count();
    const auto remaining_seconds = static_cast<int64_t>(static_cast<double>(total_count_ - completed_count) / rate);
    line += std::format(", {:.1f} files/s, {}:{:02} remaining", rate, remaining_seconds / 60, remaining_seconds % 60);
  }
  // Truncate to the terminal width, because a wrapped line cannot be erased.
  winsize window{};
  if (ioctl(STDERR_FILENO, TIOCGWINSZ, &window) == 0 && window.ws_col > 0) line = line.substr(0, window.ws_col - 1);
  std::fprintf(stderr, "\r%s\x1b[K", line.c_str());
  is_shown_ = true;
}

void ProgressBar::hide() {
  if (is_shown_) std::fputs("\r\x1b[K", stderr);
  is_shown_ = false;
}

}  // namespace intarsia::cli
