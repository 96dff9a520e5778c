#pragma once
// Work on plain memory, such as a random draw, that a recording must see although it is no
// LibTorch operator.
#include <torch/types.h>

#include <functional>
#include <span>

namespace wick {
class Rng;
}

namespace wick::detail {

struct HostArrays {
  std::span<const float> in;
  std::span<float> out;
  Rng* rng;
};

/// A plan keeps a copy, and runs it once in each call, in order with the others.
struct HostOp {
  const char* name;
  std::function<void(const HostArrays&)> run;
  Rng* rng = nullptr;           // What it draws from.
  bool is_check = false;        // It only looks at its input, in any pieces and on any thread.
  bool uses_generator = false;  // It draws from LibTorch's default one.
  std::string fault;            // What a check says when it fails.
};

/// Runs `op` on a plain float `input`, if that is defined, and returns the floats that it wrote.
torch::Tensor run_on_host(const HostOp& op, const torch::Tensor& input, c10::IntArrayRef sizes);

/// Tells the recording of a check whose outcome, `held`, is on a device, and is not looked at now.
void record_check(const HostOp& op, const torch::Tensor& held);

/// While it lives, it gets this thread's host operations, and must call `run` for each.
class HostOpWatcher {
 public:
  HostOpWatcher();
  virtual ~HostOpWatcher();
  HostOpWatcher(const HostOpWatcher&) = delete;
  HostOpWatcher& operator=(const HostOpWatcher&) = delete;

  virtual void on_host_op(const HostOp& op, const torch::Tensor& input, const torch::Tensor& output,
                          c10::function_ref<void()> run) = 0;

 private:
  HostOpWatcher* previous_;
};

/// Whether this thread is being recorded.
bool is_recording();

}  // namespace wick::detail
