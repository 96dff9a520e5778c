#include <wick/envs/detail/joint_row.h>

#include <cmath>
#include <cstring>
#include <numeric>

namespace wick::detail {
namespace {

constexpr size_t kAgentColumns = 5;

size_t observations_of(const AgentGroup& group) {
  return std::ranges::distance(group.observation.begin(), group.observation.end());
}

template <class T>
T* own_element(const ObservationColumn& column, size_t place) {
  return reinterpret_cast<T*>(column.data) + place * column.count;
}

}  // namespace

JointRow::JointRow(std::shared_ptr<const MultiAgentSpec> spec) : spec_(std::move(spec)) {
  for (const AgentGroup& group : spec_->groups) {
    for (const auto& [key, leaf] : group.observation)
      columns_.push_back({key, leaf.dtype(), static_cast<size_t>(leaf.numel()), nullptr});
    for (size_t i = 0; i < kAgentColumns; ++i)
      columns_.push_back({"flag", torch::kBool, 1, nullptr});
  }
  size_t first_column = 0, first_action = 0;
  for (const AgentGroup& group : spec_->groups) {
    for (size_t place = 0; std::cmp_less(place, group.count); ++place) {
      agents_.push_back(
          {.name = spec_->name_of(std::ssize(agents_)),
           .group = &group,
           .place = place,
           .columns = std::span(columns_).subspan(first_column, observations_of(group)),
           .first_action = first_action});
      first_action += group.action.numel();
    }
    first_column += observations_of(group) + kAgentColumns;
  }
  actions_.resize(first_action);
  as_integers_.resize(first_action);
  scored_.resize(agents_.size());
  std::iota(scored_.begin(), scored_.end(), 0);
  if (!spec_->teams.empty()) scored_ = spec_->team_of(0);
}

void JointRow::place(std::span<const ObservationColumn> columns, size_t row) {
  const auto start = [&](size_t i) {
    return columns[i].data + row * columns[i].count * c10::elementSize(columns[i].dtype);
  };
  if (columns_[0].data == start(0)) return;
  for (size_t i = 0; i < columns_.size(); ++i) columns_[i].data = start(i);
  for (Agent& agent : agents_) {
    const ObservationColumn* flags = agent.columns.data() + agent.columns.size();
    agent.acts = own_element<bool>(flags[0], agent.place);
    agent.observed = own_element<bool>(flags[1], agent.place);
    agent.reward = own_element<float>(flags[2], agent.place);
    agent.terminated = own_element<bool>(flags[3], agent.place);
    agent.truncated = own_element<bool>(flags[4], agent.place);
    const auto mask = std::ranges::find(agent.columns, Key("action_mask"), &ObservationColumn::key);
    if (mask != agent.columns.end())
      agent.mask = {own_element<bool>(*mask, agent.place), mask->count};
  }
}

const JointRow::Agent& JointRow::agent(int64_t number) const {
  TORCH_CHECK_VALUE(number >= 0 && number < std::ssize(agents_), "There is no agent ", number,
                    ": they are numbered from 0 to ", agents_.size() - 1, ".");
  return agents_[number];
}

void JointRow::begin_episode() {
  for (Agent& agent : agents_) agent.acted = false;
}

void JointRow::begin_step(std::span<const float> actions) {
  std::ranges::copy(actions, actions_.begin());
  for (Agent& agent : agents_) {
    agent.acted = *agent.acts;
    if (agent.acted) take_action(agent);
  }
}

void JointRow::take_action(const Agent& agent) {
  const Spec& spec = agent.group->action;
  const std::span<float> own = std::span(actions_).subspan(agent.first_action, spec.numel());
  for (size_t i = 0; i < own.size(); ++i) {
    as_integers_[agent.first_action + i] = std::llrint(own[i]);
    if (!spec.low().empty()) own[i] = std::clamp(own[i], spec.low()[i], spec.high()[i]);
  }
  spec.round(own);
  std::span<bool> mask = agent.mask;
  check_choices(agent, spec, agent.first_action, mask);
}

// It takes the flags of these choices off the front of `mask`.
void JointRow::check_choices(const Agent& agent, const Spec& spec, size_t first,
                             std::span<bool>& mask) {
  if (spec.kind() == Spec::Kind::kComposite) {
    for (const Spec::Part& part : spec.parts())
      check_choices(agent, part.spec, std::exchange(first, first + part.spec.numel()), mask);
    return;
  }
  for (size_t i = 0; i < spec.counts().size(); ++i) {
    const bool is_one_hot = spec.kind() == Spec::Kind::kOneHot;
    const int64_t choice =
        is_one_hot ? Action(spec, &as_integers_[first]).index() : as_integers_[first + i];
    const int64_t index = is_one_hot ? choice : choice - spec.starts()[i];
    TORCH_CHECK_VALUE(index >= 0 && index < spec.counts()[i], "Agent ", agent.name,
                      " was given the action ", choice, ", which is outside ", spec, ".");
    if (mask.empty()) continue;
    TORCH_CHECK_VALUE(mask[index], "Agent ", agent.name, " was given the action ", choice,
                      ", which its action_mask does not allow. Have the policy or the script that "
                      "plays it obey the mask.");
    mask = mask.subspan(spec.counts()[i]);
  }
}

Action JointRow::action(int64_t number) const {
  const Agent& own = agent(number);
  TORCH_CHECK_VALUE(own.acted || std::ranges::any_of(agents_, &Agent::acted), "Agent ", own.name,
                    " has no action, because nobody acts in this step. Observe those who are to "
                    "act, and set out.terminated once all have left.");
  TORCH_CHECK_VALUE(own.acted, "Agent ", own.name,
                    " has no action, because it does not act in this step. Ask in.acts() first, or "
                    "give it an observation in the step before.");
  const Spec& spec = own.group->action;
  const int64_t* integers = &as_integers_[own.first_action];
  if (spec.is_discrete()) return {spec, integers};
  return {spec, &actions_[own.first_action], integers};
}

void JointRow::blank(const Agent& agent) {
  auto column = agent.columns.begin();
  for (const auto& [key, leaf] : agent.group->observation) {
    const size_t size = column->count * c10::elementSize(column->dtype);
    std::memset(column->data + agent.place * size, 0, size);
    if (leaf.is_discrete() && leaf.kind() != Spec::Kind::kOneHot)
      std::ranges::copy(leaf.starts(), own_element<int64_t>(*column, agent.place));
    ++column;
  }
}

double JointRow::finish(bool is_over) {
  for (const Agent& agent : agents_) {
    if (*agent.terminated || *agent.truncated) *agent.acts = false;
    if (!*agent.observed) blank(agent);
    if (agent.mask.empty()) continue;
    // Policies and losses also run on the rows of agents that do not act.
    std::span<bool> rest = agent.mask;
    for (const int64_t count : agent.group->action.counts()) {
      const std::span<bool> choices = std::exchange(rest, rest.subspan(count)).first(count);
      if (std::ranges::count(choices, true) > 0) continue;
      TORCH_CHECK_VALUE(!*agent.acts || is_over, "Agent ", agent.name,
                        " is to act, and its action_mask leaves it no legal action. Fill in the "
                        "mask with each observation, or add an action that passes.");
      std::ranges::fill(choices, true);
    }
  }
  TeamReward reward;
  for (const int64_t number : scored_) reward.add(agents_[number].acted, *agents_[number].reward);
  return reward.value();
}

}  // namespace wick::detail
