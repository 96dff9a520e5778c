#pragma once
#include <wick/modules/keyed.h>

#include <optional>

// Looking inside keyed networks, for shared trunks and for memories.
namespace wick::detail {

/// Its stages in order, with those of any inner Sequence in their place.
std::vector<TensorDictModule*> stages_of(TensorDictModule& network);

/// The outermost keyed modules under `root` that have a state.
Sequence::Stages networks_with_memory(const torch::nn::Module& root);
/// The modules under `root` whose state is their own, and not that of a module inside them.
Sequence::Stages recurrent_layers(const torch::nn::Module& root);

/// The outputs of two networks, running the stages that both begin with only once.
std::pair<torch::Tensor, torch::Tensor> outputs_of_both(TensorDictModule& first,
                                                        TensorDictModule& second,
                                                        const TensorDict& batch);

}  // namespace wick::detail
