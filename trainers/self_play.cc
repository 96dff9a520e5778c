#include <wick/trainers/self_play.h>

#include <wick/core/detail/host.h>
#include <wick/trainers/training_run.h>

namespace wick {
namespace {

/// Lets older games fade, so that the tally is of at most so many.
void fade(detail::Tally& tally, double games) {
  if (tally.games <= games) return;
  tally = {tally.points * games / tally.games, games};
}

}  // namespace

void SelfPlay::Entry::expose(State& state) {
  state.add("policy", *policy);
  state.add("id", id);
  state.add("rating", rating);
  state.add("points", tally.points);
  state.add("games", tally.games);
}

SelfPlay::SelfPlay(std::shared_ptr<Policy> policy, SelfPlayOptions options)
    : policy_(not_null(std::move(policy), "Self-play needs a policy.")),
      options_(checked(std::move(options))) {
  for (const auto& [name, opponent] : options_.opponents) {
    TORCH_CHECK_VALUE(opponent, "The opponent \"", name, "\" is null.");
    opponent->eval();
    Entry& entry = pool_.emplace_back();
    entry.policy = opponent;
    entry.id = std::ssize(pool_) - 1;
  }
  frozen_copy();  // So that a policy which cannot be cloned is refused before the run.
}

std::shared_ptr<Policy> SelfPlay::frozen_copy() const {
  std::shared_ptr<Policy> copy = wick::clone(policy_);
  copy->eval();
  return copy;
}

void SelfPlay::add_version() {
  for (Entry& entry : pool_) fade(entry.tally, entry.tally.games / 2);
  if (added_ < options_.pool) pool_.emplace_back();
  Entry& entry = versions()[added_ % options_.pool];
  entry.policy = frozen_copy();
  entry.id = std::ssize(options_.opponents) + added_++;
  entry.rating = rating_;
  entry.tally = {};
}

double SelfPlay::weight_of(const Entry& entry) const {
  // Every opponent is still met now and then, or its tally could not show that it is hard again.
  constexpr double kLeastHard = 0.01, kRecentDecay = 0.7;
  const int64_t given = std::ssize(options_.opponents);
  if (options_.draw == SelfPlayOptions::Draw::kHard)
    return std::pow(1 - entry.tally.score(), 2) + kLeastHard;
  if (options_.draw == SelfPlayOptions::Draw::kUniform || entry.id < given) return 1;
  return std::pow(kRecentDecay, given + added_ - 1 - entry.id);
}

void SelfPlay::before_batch(TrainingRun& run) {
  if (run.frames() >= due_at_) {
    add_version();
    due_at_ = (run.frames() / options_.every_frames + 1) * options_.every_frames;
  }
  Opponents opponents{.mirror = options_.mirror};
  for (const Entry& entry : pool_)
    opponents.all.push_back({entry.policy, weight_of(entry), entry.id});
  run.set_opponents(std::make_shared<const Opponents>(std::move(opponents)));
}

void SelfPlay::after_collect(TrainingRun& run, TensorDict& batch) {
  constexpr const char* kWriter = "an Arena around the environments";
  const auto column = [&](const char* key) {
    return per_step(batch, key, kWriter).cpu().contiguous();
  };
  const torch::Tensor done = column("next.done"), opponent = column("next.opponent"),
                      score = column("next.score");
  const torch::Tensor discarded =
      batch.find("discarded") ? column("discarded") : torch::zeros_like(done);
  std::vector<double> totals(2 * pool_.size());  // The points and the games against each.
  for (int64_t i = 0; i < batch.numel(); ++i) {
    if (!detail::elements<bool>(done)[i] || detail::elements<bool>(discarded)[i]) continue;
    ++ended_;
    if (detail::elements<int64_t>(opponent)[i] == Arena::kReplaced) ++unrated_;
    const auto met = std::ranges::find(pool_, detail::elements<int64_t>(opponent)[i], &Entry::id);
    if (met == pool_.end()) continue;
    totals[2 * (met - pool_.begin())] += detail::elements(score)[i];
    totals[2 * (met - pool_.begin()) + 1] += 1;
  }
  run.ranks().sum(totals);
  if (ended_ >= 100 && 4 * unrated_ > ended_ && !std::exchange(has_noted_, true))
    run.note(
        "many games outlast their opponent's time in the pool, and are not rated. Raise "
        "self_play.every_frames or self_play.pool");

  constexpr double kRecentGames = 200;
  for (size_t i = 0; i < pool_.size(); ++i) {
    for (detail::Tally* tally : {&pool_[i].tally, &unlogged_}) {
      tally->points += totals[2 * i];
      tally->games += totals[2 * i + 1];
    }
    fade(pool_[i].tally, std::max(kRecentGames, totals[2 * i + 1]));
  }
  std::vector<std::pair<double, detail::Tally>> against;
  for (const Entry& version : versions()) against.emplace_back(version.rating, version.tally);
  rating_ = detail::rating_from(against);
}

void SelfPlay::add_metrics(TrainingRun& /*run*/, Metrics& row) {
  row["self_play/rating"] = rating_;
  row["self_play/versions"] = static_cast<double>(versions().size());
  const detail::Tally tally = std::exchange(unlogged_, {});
  if (tally.games > 0) row["self_play/score"] = tally.points / tally.games;
  for (size_t i = 0; i < options_.opponents.size(); ++i) {
    const detail::Tally& own = pool_[i].tally;
    if (own.games == 0) continue;
    const std::string& name = options_.opponents[i].first;
    row["self_play/score/" + name] = own.points / own.games;
    row["self_play/rating/" + name] = rating_ - own.lead();
  }
}

void SelfPlay::expose(State& state) {
  state.add("added", added_);
  state.add("due_at", due_at_);
  state.add("rating", rating_);
  state.add_check([this](const NamedTensors& saved) {
    if (!saved.contains("added")) return;
    const auto has = [&](int64_t place) { return saved.contains(c10::str("pool.", place, ".id")); };
    const int64_t size =
        std::ssize(options_.opponents) + std::min(saved.at("added").item<int64_t>(), options_.pool);
    TORCH_CHECK_VALUE((size == 0 || has(size - 1)) && !has(size),
                      "The saved pool has another size. Keep the pool's size and its opponents.");
  });
  const auto state_of = [](std::vector<Entry>& pool) {
    State all;
    for (size_t i = 0; i < pool.size(); ++i) all.add(std::to_string(i), pool[i]);
    return all;
  };
  const auto prepare = [this, state_of](const NamedTensors& saved) -> std::function<void()> {
    std::vector<Entry> loaded;
    while (saved.contains(c10::str(loaded.size(), ".id"))) {
      const size_t place = loaded.size();
      loaded.emplace_back().policy =
          place < options_.opponents.size() ? wick::clone(pool_[place].policy) : frozen_copy();
    }
    state_of(loaded).load(saved);
    return [this, loaded] { pool_ = loaded; };
  };
  state.add_custom("pool", {[this, state_of] { return state_of(pool_).tensors(); }, prepare});
}

}  // namespace wick
