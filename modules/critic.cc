#include <wick/modules/critic.h>

#include <wick/modules/units.h>

#include <algorithm>

namespace wick {

Critic::Critic(const Network& network, Keys inputs, std::shared_ptr<ValueNorm> norm)
    : network_(register_module("network", network.reading(std::move(inputs)))),
      norm_(std::move(norm)) {
  if (!norm_) return;
  register_module("norm", norm_);
  if (const auto weights = parameter_options(*network_))
    norm_->to(weights->device(), weights->dtype().toScalarType());
}

torch::Tensor Critic::value_of(const torch::Tensor& output, const TensorDict& batch) {
  if (output.dim() == batch.dim()) return output;
  TORCH_CHECK_VALUE(output.dim() == batch.dim() + 1 && output.size(-1) == 1,
                    "A critic must give one value a step. For the batch size ", batch.batch_size(),
                    " it gave the shape ", output.sizes(), ".");
  return output.squeeze(-1);
}

std::shared_ptr<Module> Critic::rebuild(Cloner& cloner) const {
  return std::make_shared<Critic>(cloner(network_), Keys(), cloner(norm_));
}

std::shared_ptr<Critic> q_critic(const Network& network, const Spec& action) {
  if (!StandardAction::changes(action)) return q_critic(network);
  const auto head = network.reading({"observation", "standard_action"});
  TORCH_CHECK_VALUE(std::ranges::count(head->in_keys(), Key("standard_action")) > 0,
                    "This network reads keys of its own. Have it read \"standard_action\" instead "
                    "of \"action\".");
  const auto units =
      keyed(std::make_shared<StandardAction>(action), {"action"}, {"standard_action"});
  if (const auto weights = parameter_options(*head))
    units->to(weights->device(), weights->dtype().toScalarType());
  return q_critic(std::make_shared<Sequence>(Sequence::Stages{units, head},
                                             std::vector<std::string>{"units", "head"}));
}

}  // namespace wick
