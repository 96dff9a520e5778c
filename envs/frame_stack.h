#pragma once
#include <wick/envs/detail/env_wrapper.h>

#include <memory>

namespace wick {

/// Environments whose observations are their latest few. A stacked leaf is [frames, *shape], oldest
/// first, and an episode starts with its first frame repeated. A batch on a device stays there.
class FrameStack final : public detail::EnvWrapper {
 public:
  /// Without `keys`, every observation is stacked but "action_mask" and the discrete ones.
  FrameStack(std::shared_ptr<BatchedEnv> inner, int64_t frames, const Keys& keys = {});

  void reset_rows(std::span<const bool> mask) override;
  void step_rows() override;

 private:
  /// One observation. One that is not stacked is a stack of one.
  struct Column {
    const std::byte* latest;
    std::byte* stacks;
    size_t frame_bytes, frames;
  };
  void push(size_t row, bool first) const;
  TensorDict reset_tensors(const torch::Tensor& mask) override;
  TensorDict step_tensors(const torch::Tensor& action) override;

  std::vector<Column> columns_;
};

}  // namespace wick
