#include <wick/cli/detail/signals.h>

#include <atomic>
#include <csignal>

namespace wick::detail {
namespace {

std::atomic<bool> stop_signalled = false;

void on_stop_signal(int /*signal*/) { stop_signalled = true; }

}  // namespace

void catch_stop_signals() {
  struct sigaction action = {};
  action.sa_handler = on_stop_signal;
  action.sa_flags = static_cast<int>(SA_RESETHAND | SA_RESTART);
  sigaction(SIGINT, &action, nullptr);
  sigaction(SIGTERM, &action, nullptr);
  std::signal(SIGXFSZ, SIG_IGN);
}

bool stop_requested() { return stop_signalled; }

}  // namespace wick::detail
