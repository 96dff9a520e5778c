#include <wick/modules/critic.h>

namespace wick {

Critic::Critic(const Network& network, Keys inputs)
    : network_(register_module("network", network.reading(std::move(inputs)))) {}

torch::Tensor Critic::value_of(const torch::Tensor& output, const TensorDict& batch) {
  if (output.dim() == batch.dim()) return output;
  TORCH_CHECK_VALUE(output.dim() == batch.dim() + 1 && output.size(-1) == 1,
                    "A critic must give one value a step. For the batch size ", batch.batch_size(),
                    " it gave the shape ", output.sizes(), ".");
  return output.squeeze(-1);
}

std::shared_ptr<Module> Critic::rebuild(Cloner& cloner) const {
  return std::make_shared<Critic>(cloner(network_), Keys());
}

}  // namespace wick
