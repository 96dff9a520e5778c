#pragma once
#include <wick/envs/batched_env.h>
#include <wick/envs/detail/env_log.h>

#include <functional>
#include <memory>
#include <optional>

namespace wick {

using EnvFactory = std::function<std::unique_ptr<Env>()>;

struct EnvBatchOptions {
  int64_t num_envs = 1;
  uint64_t seed = 0;
  std::optional<int64_t> max_episode_steps;  // Replaces the spec's limit; 0 means none.
  Device device = {};  // For a batch that works on tensors. Plain environments are on the host.
};

/// Makes a batch of environments: one to train in, and others for workers or for evaluation.
using EnvBatchFactory = std::function<std::shared_ptr<BatchedEnv>(const EnvBatchOptions& options)>;

/// Plain environments as a batch. Each has a random stream of its own, so results do not depend
/// on threads. In a ThreadScope they step in parallel, if they are slow enough to gain from it.
class EnvBatch final : public HostEnvs {
 public:
  explicit EnvBatch(const EnvFactory& make, const EnvBatchOptions& options = {});

  Env& operator[](int64_t index) { return *slots_.at(index).env; }
  /// Gives up the first environment.
  std::unique_ptr<Env> release() && { return std::move(slots_.front().env); }

  using Remake = std::function<std::unique_ptr<Env>(const Metrics& settings)>;
  /// From now on, an environment whose episode starts under other settings than it was made with
  /// is destroyed and made anew. The setting "max_episode_steps" replaces its time limit.
  void follow_settings(Remake remake, const Metrics& made_with);

  void reset_rows(std::span<const bool> mask) override;
  void step_rows() override;
  void set_evaluation(bool evaluation) override;
  Metrics take_metrics() override;
  Metrics logged_counts() override;
  Metrics take_episode_metrics(int64_t env) override { return slots_.at(env).log.take_episode(); }
  void set_run_progress(const RunProgress& progress) override { progress_ = progress; }
  bool follows_settings() const override { return remake_ != nullptr; }
  std::vector<Env*> plain_envs() override;
  bool can_save_state() const override;
  void expose(State& state) override;

 private:
  struct Slot {
    std::unique_ptr<Env> env;
    Rng rng;
    int64_t steps = -1;  // In this episode; negative when there is none.
    int64_t limit = 0;
    std::vector<int64_t> as_integers;  // A composite action.
    detail::EnvLog log;
    Metrics settings;  // That it was made with.
  };
  EnvBatch(std::vector<Slot> slots, const EnvBatchOptions& options);
  static std::vector<Slot> make_slots(const EnvFactory& make, const EnvBatchOptions& options);
  ResetInput input_for(size_t index);
  void step_one(size_t index, const std::byte* action);
  void make_anew(size_t index, const Metrics& settings);
  /// The state of an environment that is made anew, under its saved settings, to load it.
  State::Custom state_with_settings(size_t index);

  std::vector<Slot> slots_;
  std::optional<int64_t> given_limit_;
  std::vector<detail::ObservationColumn> columns_;
  Remake remake_;
  RunProgress progress_;
  bool evaluation_ = false;
  bool parallel_ = false;
  int64_t batch_steps_ = 0;
};

/// A batch of E(arguments...).
template <std::derived_from<Env> E, class... Arguments>
std::shared_ptr<EnvBatch> make_envs(const EnvBatchOptions& options = {},
                                    const Arguments&... arguments) {
  return std::make_shared<EnvBatch>([&] { return std::make_unique<E>(arguments...); }, options);
}

/// The same for an environment of several agents. The batch has the joint spec.
template <std::derived_from<MultiAgentEnv> E, class... Arguments>
std::shared_ptr<EnvBatch> make_envs(const EnvBatchOptions& options = {},
                                    const Arguments&... arguments) {
  return std::make_shared<EnvBatch>([&] { return JointEnv::of(std::make_unique<E>(arguments...)); },
                                    options);
}

}  // namespace wick
