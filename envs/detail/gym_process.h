#pragma once
#include <wick/envs/detail/python.h>

#include <c10/util/FunctionRef.h>

#include <string_view>

namespace wick::detail {

/// One Python that runs gym_worker.py, which describes the messages.
class GymProcess {
 public:
  enum class Request : char {
    kMake = 'M',
    kReset = 'R',
    kStep = 'S',
    kProgress = 'P',
    kTotals = 'T',
    kEpisode = 'E',
    kDraw = 'D',
    kJudge = 'J'
  };

  explicit GymProcess(const std::string& python);

  /// It is for the environments from `first` to `first + count - 1`.
  void assign(size_t first, size_t count) {
    first_ = first;
    count_ = count;
  }

  size_t first() const { return first_; }
  size_t count() const { return count_; }

  void send(Request request, std::string_view payload);
  /// Appends the reply to `out`, or throws the worker's error. During a long wait, it calls `idle`
  /// several times a second.
  void receive(std::string& out, c10::function_ref<void()> idle);
  /// Throws if the process has ended.
  void check_running();

  /// Asks it to close its environments and leave.
  void hang_up() { sockets_.ours.close(); }
  const ChildProcess& process() const { return process_; }

 private:
  void read(char* data, size_t size, c10::function_ref<void()> idle) const;
  [[noreturn]] void throw_ended() const;

  std::string program_;
  size_t first_ = 0, count_ = 0;
  bool answered_ = false;
  SocketPair sockets_;
  ChildProcess process_;
};

}  // namespace wick::detail
