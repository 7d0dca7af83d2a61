#include "support/signal_handler.h"

namespace intarsia::cli {
namespace {

// A signal handler can access only globals.
std::atomic<bool> stop_flag;
std::atomic<int> caught_signal;

void handle_stop_signal(int signal) {
  caught_signal = signal;
  stop_flag = true;
}

}  // namespace

ScopedSignalHandler::ScopedSignalHandler() {
  for (size_t i = 0; i < signals.size(); ++i) {
    struct sigaction action{};
    action.sa_handler = handle_stop_signal;
    action.sa_flags = SA_RESTART | (signals[i] == SIGINT ? SA_RESETHAND : 0);
    sigaction(signals[i], nullptr, &previous_actions_[i]);
    if (previous_actions_[i].sa_handler != SIG_IGN) sigaction(signals[i], &action, nullptr);  // nohup sets SIG_IGN.
  }
}

ScopedSignalHandler::~ScopedSignalHandler() {
  for (size_t i = 0; i < signals.size(); ++i) sigaction(signals[i], &previous_actions_[i], nullptr);
  if (caught_signal != 0) std::raise(caught_signal);
}

std::atomic<bool>& ScopedSignalHandler::stop_requested() const { return stop_flag; }

}  // namespace intarsia::cli
