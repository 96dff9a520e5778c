#include <wick/envs/check_env.h>

#include <wick/core/checks.h>
#include <wick/core/detail/action_parts.h>
#include <wick/core/detail/annotate_errors.h>

namespace wick {
namespace {

void check_leaves(const CompositeSpec& spec, const TensorDict& values, const std::string& when) {
  for (const auto& [key, leaf] : spec) {
    const torch::Tensor& value = required(values, key, "an environment that returns it");
    TORCH_CHECK_VALUE(!value.is_floating_point() || value.isfinite().all().item<bool>(),
                      "check_env: \"", key, "\" is not finite, or was not written in full, ", when,
                      ".");
    TORCH_CHECK_VALUE(value.dim() == 1 + std::ssize(leaf.shape()) && leaf.contains(value),
                      "check_env: \"", key, "\" is outside its spec, ", leaf, ", ", when,
                      ". Fix the spec or the values:\n", value.cpu());
  }
}

void check_each_agent(const MultiAgentSpec& spec, const TensorDict& values,
                      const std::string& when) {
  for (int64_t agent = 0; agent < spec.count(); ++agent) {
    const size_t index = spec.group_of(agent);
    const AgentGroup& group = spec.groups[index];
    const TensorDict own = values.nested(group.name).apply([&](const torch::Tensor& leaf) {
      return leaf.select(1, agent - spec.first_of(index));
    });
    const std::string where = c10::str("for agent ", spec.name_of(agent), " ", when);
    check_leaves(group.observation, own[own.at("observed").squeeze(-1)], where);
    TORCH_CHECK_VALUE(own.at("reward").isfinite().all().item<bool>(),
                      "check_env: the reward is not finite ", where, ".");
  }
  if (spec.state) check_leaves({{"state", *spec.state}}, values, when);
}

void check_observation(const EnvSpec& spec, const TensorDict& values, const std::string& when) {
  spec.agents ? check_each_agent(*spec.agents, values, when)
              : check_leaves(spec.observation, values, when);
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
    const EnvSpec& spec = envs_->spec();
    if (spec.agents) check_someone_acts(*spec.agents, when);
    const torch::Tensor action =
        spec.agents ? legal_actions(*spec.agents, when) : legal_action(spec.action, current_, when);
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

  void check_someone_acts(const MultiAgentSpec& spec, const std::string& when) {
    constexpr int64_t kMostIdleSteps = 200;
    const auto acts = [&](const AgentGroup& group) {
      return current_.at(Key(group.name) / "acts")[0].any().item<bool>();
    };
    idle_steps_ = std::ranges::any_of(spec.groups, acts) ? 0 : idle_steps_ + 1;
    TORCH_CHECK_VALUE(idle_steps_ < kMostIdleSteps, "check_env: no agent has acted for ",
                      idle_steps_, " steps, ", when,
                      ". Give an observation to each one that is to act, and set out.terminated "
                      "once all have left.");
  }

  torch::Tensor legal_actions(const MultiAgentSpec& spec, const std::string& when) {
    std::vector<torch::Tensor> each;
    for (const AgentGroup& group : spec.groups) {
      const TensorDict agents =
          current_.nested(group.name).with_batch_size({envs_->size(), group.count}).flatten();
      each.push_back(
          legal_action(group.action, agents, when).view({envs_->size(), -1}).to(torch::kFloat));
    }
    return torch::cat(each, 1);
  }

  torch::Tensor legal_action(const Spec& spec, const TensorDict& rows, const std::string& when) {
    const DeviceScope host(torch::kCPU);
    const torch::Tensor* mask = rows.find("action_mask");
    if (!mask) return spec.rand(rows.batch_size(), rng_);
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
  int64_t steps_ = 0, idle_steps_ = 0;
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
      TensorDict again;
      detail::annotate_errors("check_env: after the state was saved and loaded, at step", step,
                              [&] { again = resumed->step(); });
      check_same(next, again, step,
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
