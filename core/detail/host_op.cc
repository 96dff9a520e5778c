#include <wick/core/detail/host_op.h>

#include <wick/core/detail/host.h>

namespace wick::detail {
namespace {
thread_local HostOpWatcher* host_op_watcher = nullptr;
}

torch::Tensor run_on_host(const HostOp& op, const torch::Tensor& input, c10::IntArrayRef sizes) {
  torch::Tensor output = host_empty(sizes);
  const auto run = [&] {
    op.run({input.defined() ? elements(input) : std::span<float>(), elements(output), op.rng});
  };
  host_op_watcher ? host_op_watcher->on_host_op(op, input, output, run) : run();
  return output;
}

void record_check(const HostOp& op, const torch::Tensor& held) {
  host_op_watcher->on_host_op(op, held, host_empty({0}), [] {});
}

HostOpWatcher::HostOpWatcher() : previous_(std::exchange(host_op_watcher, this)) {}
HostOpWatcher::~HostOpWatcher() { host_op_watcher = previous_; }

bool is_recording() { return host_op_watcher != nullptr; }

}  // namespace wick::detail
