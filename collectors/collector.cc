#include <wick/collectors/collector.h>

#include <wick/collectors/detail/acting.h>
#include <wick/collectors/detail/step_record.h>
#include <wick/core/checks.h>
#include <wick/core/detail/generator.h>
#include <wick/core/detail/host.h>
#include <wick/envs/detail/env_wrapper.h>

#include <c10/util/ScopeExit.h>

namespace wick {
namespace {

constexpr const char* kFromEnv = "an environment that returns it";

using detail::as_rows_of;

/// A bool beside the leaves.
torch::Tensor are_all_finite(const TensorDict& steps) {
  std::vector<torch::Tensor> each;
  for (const auto& [key, leaf] : steps) {
    if (leaf.is_floating_point()) each.push_back(leaf.isfinite().all());
  }
  return torch::stack(each).all();
}

/// Copies of the observations in an environment's result, checked against the spec.
TensorDict own_observations(const TensorDict& result, const TensorDict& like, const EnvSpec& spec) {
  TensorDict copy({}, like.batch_size());
  for (const Key& key : spec.observation.keys()) {
    const torch::Tensor& expected = like.at(key);
    const torch::Tensor& leaf = required(result, key, kFromEnv);
    TORCH_CHECK_VALUE(leaf.sizes() == expected.sizes() && leaf.dtype() == expected.dtype() &&
                          leaf.device() == expected.device(),
                      "The environment gave \"", key, "\" as ", leaf.dtype(), " ", leaf.sizes(),
                      " on ", leaf.device(), ", and its spec says ", expected.dtype(), " ",
                      expected.sizes(), " on ", expected.device(), ".");
    copy.set(key, leaf.detach().clone());
  }
  return copy;
}

}  // namespace

Collector::Collector(std::shared_ptr<BatchedEnv> envs, std::shared_ptr<Policy> policy,
                     CollectorOptions options)
    : envs_(std::move(envs)), options_(options), rng_(options.seed, "exploration") {
  TORCH_CHECK_VALUE(envs_, "A collector needs environments.");
  detail::check_observation_names(envs_->spec());
  TORCH_CHECK_VALUE(options.steps > 0, "A collector's steps must be positive, found ",
                    options.steps, ".");
  set_policy(std::move(policy));
  state_spec_ = policy_->state_spec();
  const DeviceScope beside_envs(envs_->device());
  current_ = envs_->spec().observation.zero({envs_->size()});
  current_.set("is_init", torch::ones({envs_->size(), 1}, default_options().dtype(torch::kBool)));
  for (const auto& [key, leaf] : state_spec_.zero({envs_->size()})) {
    TORCH_CHECK_VALUE(!current_.contains(key),
                      "The policy's state and an observation are both named \"", key,
                      "\". Rename one.");
    current_.set(key, leaf);
  }
  returns_.resize(envs_->size());
  lengths_.resize(envs_->size());
}

void Collector::set_policy(std::shared_ptr<Policy> policy) {
  TORCH_CHECK_VALUE(policy, "A collector needs a policy.");
  TORCH_CHECK_VALUE(!policy_ || policy == policy_ || policy->state_spec().empty() ||
                        policy->state_spec() == state_spec_,
                    "The new policy remembers ", policy->state_spec(),
                    ", and this collector carries ", state_spec_, ". Make a new collector.");
  if (policy != policy_) runner_ = std::make_shared<detail::PolicyRunner>(policy);
  policy_ = std::move(policy);
}

std::string Collector::policy_shortfall() const { return runner_->compiler().shortfall(); }

TensorDict Collector::collect(std::optional<int64_t> steps) {
  TensorDict batch;
  collect_into(batch, steps);
  return batch;
}

void Collector::collect_into(TensorDict& batch, std::optional<int64_t> steps) {
  const int64_t length = steps.value_or(options_.steps);
  TORCH_CHECK_VALUE(length > 0, "A collector's steps must be positive, found ", length, ".");
  const torch::NoGradGuard no_grad;
  // After an exception the environments are part-way through a step, so they start afresh.
  if (!std::exchange(started_, false)) start();

  policy_->set_frames(options_.earlier_frames + frames_ * ranks_);
  detail::StepRecord record;
  const bool on_host = collect_rows(batch, length, record);
  if (!on_host) batch = collect_tensors(length, record);
  if (!on_host) raise_faults();  // The rollout has waited for the device already.
  count_episodes(batch, record);
  frames_ += length * envs_->size();
  policy_->set_frames(options_.earlier_frames + frames_ * ranks_);
  started_ = true;

  if (options_.storage_device) {
    batch = batch.to(*options_.storage_device);
  } else if (!on_host) {
    batch = batch.to(detail::device_of(*policy_, envs_->device()));
  }
}

void Collector::start() {
  const detail::GeneratorShare may_draw(envs_->device());
  current_.update(own_observations(envs_->reset_all(), current_, spec()));
  current_.set("is_init", torch::ones_like(current_.at("is_init")));
  for (const Key& key : state_spec_.keys()) current_.set(key, torch::zeros_like(current_.at(key)));
  std::ranges::fill(returns_, 0);
  std::ranges::fill(lengths_, 0);
}

TensorDict Collector::collect_tensors(int64_t steps, detail::StepRecord& record) {
  const EvalScope acting(*policy_);  // Once, so that each step finds nothing to change.
  const torch::Device env_device = envs_->device(),
                      policy_device = detail::device_of(*policy_, env_device);
  const auto action_shape = detail::join_sizes(envs_->size(), envs_->spec().action.shape());
  // Checking a step as it is taken would stall a device; there the whole rollout is checked.
  const bool check_now = env_device.is_cpu();

  std::vector<TensorDict> rows;
  for (int64_t t = 0; t < steps; ++t) {
    const detail::GeneratorShare may_draw(env_device);
    const int64_t frames = frames_ + t * envs_->size();
    if (check_now) detail::check_finite(current_, frames);
    const TensorDict decided =
        runner_->decide(current_.to(policy_device), options_.explore ? &rng_ : nullptr);
    const bool comes_back = env_device.is_cpu() && !policy_device.is_cpu();
    TensorDict row = current_;
    row.update(comes_back ? detail::download_with_flags(decided) : decided.to(env_device));
    const torch::Tensor action = required(row, policy_->action_key(), "a policy that sets it");
    TORCH_CHECK_VALUE(action.numel() == c10::multiply_integers(action_shape),
                      "The policy gave actions of shape ", action.sizes(), ", and ", envs_->size(),
                      " environments need ", envs_->spec().action, " each.");
    if (check_now) detail::check_finite({{{"action", action}}, {envs_->size()}}, frames);

    const TensorDict result = detail::void_discarded(
        envs_->step(action.reshape(action_shape).clone()).with_batch_size({envs_->size()}));
    const auto column = [&](const Key& key, torch::Dtype dtype) {
      return per_step(result, key, kFromEnv).unsqueeze(-1).to(dtype, false, true);
    };
    const torch::Tensor reward = column("reward", torch::kFloat),
                        terminated = column("terminated", torch::kBool);
    const torch::Tensor discard = result.contains("discard") ? column("discard", torch::kBool)
                                                             : torch::zeros_like(terminated);
    const torch::Tensor truncated = column("truncated", torch::kBool),
                        done = terminated | truncated;
    const TensorDict observations = own_observations(result, current_, spec());
    TensorDict outcome({{"next.reward", reward},
                        {"next.terminated", terminated},
                        {"next.truncated", truncated},
                        {"next.done", done}},
                       {envs_->size()});
    for (const auto& [key, leaf] : observations) outcome.set(Key("next") / key, leaf);
    if (check_now) detail::check_finite(outcome, frames);
    outcome.set("next.raw_reward",
                result.contains("raw_reward") ? column("raw_reward", torch::kFloat) : reward);
    outcome.set("next.discard", discard);
    rows.push_back(row.update(outcome));
    for (const auto& [key, state] : detail::next_state(row, state_spec_))
      current_.set(key, state.masked_fill(as_rows_of(done, state), 0));
    advance(observations, done);
  }

  const TensorDict batch = stack(rows, 1);
  const Keys extras = {"next.raw_reward", "next.discard"};
  const auto by_time = [&](const Key& key) { return batch.at(key).squeeze(-1).t().contiguous(); };
  TensorDict ends{{"reward", by_time(extras[0])},
                  {"discard", by_time(extras[1])},
                  {"done", by_time("next.done")}};
  if (!check_now) {
    Keys checked = current_.keys();
    checked.insert(checked.end(), {"next", policy_->action_key()});
    const TensorDict should_be_finite = batch.exclude(extras).select(checked);
    // The one wait of a rollout on a device.
    ends = detail::download_with_flags(ends.set("is_finite", are_all_finite(should_be_finite)));
    if (!ends.at("is_finite").item<bool>()) detail::check_finite(should_be_finite, frames_);
  }
  const std::span<const float> rewards = detail::elements(ends.at("reward"));
  const std::span<const bool> done = detail::elements<bool>(ends.at("done")),
                              discard = detail::elements<bool>(ends.at("discard"));
  for (size_t i = 0; i < rewards.size(); ++i) record.add(rewards[i], done[i], discard[i]);
  return batch.exclude(extras);
}

void Collector::advance(const TensorDict& next, const torch::Tensor& done) {
  current_.update(next).set("is_init", done);
  if (done.is_cpu() && !done.any().item<bool>()) return;
  const torch::Tensor mask = done.squeeze(-1);
  for (const auto& [key, first] : own_observations(envs_->reset(mask.clone()), current_, spec())) {
    current_.set(key, torch::where(as_rows_of(mask, first), first, next.at(key)));
  }
}

void Collector::count_episodes(TensorDict& batch, const detail::StepRecord& record) {
  using End = detail::StepRecord::End;
  const int64_t envs = envs_->size(), steps = batch.batch_size()[1];
  torch::Tensor discarded;
  for (int64_t t = 0, i = 0; t < steps; ++t) {
    for (int64_t env = 0; env < envs; ++env, ++i) {
      returns_[env] += record.rewards[i];
      ++lengths_[env];
      if (record.ends[i] == End::kNo) continue;
      if (record.ends[i] == End::kDone) {
        episodes_.add({returns_[env], lengths_[env], env});
      } else {
        if (!discarded.defined()) discarded = torch::zeros({envs, steps, 1}, torch::kBool);
        discarded[env].slice(0, std::max<int64_t>(t + 1 - lengths_[env], 0), t + 1).fill_(true);
      }
      returns_[env] = 0;
      lengths_[env] = 0;
    }
  }
  if (discarded.defined()) batch.set("discarded", discarded);
}

void Collector::expose(State& state) {
  state.add("rng", rng_);
  state.add("started", started_);
  state.add("frames", frames_);
  state.add("returns", returns_);
  state.add("lengths", lengths_);
  for (const auto& [key, leaf] : current_) state.add("current." + key.str(), leaf);
  state.add("envs", *envs_);
}

}  // namespace wick
