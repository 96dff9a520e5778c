#include <wick/collectors/detail/trajectories.h>

#include <wick/core/detail/host.h>

namespace wick::detail {

int64_t Trajectories::counted(const Track& track) const {
  return std::ssize(track.steps) >= min_length_ ? std::ssize(track.steps) : 0;
}

void Trajectories::complete(Track& track, AgentRow next, bool terminated) {
  Step step = std::exchange(track.open, {});
  if (!step.now) return;
  // Nothing is bootstrapped from a terminal observation, so any will do.
  step.next = std::move(next);
  if (!step.next && terminated) step.next = step.now;
  if (!step.next) return;
  step.terminated = terminated;
  waiting_ -= counted(track);
  track.steps.push_back(std::move(step));
  waiting_ += counted(track);
}

void Trajectories::release(Track& track) {
  if (track.steps.empty()) return;
  waiting_ += std::ssize(track.steps) - counted(track);
  track.steps.back().truncated = !track.steps.back().terminated;
  std::ranges::move(track.steps, std::back_inserter(released_));
  track.steps.clear();
}

void Trajectories::decide(int64_t id, AgentRow row, bool exploring, bool learnt_from) {
  Track& track = tracks_[id];
  if (track.open.now) complete(track, row, false);
  ++track.length;
  track.whole = track.whole && exploring;
  if (!learnt_from) return release(track);
  track.open = {.now = std::move(row)};  // Without the rewards of decisions that were not kept.
}

void Trajectories::observe(int64_t id, const Outcome& outcome, AgentRow last, bool acts_next) {
  const auto found = tracks_.find(id);
  if (found == tracks_.end()) return;
  Track& track = found->second;
  if (outcome.discard) {
    waiting_ -= counted(track);
  } else {
    track.open.reward += outcome.reward;
    track.total += outcome.reward;
    const bool ends = outcome.terminated || outcome.truncated;
    if (ends || acts_next) complete(track, std::move(last), outcome.terminated);
    if (!ends) return;
    release(track);
    if (track.whole) episodes_.add({track.total, track.length, id});
  }
  tracks_.erase(found);
}

void Trajectories::abandon(int64_t id) {
  if (auto track = tracks_.extract(id)) release(track.mapped());
}

void Trajectories::abandon() {
  for (auto& [id, track] : tracks_) release(track);
  tracks_.clear();
}

TensorDict Trajectories::as_batch(const std::vector<Step>& steps) const {
  const int64_t count = std::ssize(steps);
  const torch::Tensor reward = host_empty({count, 1}, torch::kDouble),
                      terminated = host_empty({count, 1}, torch::kBool),
                      truncated = host_empty({count, 1}, torch::kBool);
  const std::span<double> rewards = elements<double>(reward);
  const std::span<bool> terminations = elements<bool>(terminated),
                        truncations = elements<bool>(truncated);
  std::vector<const AgentRow*> now(count), next(count);
  for (size_t i = 0; const Step& step : steps) {
    rewards[i] = step.reward;
    terminations[i] = step.terminated;
    truncations[i] = step.truncated;
    now[i] = &step.now;
    next[i++] = step.next ? &step.next : &step.now;
  }
  TensorDict batch = gather_rows(now, now[0]->all->keys());
  for (const auto& [key, leaf] : gather_rows(next, observations_))
    batch.set(Key("next") / key, leaf);
  return batch.set("next.reward", reward)
      .set("next.terminated", terminated)
      .set("next.truncated", truncated)
      .set("next.done", terminated | truncated);
}

TensorDict Trajectories::take_steps() {
  for (auto& [id, track] : tracks_) {
    if (counted(track) > 0) release(track);
  }
  TORCH_CHECK_VALUE(waiting_ > 0, "No step is complete yet. One is when its agent acts again.");
  TensorDict batch = as_batch(released_);
  released_.clear();
  batch.set("next.reward", batch.at("next.reward").to(torch::kFloat));
  return batch.reshape({1, std::exchange(waiting_, 0)});
}

// The steps are saved as one batch: the released ones, then each track's, with its open one last.
NamedTensors Trajectories::save() const {
  std::vector<Step> steps = released_;
  std::vector<int64_t> counts;
  std::vector<double> totals;
  for (const auto& [id, track] : tracks_) {
    std::ranges::copy(track.steps, std::back_inserter(steps));
    if (track.open.now) steps.push_back(track.open);
    counts.insert(counts.end(), {id, std::ssize(track.steps), track.open.now ? 1 : 0, track.length,
                                 track.whole ? 1 : 0});
    totals.push_back(track.total);
  }
  NamedTensors saved{{"released", torch::tensor(std::ssize(released_))},
                     {"tracks", at::tensor(counts, torch::kLong)},
                     {"totals", at::tensor(totals, torch::kDouble)}};
  if (steps.empty()) return saved;
  for (const auto& [key, leaf] : as_batch(steps)) saved["steps." + key.str()] = leaf;
  return saved;
}

void Trajectories::load(const NamedTensors& saved) {
  const auto part = [&](const char* name) {
    TORCH_CHECK_VALUE(saved.contains(name), "The saved trajectories have no \"", name, "\".");
    return saved.at(name).cpu();
  };
  TensorDict all({}, {saved.contains("steps.is_init") ? part("steps.is_init").size(0) : 0});
  for (const auto& [name, tensor] : saved) {
    if (name.starts_with("steps.")) all.set(name.substr(6), tensor.cpu().clone());
  }
  const auto now = std::make_shared<const TensorDict>(all);
  const auto next = std::make_shared<const TensorDict>(all.empty() ? all : all.nested("next"));
  int64_t row = -1;
  const auto take = [&](int64_t count) {
    std::vector<Step> steps;
    while (std::ssize(steps) < count) {
      ++row;
      steps.push_back({{now, row},
                       {next, row},
                       next->at("reward")[row].item<double>(),
                       next->at("terminated")[row].item<bool>(),
                       next->at("truncated")[row].item<bool>()});
    }
    return steps;
  };
  released_ = take(part("released").item<int64_t>());
  waiting_ = std::ssize(released_);
  const torch::Tensor table = part("tracks").view({-1, 5}), totals = part("totals");
  const auto counts = table.accessor<int64_t, 2>();
  for (int64_t i = 0; i < counts.size(0); ++i) {
    Track& track = tracks_[counts[i][0]];
    track.steps = take(counts[i][1]);
    if (counts[i][2] != 0) track.open = take(1)[0];
    track.length = counts[i][3];
    track.whole = counts[i][4] != 0;
    track.total = totals[i].item<double>();
    waiting_ += counted(track);
  }
}

void Trajectories::expose(State& state) {
  const auto prepare = [this](const NamedTensors& saved) -> std::function<void()> {
    Trajectories loaded(observations_, min_length_);
    loaded.load(saved);
    return [this, loaded] { *this = loaded; };
  };
  state.add_custom("", {[this] { return save(); }, prepare});
}

}  // namespace wick::detail
