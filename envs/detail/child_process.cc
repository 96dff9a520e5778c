#include <wick/envs/detail/child_process.h>

#include <fcntl.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstring>
#include <system_error>
#include <thread>

namespace wick::detail {
namespace {

[[noreturn]] void throw_spawn_error(int code, const std::string& what) {
  throw std::system_error(code, std::generic_category(), what);
}

std::vector<std::string> child_variables(const std::map<std::string, std::string>& extra) {
  std::vector<std::string> entries;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string name(*entry, std::strcspn(*entry, "="));
    if (!extra.contains(name)) entries.emplace_back(*entry);
  }
  for (const auto& [name, value] : extra) entries.emplace_back(name).append("=").append(value);
  return entries;
}

std::vector<char*> null_terminated(const std::vector<std::string>& words) {
  std::vector<char*> pointers;
  for (const std::string& word : words) pointers.push_back(const_cast<char*>(word.c_str()));
  pointers.push_back(nullptr);
  return pointers;
}

pid_t spawn_in_new_group(const ChildOptions& options, const std::map<int, int>& descriptors) {
  const std::string failure = "Could not start " + options.arguments.at(0);
  // Copies above every target, so that no redirection overwrites the source of another.
  std::map<int, Descriptor> sources;
  for (const auto& [target, source] : descriptors) {
    sources[target] = Descriptor(fcntl(source, F_DUPFD_CLOEXEC, descriptors.rbegin()->first + 1));
    if (sources[target].get() < 0) throw_spawn_error(errno, failure);
  }
  const std::vector<std::string> variables = child_variables(options.environment);
  const std::vector<char*> argv = null_terminated(options.arguments);
  const std::vector<char*> envp = null_terminated(variables);

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  for (const auto& [target, source] : sources)
    posix_spawn_file_actions_adddup2(&actions, source.get(), target);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);

  pid_t pid = 0;
  const int code = posix_spawnp(&pid, argv[0], &actions, &attributes, argv.data(), envp.data());
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  if (code != 0) throw_spawn_error(code, failure);
  return pid;
}

/// Has the kernel kill `group` when the other end of `socket` closes. This needs nothing of the
/// child, and unlike PR_SET_PDEATHSIG it does not fire when the thread that started it ends.
void kill_on_hangup(const Descriptor& socket, pid_t group) {
  fcntl(socket.get(), F_SETOWN, -group);
  fcntl(socket.get(), F_SETSIG, SIGKILL);
  fcntl(socket.get(), F_SETFL, O_ASYNC);
}

}  // namespace

void Descriptor::close() {
  if (number_ >= 0) ::close(std::exchange(number_, -1));
}

SocketPair::SocketPair() {
  int ends[2];
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
    throw_spawn_error(errno, "Could not make sockets for a child process");
  ours = Descriptor(ends[0]);
  theirs = Descriptor(ends[1]);
}

std::string ExitStatus::str() const {
  if (signal == 0) return "exited with status " + std::to_string(code);
  return "was ended by signal " + std::to_string(signal) + " (" + strsignal(signal) + ")";
}

ChildProcess::ChildProcess(const ChildOptions& options) {
  SocketPair lifeline;
  std::map<int, int> descriptors = options.descriptors;
  int spare = 32;  // Above those that shell scripts use.
  while (descriptors.contains(spare)) ++spare;
  descriptors[spare] = lifeline.theirs.get();
  pid_ = spawn_in_new_group(options, descriptors);
  kill_on_hangup(lifeline.theirs, pid_);
  lifeline_ = std::move(lifeline.ours);
}

ChildProcess::~ChildProcess() {
  kill(-pid_, SIGKILL);
  while (waitpid(pid_, nullptr, 0) < 0 && errno == EINTR) {
  }
}

void ChildProcess::signal(int number) const { kill(pid_, number); }

std::optional<ExitStatus> ChildProcess::status(int flags) const {
  // Only the destructor reaps the child, so until then its number can be no other process's.
  siginfo_t info{};
  while (waitid(P_PID, pid_, &info, WEXITED | WNOWAIT | flags) != 0) {
    if (errno != EINTR) return ExitStatus{.code = -1};  // The program ignores SIGCHLD.
  }
  if (info.si_pid == 0) return std::nullopt;
  if (info.si_code == CLD_EXITED) return ExitStatus{.code = info.si_status};
  return ExitStatus{.signal = info.si_status};
}

ExitStatus ChildProcess::wait() const { return *status(0); }

std::optional<ExitStatus> ChildProcess::wait_for(std::chrono::milliseconds patience) const {
  const auto deadline = std::chrono::steady_clock::now() + patience;
  while (true) {
    const std::optional<ExitStatus> ended = status(WNOHANG);
    if (ended || std::chrono::steady_clock::now() >= deadline) return ended;
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
}

}  // namespace wick::detail
