#include <wick/modules/memory_keeper.h>

#include <wick/modules/detail/stages.h>
#include <wick/modules/recurrent.h>

#include <map>

namespace wick {

MemoryKeeper::MemoryKeeper(std::shared_ptr<Policy> policy, Sequence::Stages networks)
    : Exploration(std::move(policy)), networks_(std::move(networks)) {
  for (size_t i = 0; i < networks_.size(); ++i) {
    TORCH_CHECK_VALUE(networks_[i] && !networks_[i]->state_spec().empty(),
                      "A MemoryKeeper needs networks that have a recurrent layer.");
    register_module(c10::str("memory", i), networks_[i]);
  }
  std::map<std::string, const Module*> owners;
  for (const auto& layer : detail::recurrent_layers(*this)) {
    for (const Key& key : layer->state_spec().keys()) {
      TORCH_CHECK_VALUE(owners.emplace(key.str(), layer.get()).second,
                        "Two recurrent layers keep their state under \"", key,
                        "\". Give each its own RecurrentKeys::state.");
    }
  }
}

CompositeSpec MemoryKeeper::state_spec() const {
  CompositeSpec all = policy()->state_spec();
  for (const auto& network : networks_) {
    for (const auto& [key, spec] : network->state_spec()) all.set(key, spec);
  }
  return all;
}

TensorDict MemoryKeeper::remembering(const TensorDict& step, TensorDict decided) const {
  const TensorDict with_action = TensorDict(step).set(action_key(), decided.at(action_key()));
  for (const auto& network : networks_) {
    for (const auto& [key, state] : states_after(*network, with_action))
      decided.set(Key("next") / key, state);
  }
  return decided;
}

std::shared_ptr<Module> MemoryKeeper::rebuild(Cloner& cloner) const {
  Sequence::Stages copies = networks_;
  for (auto& network : copies) network = cloner(network);
  return std::make_shared<MemoryKeeper>(cloner(policy()), std::move(copies));
}

}  // namespace wick
