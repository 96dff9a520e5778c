#pragma once
#include <wick/core/tensor_dict.h>

#include <vector>

namespace wick::detail {

/// What counting episodes needs from a rollout, on the host, as [time, envs].
struct StepRecord {
  enum class End : uint8_t { kNo, kDone, kDiscarded };

  void add(float raw_reward, bool done, bool discard) {
    rewards.push_back(raw_reward);
    ends.push_back(discard ? End::kDiscarded : done ? End::kDone : End::kNo);
  }
  std::vector<float> rewards;
  std::vector<End> ends;
};

/// Throws if a floating leaf of `steps`, which is [envs] or [envs, time], is not finite. The error
/// names the key, the environment and the frame, counting on from `frames_before`.
void check_finite(const TensorDict& steps, int64_t frames_before);

}  // namespace wick::detail
