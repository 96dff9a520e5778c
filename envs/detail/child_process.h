#pragma once
#include <sys/types.h>

#include <chrono>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace wick::detail {

/// Owns a file descriptor.
class Descriptor {
 public:
  explicit Descriptor(int number = -1) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Descriptor() { close(); }

  int get() const { return number_; }
  void close();

 private:
  int number_;
};

/// Two connected sockets. A child inherits neither, unless ChildOptions hands one over.
struct SocketPair {
  SocketPair();
  Descriptor ours, theirs;
};

struct ChildOptions {
  /// The program comes first. A name without a slash is looked up in PATH.
  std::vector<std::string> arguments;
  /// Set on top of this process's variables.
  std::map<std::string, std::string> environment;
  /// The child's descriptor -> one of ours. Unless it is listed, standard input is /dev/null.
  std::map<int, int> descriptors;
};

struct ExitStatus {
  int code = 0;    // If it exited.
  int signal = 0;  // If it was killed.

  bool ok() const { return code == 0 && signal == 0; }
  /// Such as "exited with status 3".
  std::string str() const;
};

/// A program in a process group of its own, out of reach of the terminal's Ctrl-C. The whole group
/// is killed when this object goes, or when this process ends, however it ends.
class ChildProcess {
 public:
  /// Throws std::system_error if the program cannot be started.
  explicit ChildProcess(const ChildOptions& options);
  ChildProcess(const ChildProcess&) = delete;
  ChildProcess& operator=(const ChildProcess&) = delete;
  ~ChildProcess();

  void signal(int number) const;
  ExitStatus wait() const;
  /// Empty if the child is still running after `patience`.
  std::optional<ExitStatus> wait_for(std::chrono::milliseconds patience = {}) const;

 private:
  std::optional<ExitStatus> status(int flags) const;

  pid_t pid_ = 0;
  Descriptor lifeline_;
};

}  // namespace wick::detail
