#include <wick/envs/check_env.h>

#include <wick/core/checks.h>
#include <wick/core/detail/action_parts.h>

namespace wick {
namespace {

void check_observation(const EnvSpec& spec, const TensorDict& values, const std::string& when) {
  for (const auto& [key, leaf] : spec.observation) {
    const torch::Tensor& value = required(values, key, "an environment that returns it");
    TORCH_CHECK_VALUE(!value.is_floating_point() || value.isfinite().all().item<bool>(),
                      "check_env: \"", key, "\" is not finite, or was not written in full, ", when,
                      ".");
    TORCH_CHECK_VALUE(value.dim() == 1 + std::ssize(leaf.shape()) && leaf.contains(value),
                      "check_env: \"", key, "\" is outside its spec, ", leaf, ", ", when,
                      ". Fix the spec or the values:\n", value.cpu());
  }
}

/// Plays one batch of environments with random legal actions, checking as it goes.
class RandomPlay {
 public:
  RandomPlay(std::shared_ptr<BatchedEnv> envs, uint64_t seed) : envs_(std::move(envs)), rng_(seed) {
    start(torch::ones({envs_->size()}, torch::kBool));
  }

  /// Takes over the state and position of `other`.
  void continue_from(RandomPlay& other) {
    load_state_dict(*envs_, state_dict(*other.envs_));
    rng_ = other.rng_;
    current_ = other.current_.clone();
    steps_ = other.steps_;
  }
  bool can_save_state() const { return envs_->can_save_state(); }

  TensorDict step() {
    const std::string when = c10::str("at step ", ++steps_);
    const torch::Tensor action = legal_action(when);
    poison(torch::ones({envs_->size()}, torch::kBool));
    const TensorDict next =
        detail::void_discarded(envs_->step(action.to(envs_->device())).to(torch::kCPU).clone());
    const auto column = [&](const char* key) {
      return per_step(next, key, "an environment that returns it");
    };
    const torch::Tensor kept =
        next.contains("discard") ? ~column("discard") : torch::ones({envs_->size()}, torch::kBool);
    check_observation(envs_->spec(), next[kept], when);
    TORCH_CHECK_VALUE(column("reward").isfinite().all().item<bool>(),
                      "check_env: the reward is not finite ", when, ".");
    for (const char* flag : {"terminated", "truncated"}) {
      TORCH_CHECK_VALUE(column(flag).scalar_type() == torch::kBool, "check_env: \"", flag,
                        "\" must be bool, found ", column(flag).dtype(), ".");
    }
    current_ = next.select(envs_->spec().observation.keys()).clone();
    start(column("terminated") | column("truncated"));
    return next;
  }

  /// Resets the first environment alone, which the others must not notice.
  void reset_first() { start(torch::arange(envs_->size()) == 0); }

 private:
  /// Fills rows that are about to be written with NaN, so that a skipped element shows.
  void poison(const torch::Tensor& mask) const {
    const auto* plain = dynamic_cast<const EnvBatch*>(envs_.get());
    if (!plain) return;
    for (const auto& [key, leaf] : plain->rows().observation) {
      if (leaf.is_floating_point()) torch::Tensor(leaf).index_put_({mask}, std::nan(""));
    }
  }

  void start(const torch::Tensor& mask) {
    poison(mask);
    const TensorDict first = envs_->reset(mask.to(envs_->device())).to(torch::kCPU);
    check_observation(envs_->spec(), first[mask], c10::str("after a reset at step ", steps_));
    if (current_.empty()) current_ = first.clone();
    for (const auto& [key, leaf] : envs_->spec().observation) {
      torch::Tensor(current_.at(key)).index_put_({mask}, first.at(key).index({mask}));
    }
  }

  torch::Tensor legal_action(const std::string& when) {
    const DeviceScope host(torch::kCPU);
    const Spec& spec = envs_->spec().action;
    const torch::Tensor* mask = current_.find("action_mask");
    if (!mask) return spec.rand({envs_->size()}, rng_);
    TORCH_CHECK_VALUE(mask->scalar_type() == torch::kBool && mask->dim() == 2 &&
                          mask->size(1) == c10::sum_integers(spec.counts()),
                      "check_env: \"action_mask\" must be a bool for each choice of ", spec, ".");
    std::vector<torch::Tensor> scores;
    for (const torch::Tensor& legal : mask->split_with_sizes(spec.counts(), 1)) {
      TORCH_CHECK_VALUE(legal.any(1).all().item<bool>(),
                        "check_env: the mask leaves no legal action ", when,
                        ". End the episode instead, or add an action that waits.");
      scores.push_back(uniform_like(legal, rng_) * legal);
    }
    return detail::highest_scoring(spec, torch::cat(scores, 1), rng_);
  }

  std::shared_ptr<BatchedEnv> envs_;
  Rng rng_;
  TensorDict current_;
  int64_t steps_ = 0;
};

void check_same(const TensorDict& a, const TensorDict& b, int64_t step, const char* advice) {
  for (const auto& [key, value] : a) {
    TORCH_CHECK_VALUE(value.equal(b.at(key)), "check_env: \"", key, "\" differs at step ", step,
                      advice);
  }
}

}  // namespace

void check_env(const EnvBatchFactory& make, const CheckEnvOptions& options) {
  const auto play = [&](uint64_t seed) {
    return RandomPlay(make({.num_envs = 3, .seed = seed, .device = options.device}), options.seed);
  };
  RandomPlay first = play(options.seed), twin = play(options.seed);
  std::optional<RandomPlay> resumed;
  for (int64_t step = 1; step <= options.steps; ++step) {
    const TensorDict next = first.step();
    check_same(next, twin.step(), step,
               " between two runs from one seed. Draw only from the given stream, and share no "
               "state between environments.");
    if (resumed) {
      check_same(next, resumed->step(), step,
                 " after the state was saved and loaded. Expose everything that changes.");
    }
    if (step % 97 == 3 && first.can_save_state()) {
      resumed.emplace(play(options.seed + 1)).continue_from(first);
    }
  }

  RandomPlay calm = play(options.seed), disturbed = play(options.seed);
  calm.step();
  disturbed.step();
  disturbed.reset_first();
  const at::indexing::Slice others(1);
  check_same(calm.step()[others], disturbed.step()[others], 2,
             " in the other environments when the first is reset. Reset only the masked rows, and "
             "give each its own random stream.");
}

void check_env(const EnvFactory& make, const CheckEnvOptions& options) {
  check_env([&](const EnvBatchOptions& batch) { return std::make_shared<EnvBatch>(make, batch); },
            options);
}

}  // namespace wick
