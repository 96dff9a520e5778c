#pragma once
#include <wick/core/detail/host.h>
#include <wick/envs/batched_env.h>

#include <algorithm>
#include <memory>

namespace wick::detail {

/// A batch that shows another one changed, and passes on to it whatever is not a reset or a step.
class EnvWrapper : public HostEnvs {
 public:
  void set_evaluation(bool evaluation) override { inner_->set_evaluation(evaluation); }
  Metrics take_metrics() override { return inner_->take_metrics(); }
  Metrics logged_counts() override { return inner_->logged_counts(); }
  Metrics take_episode_metrics(int64_t env) override { return inner_->take_episode_metrics(env); }
  void set_run_progress(const RunProgress& now) override { inner_->set_run_progress(now); }
  bool follows_settings() const override { return inner_->follows_settings(); }
  void synchronize() override { inner_->synchronize(); }
  BatchedEnv* wrapped_batch() override { return inner_.get(); }
  bool can_save_state() const override { return inner_->can_save_state(); }
  void expose(State& state) override {
    HostEnvs::expose(state);
    state.add("inner", *inner_);
  }

 protected:
  /// Call it with braces, so that `spec` is worked out before `inner` is moved from.
  EnvWrapper(EnvSpec spec, std::shared_ptr<BatchedEnv> inner)
      : HostEnvs(std::move(spec), inner->size()),
        inner_(std::move(inner)),
        host_(dynamic_cast<HostEnvs*>(inner_.get())),
        own_actions_(bytes(rows().action), rows().action.nbytes()),
        inner_actions_(host_ ? bytes(host_->rows().action) : nullptr) {}

  BatchedEnv& wrapped() const { return *inner_; }
  /// The same batch, or null if it works on tensors.
  HostEnvs* wrapped_host() const { return host_; }

  /// Steps `wrapped_host()` with this batch's actions, and takes all but the observations from it.
  void step_wrapped_host() {
    const Rows &own = rows(), &inner = host_->rows();
    copy_bytes(own_actions_.data(), inner_actions_, own_actions_.size());
    host_->step_rows();
    for (size_t i = 0; i < own.reward.size(); ++i) {
      own.reward[i] = inner.reward[i];
      own.raw_reward[i] = inner.raw_reward[i];
      own.terminated[i] = inner.terminated[i];
      own.truncated[i] = inner.truncated[i];
      own.discard[i] = inner.discard[i];
    }
  }

 private:
  std::shared_ptr<BatchedEnv> inner_;
  HostEnvs* host_;
  std::span<const std::byte> own_actions_;
  std::byte* inner_actions_;
};

}  // namespace wick::detail
