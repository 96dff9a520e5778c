#include <wick/collectors/arena.h>

#include <wick/collectors/detail/acting.h>
#include <wick/core/checks.h>
#include <wick/core/detail/host.h>

#include <c10/util/hash.h>
#include <c10/util/irange.h>

#include <numeric>

namespace wick {
namespace {

EnvSpec arena_spec(BatchedEnv& inner) {
  EnvSpec spec = inner.spec();
  TORCH_CHECK_VALUE(spec.agents, "Opponents need an environment of several agents.");
  TORCH_CHECK_VALUE(inner.device().is_cpu() && dynamic_cast<HostEnvs*>(&inner),
                    "Opponents need environments in host memory, such as an EnvBatch.");
  spec.observation.set("opponent", Spec::unbounded({1}, torch::kLong));
  spec.observation.set("score", Spec::unbounded({1}));
  return spec;
}

}  // namespace

int64_t Opponents::draw(Rng& rng) const {
  if (all.empty() || rng.uniform() < mirror) return -1;
  double total = 0;
  for (const Opponent& opponent : all) total += opponent.weight;
  double left = rng.uniform() * total;
  int64_t place = 0;
  while (place + 1 < std::ssize(all) && left >= all[place].weight) left -= all[place++].weight;
  return place;
}

Arena::Arena(std::shared_ptr<BatchedEnv> inner, const ArenaOptions& options)
    : EnvWrapper{arena_spec(*inner), false, std::move(inner)},
      agents_(*spec().agents),
      options_(options),
      sides_(agents_.sides()),
      side_of_(agents_.count()),
      first_action_{0},
      inner_acts_(agents_, wrapped_host()->rows().observation, "acts"),
      own_acts_(agents_, rows().observation, "acts"),
      rewards_(agents_, wrapped_host()->rows().observation, "reward"),
      shown_id_(detail::elements<int64_t>(rows().observation.at("opponent"))),
      score_(detail::elements(rows().observation.at("score"))),
      rng_(options.seed, "opponents"),
      place_(size(), -1),
      id_(size(), -1),
      side_(size()),
      acted_(size() * agents_.count()),
      is_first_(size()),
      returns_(size() * (sides_.size() + agents_.groups.size())),
      memory_(detail::host_empty({size(), 0})),
      logged_(size()),
      hashes_(size()) {
  const int64_t side = options.side.value_or(0);
  TORCH_CHECK_VALUE(side >= 0 && side < std::ssize(sides_), "There are ", sides_.size(),
                    " sides, so none is number ", side, ".");
  for (int64_t index = 0; index < std::ssize(sides_); ++index) {
    for (const int64_t agent : sides_[index]) side_of_[agent] = index;
  }
  for (const AgentGroup& group : agents_.groups) {
    for (int64_t i = 0; i < group.count; ++i)
      first_action_.push_back(first_action_.back() + group.action.numel());
  }
  std::iota(side_.begin(), side_.end(), -1);  // So that they do not all start on one side.
  take_opponents(options.opponents ? options.opponents : std::make_shared<const Opponents>(),
                 false);
}

void Arena::take_opponents(std::shared_ptr<const Opponents> opponents, bool clones) {
  TORCH_CHECK_VALUE(opponents->all.empty() || sides_.size() > 1,
                    "Opponents need at least two agents, and this environment has one.");
  runners_.resize(opponents->all.size());
  for (size_t place = 0; place < runners_.size(); ++place) {
    const Opponent& opponent = opponents->all[place];
    TORCH_CHECK_VALUE(opponent.policy, "An opponent needs a policy.");
    if (runners_[place] && options_.opponents->all[place].policy == opponent.policy) continue;
    runners_[place] = std::make_shared<detail::PolicyRunner>(clones ? wick::clone(opponent.policy)
                                                                    : opponent.policy);
  }
  options_.opponents = std::move(opponents);
  widen_memory();
  // One that takes over a game does not know how it began, and its result counts for nobody.
  for (int64_t env = 0; env < std::ssize(place_); ++env) {
    if (place_[env] < 0) continue;
    const bool is_gone = place_[env] >= std::ssize(runners_);
    if (!is_gone && (id_[env] < 0 || options_.opponents->all[place_[env]].id == id_[env])) continue;
    id_[env] = kReplaced;
    memory_[env].zero_();
    if (!is_gone) continue;
    place_[env] = std::ssize(runners_) - 1;
    take_observation(env);
  }
}

void Arena::widen_memory() {
  for (const auto& runner : runners_) {
    int64_t width = 0;
    for (const auto& [key, leaf] : runner->policy().state_spec()) width += leaf.numel();
    if (width > memory_.size(1))
      memory_ = torch::constant_pad_nd(memory_, {0, width - memory_.size(1)});
  }
}

void Arena::set_run_progress(const RunProgress& now) {
  EnvWrapper::set_run_progress(now);
  if (now.opponents) take_opponents(now.opponents, true);
}

bool Arena::is_opposed(int64_t env, int64_t agent) const {
  return place_[env] >= 0 && side_of_[agent] != side_[env];
}

void Arena::take_observation(int64_t env) {
  auto own = rows().observation.begin();
  for (const auto& [key, leaf] : wrapped_host()->rows().observation) {
    const size_t width = leaf.nbytes() / place_.size();
    detail::copy_bytes(detail::bytes(leaf) + env * width,
                       detail::bytes((own++)->value) + env * width, width);
  }
  shown_id_[env] = id_[env];
  score_[env] = 0;
  for (int64_t agent = 0; agent < std::ssize(side_of_); ++agent) {
    if (is_opposed(env, agent)) own_acts_(env, agent) = false;
  }
}

void Arena::reset_rows(std::span<const bool> mask) {
  wrapped_host()->reset_rows(mask);
  const int64_t totals = std::ssize(returns_) / size(), width = memory_.size(1);
  for (int64_t env = 0; env < std::ssize(mask); ++env) {
    if (!mask[env]) continue;
    place_[env] = options_.opponents->draw(rng_);
    id_[env] = place_[env] < 0 ? -1 : options_.opponents->all[place_[env]].id;
    side_[env] = options_.side.value_or((side_[env] + 1) % std::ssize(sides_));
    is_first_[env] = 1;
    hashes_[env] = 0;
    std::fill_n(returns_.begin() + env * totals, totals, 0);
    std::ranges::fill(detail::elements(memory_).subspan(env * width, width), 0);
    take_observation(env);
  }
}

void Arena::play(size_t opponent) {
  detail::PolicyRunner& runner = *runners_[opponent];
  const CompositeSpec state = runner.policy().state_spec();
  const int64_t count = std::ssize(side_of_);
  std::vector<int64_t> envs;
  for (int64_t env = 0; env < std::ssize(place_); ++env) {
    if (std::cmp_not_equal(place_[env], opponent)) continue;
    bool is_needed = !state.empty();  // It must also see its agents leave.
    for (int64_t agent = 0; agent < count; ++agent)
      is_needed |= is_opposed(env, agent) && inner_acts_(env, agent);
    if (is_needed) envs.push_back(env);
  }
  if (envs.empty()) return;

  const int64_t games = std::ssize(envs);
  TensorDict step = wrapped_host()->rows().observation.take(envs);
  const detail::AgentColumn<bool> acts(agents_, step, "acts");
  const torch::Tensor is_init = detail::host_empty({games, 1}, torch::kBool);
  for (int64_t row = 0; row < games; ++row) {
    detail::elements<bool>(is_init)[row] = is_first_[envs[row]] != 0;
    for (int64_t agent = 0; agent < count; ++agent)
      acts(row, agent) &= is_opposed(envs[row], agent);
  }
  step.set("is_init", is_init);
  const torch::Tensor index = state.empty() ? torch::Tensor() : at::tensor(envs, torch::kLong);
  for (int64_t first = 0; const auto& [key, leaf] : state) {
    const torch::Tensor own =
        memory_.narrow(1, std::exchange(first, first + leaf.numel()), leaf.numel());
    step.set(
        key,
        own.index_select(0, index).view(detail::join_sizes(games, leaf.shape())).to(leaf.dtype()));
  }

  Rng* const rng = options_.opponents->all[opponent].explores ? &rng_ : nullptr;
  const TensorDict beside = step.to(detail::device_of(runner.policy(), torch::kCPU));
  step.update(detail::download_with_flags(runner.decide(beside, rng, /*any_rows=*/true)));

  for (int64_t first = 0; const auto& [key, leaf] : detail::next_state(step, state)) {
    const torch::Tensor flat = leaf.reshape({games, -1}).to(torch::kFloat);
    memory_.narrow(1, std::exchange(first, first + flat.size(1)), flat.size(1))
        .index_copy_(0, index, flat);
  }
  const torch::Tensor chosen = step.at(runner.policy().action_key()).to(torch::kFloat).contiguous();
  const int64_t width = first_action_.back();
  TORCH_CHECK_VALUE(chosen.numel() == games * width, "An opponent gave actions of shape ",
                    chosen.sizes(), ", and the joint action is ", spec().action, ".");
  for (int64_t row = 0; row < games; ++row) {
    for (int64_t agent = 0; agent < count; ++agent) {
      if (!acts(row, agent)) continue;
      std::copy_n(&detail::elements(chosen)[row * width + first_action_[agent]],
                  first_action_[agent + 1] - first_action_[agent],
                  &detail::elements(rows().action)[envs[row] * width + first_action_[agent]]);
    }
  }
}

void Arena::step_rows() {
  const torch::NoGradGuard no_grad;
  for (size_t opponent = 0; opponent < runners_.size(); ++opponent) play(opponent);
  const int64_t count = std::ssize(side_of_), width = first_action_.back();
  const std::span<const float> actions = detail::elements(rows().action);
  for (int64_t env = 0; env < std::ssize(place_); ++env) {
    is_first_[env] = 0;
    for (int64_t agent = 0; agent < count; ++agent) {
      acted_[env * count + agent] = inner_acts_(env, agent) ? 1 : 0;
      if (!evaluation_ || !inner_acts_(env, agent)) continue;
      for (int64_t i = first_action_[agent]; i < first_action_[agent + 1]; ++i)
        hashes_[env] = c10::get_hash(hashes_[env], actions[env * width + i]);
    }
  }
  step_wrapped_host();
  for (int64_t env = 0; env < std::ssize(place_); ++env) {
    take_observation(env);
    if (!rows().discard[env]) count_step(env);
  }
}

void Arena::count_step(int64_t env) {
  const int64_t count = std::ssize(side_of_), sides = std::ssize(sides_);
  const std::span<double> returns = std::span(returns_).subspan(
      env * (sides + agents_.groups.size()), sides + agents_.groups.size());
  const auto reward_of = [&](const auto& agents) {
    TeamReward reward;
    for (const int64_t agent : agents)
      reward.add(acted_[env * count + agent] != 0, rewards_(env, agent));
    return reward.value();
  };
  for (int64_t side = 0; side < sides; ++side) returns[side] += reward_of(sides_[side]);
  for (size_t group = 0; group < agents_.groups.size(); ++group)
    returns[sides + group] +=
        reward_of(c10::irange(agents_.first_of(group), agents_.first_of(group + 1)));
  const Rows& all = rows();
  if (!runners_.empty())
    all.reward[env] = all.raw_reward[env] = static_cast<float>(reward_of(sides_[side_[env]]));
  if (!all.terminated[env] && !all.truncated[env]) return;

  const double own = returns[side_[env]];
  const auto others = returns.first(sides);
  const auto beaten =
      static_cast<float>(std::ranges::count_if(others, [&](double other) { return other < own; }));
  const auto tied = static_cast<float>(std::ranges::count(others, own) - 1);
  score_[env] = (beaten + tied / 2) / static_cast<float>(std::max<int64_t>(sides - 1, 1));
  if (evaluation_) log_episode(env, returns);
}

void Arena::log_episode(int64_t env, std::span<const double> returns) {
  Metrics& logged = logged_[env].emplace_back();
  if (place_[env] >= 0) {
    const bool has_won = score_[env] == 1;
    const bool has_lost = returns[side_[env]] < std::ranges::max(returns.first(sides_.size()));
    logged = {{"win", has_won ? 1 : 0},
              {"draw", !has_won && !has_lost ? 1 : 0},
              {"loss", has_lost ? 1 : 0}};
    if (sides_.size() > 2) logged["score"] = score_[env];
  }
  const std::span<const double> group_returns = returns.subspan(sides_.size());
  for (size_t group = 0; group_returns.size() > 1 && group < group_returns.size(); ++group)
    logged["return/" + agents_.groups[group].name] = group_returns[group];
  games_.insert(c10::get_hash(hashes_[env], score_[env]));
}

void Arena::set_evaluation(bool evaluation) {
  EnvWrapper::set_evaluation(evaluation);
  evaluation_ = evaluation;
  for (std::deque<Metrics>& ended : logged_) ended.clear();
  if (evaluation) games_.clear();
}

Metrics Arena::take_episode_metrics(int64_t env) {
  Metrics all = EnvWrapper::take_episode_metrics(env);
  std::deque<Metrics>& ended = logged_.at(env);
  if (ended.empty()) return all;
  for (const auto& [name, value] : ended.front()) all[name] = value;
  ended.pop_front();
  return all;
}

void Arena::expose(State& state) {
  EnvWrapper::expose(state);
  state.add("rng", rng_);
  state.add("place", place_);
  state.add("id", id_);
  state.add("side", side_);
  state.add("is_first", is_first_);
  state.add("returns", returns_);
  const auto prepare = [this](const NamedTensors& saved) -> std::function<void()> {
    TORCH_CHECK_VALUE(
        saved.contains("") && saved.at("").dim() == 2 && saved.at("").size(0) == size(),
        "The opponents' saved memory does not fit these environments.");
    return [this, memory = saved.at("").to(torch::kCPU, torch::kFloat, false, true)] {
      memory_ = memory;
      widen_memory();
    };
  };
  state.add_custom("memory", {[this] { return NamedTensors{{"", memory_}}; }, prepare});
}

}  // namespace wick
