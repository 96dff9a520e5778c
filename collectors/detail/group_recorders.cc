#include <wick/collectors/detail/group_recorders.h>

#include <wick/core/detail/host.h>
#include <wick/modules/group_policy.h>

namespace wick::detail {
namespace {

template <class T>
std::vector<T> picked(c10::ArrayRef<T> all, const std::vector<int64_t>& rows) {
  std::vector<T> some;
  for (const int64_t row : rows) some.push_back(all[row]);
  return some;
}

TensorDict picked(const TensorDict& inputs, size_t count, const std::vector<int64_t>& rows) {
  if (inputs.empty() || rows.size() == count) return inputs;
  for (const auto& [key, leaf] : inputs) {
    TORCH_CHECK_VALUE(leaf.dim() > 0 && std::cmp_equal(leaf.size(0), count), "For ", count,
                      " ids, \"", key, "\" has the shape ", leaf.sizes(),
                      ". Give one row for each id.");
  }
  return inputs.with_batch_size({static_cast<int64_t>(count)}).take(rows);
}

}  // namespace

GroupRecorders::GroupRecorders(EnvSpec spec, std::vector<Group> groups,
                               const std::vector<std::shared_ptr<Policy>>& pool, uint64_t seed)
    : spec_(std::move(spec)), groups_(std::move(groups)), rng_(seed, "opponents") {
  for (const auto& lineup : pool) {
    auto& recorders = pool_.emplace_back();
    for (size_t group = 0; group < groups_.size(); ++group) {
      const std::shared_ptr<Policy>& policy = member(*lineup, group);
      // With no room for steps, it only acts and counts its episodes.
      const RecorderOptions options{
          .seed = rng_.bits(), .state = policy->state_spec(), .max_waiting = 0};
      recorders.push_back(
          std::make_unique<Recorder>(groups_[group].recorder->spec(), policy, options));
    }
  }
}

const std::shared_ptr<Policy>& GroupRecorders::member(const Policy& lineup, size_t group) const {
  const auto* own = dynamic_cast<const Lineup*>(&lineup);
  TORCH_CHECK_VALUE(own, "The opponents of an EmbeddedAgent must be Lineups.");
  const int64_t agent = groups_[group].agent;
  const size_t index = spec_.agents->group_of(agent);
  return own->policy(spec_.agents->groups[index].name, agent - spec_.agents->first_of(index));
}

size_t GroupRecorders::index_of(std::string_view group) const {
  if (group.empty() && groups_.size() == 1) return 0;
  const auto found = std::ranges::find(groups_, group, &Group::name);
  if (found != groups_.end()) return found - groups_.begin();
  std::vector<std::string> names;
  for (const Group& each : groups_) names.push_back(each.name);
  TORCH_CHECK_VALUE(!names[0].empty(), "This EmbeddedAgent has no groups. Leave out \"", group,
                    "\".");
  TORCH_CHECK_VALUE(false, "There is no group \"", group, "\". Name one of ",
                    c10::Join(", ", names), ".");
}

std::map<int64_t, GroupRecorders::Rows> GroupRecorders::rows_by_player(size_t group,
                                                                       c10::IntArrayRef ids) const {
  const std::scoped_lock lock(mutex_);
  std::map<int64_t, Rows> rows;
  for (int64_t row = 0; row < std::ssize(ids); ++row) {
    const auto found = places_.find({group, ids[row]});
    rows[found == places_.end() ? -1 : found->second.place].push_back(row);
  }
  return rows;
}

Recorder& GroupRecorders::player(size_t group, int64_t place) const {
  return place < 0 ? *groups_[group].recorder : *pool_.at(place)[group];
}

torch::Tensor GroupRecorders::act(std::string_view name, c10::IntArrayRef ids,
                                  const TensorDict& inputs, bool frozen) {
  const size_t group = index_of(name);
  if (pool_.empty()) return player(group, -1).act(ids, inputs, frozen);
  const Spec& action = player(group, -1).spec().action;
  const torch::Tensor all = host_empty(join_sizes(std::ssize(ids), action.shape()), action.dtype());
  for (const auto& [place, rows] : rows_by_player(group, ids)) {
    all.index_copy_(
        0, at::tensor(rows, torch::kLong),
        player(group, place)
            .act(picked(ids, rows), picked(inputs, ids.size(), rows), frozen && place < 0));
  }
  return all;
}

void GroupRecorders::observe(std::string_view name, c10::IntArrayRef ids,
                             c10::ArrayRef<Outcome> outcomes, const TensorDict& last_inputs) {
  const size_t group = index_of(name);
  if (pool_.empty() || ids.size() != outcomes.size())
    return player(group, -1).observe(ids, outcomes, last_inputs);
  for (const auto& [place, rows] : rows_by_player(group, ids)) {
    Recorder& own = player(group, place);
    own.observe(picked(ids, rows), picked(outcomes, rows), picked(last_inputs, ids.size(), rows));
    if (place < 0) continue;
    const std::scoped_lock lock(mutex_);
    for (const Episode& game : own.take_episodes()) {
      const int64_t met = places_.at({group, game.env}).id;
      const bool is_kept = place < std::ssize(opponents_->all) && met == opponents_->all[place].id;
      met_.push_back(is_kept ? met : Arena::kReplaced);
      scores_.push_back(game.total_reward < 0 ? 1 : game.total_reward == 0 ? 0.5F : 0);
    }
    for (const int64_t row : rows) {
      const Outcome& outcome = outcomes[row];
      if (outcome.terminated || outcome.truncated || outcome.discard)
        places_.erase({group, ids[row]});
    }
  }
}

bool GroupRecorders::draw_opponent(std::string_view name, c10::IntArrayRef ids) {
  const size_t group = index_of(name);
  TORCH_CHECK_VALUE(!pool_.empty(), "This EmbeddedAgent has no opponents. Make it with self-play.");
  const std::scoped_lock lock(mutex_);
  for (const int64_t id : ids) {
    TORCH_CHECK_VALUE(!places_.contains({group, id}) && !player(group, -1).is_under_way(id),
                      "Agent ", id,
                      " is in the middle of an episode. Draw its opponent before it first acts.");
  }
  const int64_t place = opponents_->draw(rng_);
  if (place < 0) return false;
  for (const int64_t id : ids) places_[{group, id}] = {place, opponents_->all[place].id};
  return true;
}

bool GroupRecorders::has_full_batch() const {
  return std::ranges::any_of(
      groups_, [](const Group& group) { return group.recorder->waiting() >= group.batch_frames; });
}

bool GroupRecorders::has_steps() const {
  return std::ranges::any_of(groups_,
                             [](const Group& group) { return group.recorder->waiting() > 0; });
}

int64_t GroupRecorders::skipped() const {
  int64_t count = 0;
  for (const Group& group : groups_) count += group.recorder->skipped();
  return count;
}

void GroupRecorders::share_frames() {
  int64_t frames = 0;
  for (const Group& group : groups_) frames = std::max(frames, group.recorder->frames());
  for (const Group& group : groups_) group.recorder->set_frames(frames);
}

void GroupRecorders::collect_into(TensorDict& batch, std::optional<int64_t> /*steps*/) {
  const std::scoped_lock lock(mutex_);
  const int64_t games = std::ssize(met_);
  batch = TensorDict({}, {1, games});
  if (games == 0) return;
  batch.set("next.opponent", at::tensor(std::exchange(met_, {}), torch::kLong).unsqueeze(0))
      .set("next.score", at::tensor(std::exchange(scores_, {}), torch::kFloat).unsqueeze(0))
      .set("next.done", torch::ones({1, games}, torch::kBool));
}

void GroupRecorders::set_run_progress(const RunProgress& progress) {
  if (!progress.opponents) return;
  // Only this thread writes `opponents_`.
  for (size_t place = 0; place < progress.opponents->all.size(); ++place) {
    const std::shared_ptr<Policy>& lineup = progress.opponents->all[place].policy;
    if (opponents_ && place < opponents_->all.size() && opponents_->all[place].policy == lineup)
      continue;
    for (size_t group = 0; group < groups_.size(); ++group)
      pool_.at(place)[group]->set_policy(member(*lineup, group));
  }
  const std::scoped_lock lock(mutex_);
  opponents_ = progress.opponents;
}

void GroupRecorders::restart() {
  for (const Group& group : groups_) group.recorder->restart();
  for (const auto& recorders : pool_) {
    for (const auto& recorder : recorders) recorder->restart();
  }
  const std::scoped_lock lock(mutex_);
  places_.clear();
}

// Each group's own Recorder is saved by its trainer.
void GroupRecorders::expose(State& state) {
  for (size_t place = 0; place < pool_.size(); ++place) {
    for (size_t group = 0; group < groups_.size(); ++group)
      state.add(c10::str("pool.", place, ".", group), *pool_[place][group]);
  }
  const auto save = [this] {
    const std::scoped_lock lock(mutex_);
    std::vector<int64_t> places;
    for (const auto& [who, drawn] : places_)
      places.insert(places.end(), {who.first, who.second, drawn.place, drawn.id});
    State own;
    own.add("rng", rng_);
    own.add("places", at::tensor(places, torch::kLong));
    own.add("met", met_);
    own.add("scores", scores_);
    return own.tensors();
  };
  const auto prepare = [this](const NamedTensors& saved) -> std::function<void()> {
    const auto size_of = [&](const char* name) {
      return saved.contains(name) ? saved.at(name).numel() : 0;
    };
    std::vector<int64_t> places(size_of("places") / 4 * 4), met(size_of("met"));
    std::vector<float> scores(met.size());
    Rng rng;
    State own;
    own.add("rng", rng);
    own.add("places", places);
    own.add("met", met);
    own.add("scores", scores);
    own.load(saved);
    return [this, places, met, scores, rng] {
      places_.clear();
      for (size_t i = 0; i < places.size(); i += 4)
        places_[{places[i], places[i + 1]}] = {places[i + 2], places[i + 3]};
      met_ = met;
      scores_ = scores;
      rng_ = rng;
    };
  };
  state.add_custom("games", {save, prepare});
}

}  // namespace wick::detail
