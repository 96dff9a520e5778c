#pragma once
#include <wick/envs/detail/gym_channel.h>
#include <wick/envs/detail/python.h>

namespace wick::detail {

/// A worker in a Python of its own.
class GymProcess final : public GymChannel {
 public:
  explicit GymProcess(const std::string& python);

  void send(Request request, std::string_view payload) override;
  void receive(std::string& out, c10::function_ref<void()> idle) override;
  void check_running() override;
  void hang_up() override { sockets_.ours.close(); }
  void wait_until_gone(std::chrono::milliseconds patience) const override {
    process_.wait_for(patience);
  }

 private:
  void read(char* data, size_t size, c10::function_ref<void()> idle) const;
  [[noreturn]] void throw_ended() const;

  std::string program_;
  bool answered_ = false;
  SocketPair sockets_;
  ChildProcess process_;
};

}  // namespace wick::detail
