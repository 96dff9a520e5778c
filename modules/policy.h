#pragma once
#include <wick/core/module.h>
#include <wick/core/random.h>
#include <wick/core/spec.h>
#include <wick/core/tensor_dict.h>
#include <filesystem>

namespace wick {

class Policy;
namespace detail {
namespace graph {
class CompilerPool;
}
/// What `act` gives, if this is a loaded policy that a plan can run for this step.
std::optional<TensorDict> act_by_plan(Policy& policy, const TensorDict& step);
}  // namespace detail

/// Anything that chooses actions. A step holds observations with any batch dimensions; the
/// result holds the action, and whatever else a collector should record. Continuous actions are
/// flat, [*B, A], whatever the shape of their spec.
class Policy : public Module {
 public:
  /// A saved policy, ready to act, with no need of its environment or config. Its parts must be
  /// built in, or given to `register_layer`. Build any other policy in code, and call
  /// `load_weights`.
  static std::shared_ptr<Policy> load(const std::filesystem::path& path, const Device& device = {});
  /// The best action that it knows, without randomness.
  virtual TensorDict act(const TensorDict& step) = 0;
  /// An action to learn from.
  virtual TensorDict explore(const TensorDict& step, Rng& /*rng*/) { return act(step); }

  const Key& action_key() const { return action_key_; }
  /// Where a step may mark its legal discrete actions.
  const Key& mask_key() const { return mask_key_; }
  /// What a recurrent policy remembers. Each step must hold these keys, zero at an episode's start,
  /// and the result has their new values under "next".
  virtual CompositeSpec state_spec() const { return {}; }
  /// What it counts each discrete choice from. Empty if it has none, or does not say.
  virtual std::vector<int64_t> action_starts() const { return {}; }
  /// Whether it keeps something between steps for each row, so that rows must stay in their order.
  virtual bool has_state_for_each_row() const { return false; }

  /// How far the run has got, for a policy that explores on a schedule. Collectors call it.
  virtual void set_frames(int64_t /*frames*/) {}

 protected:
  explicit Policy(Key action_key = "action", Key mask_key = "action_mask")
      : action_key_(std::move(action_key)), mask_key_(std::move(mask_key)) {}

 private:
  friend std::optional<TensorDict> detail::act_by_plan(Policy&, const TensorDict&);

  Key action_key_, mask_key_;
  std::shared_ptr<detail::graph::CompilerPool> plans_;  // Only `load` sets it.
};

}  // namespace wick
