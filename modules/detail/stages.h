#pragma once
#include <wick/modules/keyed.h>

#include <optional>

// Looking inside keyed networks, for shared trunks.
namespace wick::detail {

/// Its stages in order, with those of any inner Sequence in their place.
std::vector<TensorDictModule*> stages_of(TensorDictModule& network);

/// The outputs of two networks, running the stages that both begin with only once.
std::pair<torch::Tensor, torch::Tensor> outputs_of_both(TensorDictModule& first,
                                                        TensorDictModule& second,
                                                        const TensorDict& batch);

}  // namespace wick::detail
