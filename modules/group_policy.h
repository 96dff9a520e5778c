#pragma once
#include <wick/modules/policy.h>

namespace wick {

/// Joint steps [*B] as those of one group's agents, [*B, count]. The group's keys lose its name,
/// also under "next". Each agent gets what stands at the top level, such as "state" and "is_init",
/// and its place in the group as "agent".
TensorDict agent_steps(const TensorDict& joint, const std::string& group, int64_t count);
/// Where a key of those steps is in the joint ones.
Key key_in_group(const std::string& group, const Key& key);

/// Acts for the agents of one group, on joint steps. What their policies return, and what they
/// remember, is under the group's name, with an agent dimension. An agent's memory stands still
/// while it does not act, and is cleared when it leaves.
class GroupPolicy final : public Policy {
 public:
  WICK_BUILT_IN

  using Policies = std::vector<std::shared_ptr<Policy>>;
  /// `policies` are of single agents: one that all share, or one for each.
  GroupPolicy(std::string group, int64_t count, Policies policies);

  const std::string& group() const { return group_; }
  int64_t count() const { return count_; }
  const Policies& policies() const { return policies_; }

  /// Calls `run(index, rows)` for each of the policies, with the steps of its agents folded into
  /// the first batch dimension. `agents` and the result are [*B, count].
  using Run = c10::function_ref<TensorDict(size_t index, const TensorDict& rows)>;
  TensorDict for_each_policy(const TensorDict& agents, Run run) const;

  TensorDict act(const TensorDict& step) override { return decide(step, nullptr); }
  TensorDict explore(const TensorDict& step, Rng& rng) override { return decide(step, &rng); }
  CompositeSpec state_spec() const override;
  bool has_state_for_each_row() const override;
  void set_frames(int64_t frames) override;

 private:
  std::shared_ptr<Module> rebuild(Cloner& cloner) const override;
  TensorDict decide(const TensorDict& step, Rng* rng) const;

  std::string group_;
  int64_t count_;
  Policies policies_;
};

/// The policy of every agent in an environment: its action is the joint one. A run of several
/// agents saves one, and `policy` gives the part that a single agent needs.
class Lineup final : public Policy {
 public:
  WICK_BUILT_IN

  using Groups = std::vector<std::shared_ptr<GroupPolicy>>;
  /// One for each group, in the order of the spec. If there are `state_parts`, the agents get those
  /// keys, end to end, as "state".
  explicit Lineup(Groups groups, Keys state_parts = {});

  const Groups& groups() const { return groups_; }
  const Keys& state_parts() const { return state_parts_; }
  /// The policy of the agent at this place in a group. It acts on that agent's own observations.
  const std::shared_ptr<Policy>& policy(std::string_view group, int64_t place = 0) const;

  TensorDict act(const TensorDict& step) override;
  TensorDict explore(const TensorDict& step, Rng& rng) override { return decide(step, &rng); }
  CompositeSpec state_spec() const override;
  bool has_state_for_each_row() const override;
  void set_frames(int64_t frames) override;

 private:
  std::shared_ptr<Module> rebuild(Cloner& cloner) const override;
  TensorDict decide(const TensorDict& step, Rng* rng) const;

  Groups groups_;
  Keys state_parts_;
};

}  // namespace wick
