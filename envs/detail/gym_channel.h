#pragma once
#include <c10/util/FunctionRef.h>

#include <chrono>
#include <string>
#include <string_view>

namespace wick::detail {

/// The way to one Worker of wick_bridge/worker.py, which describes the messages.
class GymChannel {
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

  virtual ~GymChannel() = default;

  /// It is for the environments from `first` to `first + count - 1`.
  void assign(size_t first, size_t count) {
    first_ = first;
    count_ = count;
  }

  size_t first() const { return first_; }
  size_t count() const { return count_; }

  virtual void send(Request request, std::string_view payload) = 0;
  /// Appends the reply to `out`, or throws the worker's error. During a long wait, it calls `idle`
  /// several times a second.
  virtual void receive(std::string& out, c10::function_ref<void()> idle) = 0;
  /// Throws if the worker has ended.
  virtual void check_running() {}

  /// Asks it to close its environments and leave.
  virtual void hang_up() = 0;
  virtual void wait_until_gone(std::chrono::milliseconds /*patience*/) const {}

 protected:
  /// Throws the error that a reply of this kind is, if it is one.
  static void check_reply(char kind, std::string_view text);

 private:
  size_t first_ = 0, count_ = 0;
};

}  // namespace wick::detail
