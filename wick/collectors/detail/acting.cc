#include <wick/collectors/detail/acting.h>

namespace wick::detail {

torch::Device device_of(const Policy& policy, torch::Device otherwise) {
  const auto weights = parameter_options(policy);
  return weights ? weights->device() : otherwise;
}

TensorDict next_state(const TensorDict& step, const CompositeSpec& state) {
  TensorDict carried({}, step.batch_size());
  for (const auto& [key, spec] : state) {
    const torch::Tensor* after = step.find(Key("next") / key);
    carried.set(key, after ? *after : step.at(key));
  }
  return carried;
}

ActingScope::ActingScope(torch::nn::Module& policy) : modes_{{&policy, policy.is_training()}} {
  for (const auto& module : policy.modules(false))
    modes_.emplace_back(module.get(), module->is_training());
  policy.eval();
}

ActingScope::~ActingScope() {
  for (const auto& [module, training] : modes_) {
    if (module->is_training() != training) module->train(training);
  }
}

}  // namespace wick::detail
