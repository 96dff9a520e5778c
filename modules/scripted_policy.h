#pragma once
#include <wick/envs/script.h>
#include <wick/modules/policy.h>

namespace wick {

/// Calls a script for each row of a step, on the host. Rows whose "acts" is false are skipped. Like
/// a RandomPolicy, it can only explore, since the script gets a random stream.
class ScriptedPolicy final : public Policy {
 public:
  ScriptedPolicy(Spec action, Script script);

  TensorDict act(const TensorDict& step) override;
  TensorDict explore(const TensorDict& step, Rng& rng) override;

 private:
  std::shared_ptr<Module> rebuild(Cloner& cloner) const override;
  std::vector<float> numbers_of(const ScriptedAction& action) const;

  Spec action_;
  Script script_;
};

}  // namespace wick
