#include <wick/modules/group_policy.h>

#include <wick/core/checks.h>
#include <wick/core/detail/host.h>
#include <wick/envs/multi_agent_spec.h>

namespace wick {
namespace {

Key group_action_key(const std::string& group, const GroupPolicy::Policies& policies) {
  TORCH_CHECK_VALUE(!policies.empty() && std::ranges::count(policies, nullptr) == 0, "The group \"",
                    group, "\" needs a policy.");
  return Key(group) / policies[0]->action_key();
}

void forget_leavers(TensorDict& agents, const Keys& memory) {
  if (!agents.contains("terminated")) return;
  const torch::Tensor has_left = agents.at("terminated") | agents.at("truncated");
  for (const Key& key : memory)
    agents.set(key, agents.at(key).masked_fill(detail::as_rows_of(has_left, agents.at(key)), 0));
}

}  // namespace

Key key_in_group(const std::string& group, const Key& key) {
  return key.is_under("next") ? Key("next") / group / key.below("next") : Key(group) / key;
}

TensorDict agent_steps(const TensorDict& joint, const std::string& group, int64_t count) {
  TORCH_CHECK_VALUE(joint.contains(group), "Expected the steps of the group \"", group,
                    "\" under its name, found only ", joint.keys(),
                    ". For one agent's observations, use Lineup::policy.");
  const c10::DimVector size = detail::join_sizes(joint.batch_size(), count);
  const torch::Tensor places =
      torch::arange(count, torch::dtype(torch::kLong).device(joint.begin()->value.device()));
  TensorDict agents({{"agent", places.expand(size)}}, size);
  for (const auto& [key, leaf] : joint) {
    if (key.levels().size() > (key.is_under("next") ? 2 : 1)) continue;
    agents.set(key, leaf.unsqueeze(joint.dim())
                        .expand(detail::join_sizes(size, leaf.sizes().slice(joint.dim()))));
  }
  const Key now = group, next = Key("next") / group;
  if (joint.contains(next)) agents.set("next.agent", agents.at("agent"));
  for (const auto& [key, leaf] : joint) {
    if (key.is_under(now)) agents.set(key.below(now), leaf);
    if (key.is_under(next)) agents.set(Key("next") / key.below(next), leaf);
  }
  return agents;
}

GroupPolicy::GroupPolicy(std::string group, int64_t count, Policies policies)
    : Policy(group_action_key(group, policies)),
      group_(std::move(group)),
      count_(count),
      policies_(std::move(policies)) {
  TORCH_CHECK_VALUE(count > 0 && (policies_.size() == 1 || std::ssize(policies_) == count),
                    "The group \"", group_, "\" has ", count, " agents and ", policies_.size(),
                    " policies. Give one for all, or one for each.");
  for (size_t i = 0; i < policies_.size(); ++i) {
    TORCH_CHECK_VALUE(policies_[i]->state_spec() == policies_[0]->state_spec(),
                      "The policies of \"", group_,
                      "\" must remember alike. Put those that differ in another group.");
    register_module(std::to_string(i), policies_[i]);
  }
}

TensorDict GroupPolicy::for_each_policy(const TensorDict& agents, Run run) const {
  const int64_t last = agents.dim() - 1;
  if (policies_.size() > 1) {
    std::vector<TensorDict> each;
    for (int64_t place = 0; place < count_; ++place)
      each.push_back(
          run(place, agents.apply([&](const auto& leaf) { return leaf.select(last, place); },
                                  agents.batch_size().slice(0, last))));
    return stack(each, last);
  }
  if (last <= 1) return run(0, agents.flatten()).reshape(agents.batch_size());

  // Time must stay the last batch dimension.
  const c10::IntArrayRef size = agents.batch_size();
  const auto fold = [&](const torch::Tensor& leaf) { return leaf.movedim(last, 1).flatten(0, 1); };
  const auto unfold = [&](const torch::Tensor& leaf) {
    return leaf.unflatten(0, {size[0], count_}).movedim(1, last);
  };
  const c10::DimVector folded = detail::join_sizes(size[0] * count_, size.slice(1, last - 1));
  return run(0, agents.apply(fold, folded)).apply(unfold, size);
}

TensorDict GroupPolicy::decide(const TensorDict& step, Rng* rng) const {
  TensorDict agents = agent_steps(step, group_, count_);
  const Keys memory = policies_[0]->state_spec().keys();
  if (!memory.empty()) forget_leavers(agents, memory);
  TensorDict decided = for_each_policy(agents, [&](size_t index, const TensorDict& rows) {
    return rng ? policies_[index]->explore(rows, *rng) : policies_[index]->act(rows);
  });
  for (const Key& key : memory) {
    const Key next = Key("next") / key;
    const torch::Tensor& before = agents.at(key);
    const torch::Tensor acts =
        detail::as_rows_of(required(agents, "acts", "the environment"), before);
    decided.set(next, torch::where(acts, decided.at(next), before));
  }
  TensorDict result({}, step.batch_size());
  for (const auto& [key, leaf] : decided) result.set(key_in_group(group_, key), leaf);
  return result;
}

CompositeSpec GroupPolicy::state_spec() const {
  CompositeSpec all;
  for (const auto& [key, spec] : policies_[0]->state_spec())
    all.set(Key(group_) / key, detail::stacked_spec(spec, count_));
  return all;
}

bool GroupPolicy::has_state_for_each_row() const {
  return std::ranges::any_of(policies_, &Policy::has_state_for_each_row);
}

void GroupPolicy::set_frames(int64_t frames) {
  for (const auto& policy : policies_) policy->set_frames(frames);
}

std::shared_ptr<Module> GroupPolicy::rebuild(Cloner& cloner) const {
  Policies copies = policies_;
  for (auto& policy : copies) policy = cloner(policy);
  return std::make_shared<GroupPolicy>(group_, count_, std::move(copies));
}

Lineup::Lineup(Groups groups, Keys state_parts)
    : groups_(std::move(groups)), state_parts_(std::move(state_parts)) {
  TORCH_CHECK_VALUE(!groups_.empty() && std::ranges::count(groups_, nullptr) == 0,
                    "A Lineup needs a policy for each group.");
  for (const auto& group : groups_) register_module(group->group(), group);
}

const std::shared_ptr<Policy>& Lineup::policy(std::string_view group, int64_t place) const {
  const auto found = std::ranges::find(groups_, group, &GroupPolicy::group);
  TORCH_CHECK_VALUE(found != groups_.end(), "There is no group \"", group, "\", only ",
                    c10::Join(", ", named_children().keys()), ".");
  const GroupPolicy& own = **found;
  TORCH_CHECK_VALUE(place >= 0 && place < own.count(), "The group \"", group, "\" has ",
                    own.count(), " agents, so none is at place ", place, ".");
  return own.policies()[own.policies().size() > 1 ? place : 0];
}

TensorDict Lineup::act(const TensorDict& step) {
  if (auto planned = detail::act_by_plan(*this, step)) return std::move(*planned);
  return decide(step, nullptr);
}

TensorDict Lineup::decide(const TensorDict& step, Rng* rng) const {
  const TensorDict whole = detail::with_state(step, state_parts_);
  TensorDict result({}, step.batch_size());
  std::vector<torch::Tensor> actions;
  for (const auto& group : groups_) {
    result.update(rng ? group->explore(whole, *rng) : group->act(whole));
    const torch::Tensor& own = required(result, group->action_key(), "a policy that sets it");
    actions.push_back(own.flatten(step.dim()).to(torch::kFloat));
  }
  return result.set(action_key(), torch::cat(actions, -1));
}

CompositeSpec Lineup::state_spec() const {
  CompositeSpec all;
  for (const auto& group : groups_) {
    for (const auto& [key, spec] : group->state_spec()) all.set(key, spec);
  }
  return all;
}

bool Lineup::has_state_for_each_row() const {
  return std::ranges::any_of(groups_, &GroupPolicy::has_state_for_each_row);
}

void Lineup::set_frames(int64_t frames) {
  for (const auto& group : groups_) group->set_frames(frames);
}

std::shared_ptr<Module> Lineup::rebuild(Cloner& cloner) const {
  Groups copies = groups_;
  for (auto& group : copies) group = cloner(group);
  return std::make_shared<Lineup>(std::move(copies), state_parts_);
}

}  // namespace wick
