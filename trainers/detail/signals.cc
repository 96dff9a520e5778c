#include <wick/trainers/detail/signals.h>

#include <dlfcn.h>

#include <atomic>
#include <csignal>

namespace wick::detail {
namespace {

std::atomic<bool> stop_signalled = false;

void on_stop_signal(int /*signal*/) { stop_signalled = true; }

void on_closed_pipe(int /*signal*/) {}

sighandler_t handler_of(int signal) {
  struct sigaction action = {};
  sigaction(signal, nullptr, &action);
  return action.sa_handler;
}

void set_handler(int signal, sighandler_t handler, unsigned flags = 0) {
  struct sigaction action = {};
  action.sa_handler = handler;
  action.sa_flags = static_cast<int>(flags | SA_RESTART);
  sigaction(signal, &action, nullptr);
}

const void* library_of(const void* address) {
  Dl_info info{};
  return dladdr(address, &info) != 0 ? info.dli_fbase : nullptr;
}

}  // namespace

void restore_signals() {
  void* const give_back = dlsym(RTLD_DEFAULT, "ucs_debug_disable_signal");
  // UCX warns if it is asked for a signal that it does not hold.
  if (give_back && library_of(give_back) == library_of(reinterpret_cast<void*>(handler_of(SIGHUP))))
    reinterpret_cast<void (*)(int)>(give_back)(SIGHUP);
}

void catch_stop_signals() {
  restore_signals();
  set_handler(SIGINT, on_stop_signal, SA_RESETHAND);
  set_handler(SIGTERM, on_stop_signal, SA_RESETHAND);
  // A terminal that closes sends one, and its shell another.
  if (handler_of(SIGHUP) != SIG_IGN) set_handler(SIGHUP, on_stop_signal);
  // Not SIG_IGN, which children would inherit.
  if (handler_of(SIGPIPE) == SIG_DFL) set_handler(SIGPIPE, on_closed_pipe);
  std::signal(SIGXFSZ, SIG_IGN);
}

bool stop_requested() { return stop_signalled; }

}  // namespace wick::detail
