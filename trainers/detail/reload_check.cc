#include <wick/trainers/detail/reload_check.h>

#include <wick/collectors/detail/acting.h>
#include <wick/modules/actors.h>
#include <wick/modules/detail/architecture.h>
#include <wick/modules/detail/members.h>

#include <ATen/CPUGeneratorImpl.h>
#include <c10/util/ScopeExit.h>

namespace wick::detail {
namespace {

std::shared_ptr<Policy> reloaded(Policy& policy, const std::string& description) {
  auto copy = rebuild_policy(description, INT64_MAX);
  load_state_dict(*copy, state_dict(policy));
  return copy;
}

/// The network's output, since a discrete action hides most differences.
torch::Tensor response(Policy& policy, const TensorDict& steps) {
  const EvalScope acting(policy);
  const auto* actor = dynamic_cast<const NetworkPolicy*>(&policy);
  return actor ? actor->network()->output(steps) : policy.act(steps).at(policy.action_key());
}

std::optional<std::string> member_problem(Policy& policy, const EnvSpec& spec) {
  const std::string description = describe_policy(policy);
  if (!has_custom_parts(description) || has_unregistered_parts(description)) return std::nullopt;

  at::Generator generator = at::detail::getDefaultCPUGenerator();
  const auto restore = c10::make_scope_exit(
      [&generator, state = generator.get_state()] { generator.set_state(state); });
  const torch::NoGradGuard no_grad;
  const DeviceScope beside_policy(device_of(policy, torch::kCPU));
  constexpr int64_t kRows = 16;
  Rng rng;
  try {
    TensorDict steps = spec.observation.rand({kRows}, rng);
    steps.update(policy.state_spec().zero({kRows}));
    const torch::Tensor own = response(policy, steps);
    if (response(*reloaded(policy, description), steps).allclose(own, 1e-4, 1e-6, true))
      return std::nullopt;
    return "the saved policy will act differently once it is loaded. In your layers, register "
           "every tensor as a parameter or a buffer, and list every option in the field table";
  } catch (const c10::Error& error) {
    return "the saved policy may not load: " + error.msg();
  }
}

}  // namespace

std::optional<std::string> reload_problem(Policy& policy, const EnvSpec& spec) {
  for (const Member& member : members_of(policy, spec)) {
    if (auto problem = member_problem(*member.policy, member.spec)) return problem;
  }
  return std::nullopt;
}

}  // namespace wick::detail
