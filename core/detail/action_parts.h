#pragma once
#include <wick/core/spec.h>

// A kComposite action is a multi-categorical one and a continuous one, interleaved.
namespace wick::detail {

/// Whether any of these choices is counted from something other than 0.
bool has_start(const std::vector<int64_t>& starts);

/// The spec of all its continuous parts.
Spec numbers_of(const Spec& action);

struct ChoicesAndNumbers {
  torch::Tensor choices, numbers;  // An int64 [*B, choices], and floats [*B, the rest].
};
ChoicesAndNumbers separate(const Spec& action, const torch::Tensor& values);
torch::Tensor interleave(const Spec& action, const ChoicesAndNumbers& both);

/// The action, of any spec with choices, that makes the highest-scoring one of each. `scores` are
/// [*B, the sum of the counts]. Any continuous parts are drawn from `rng`.
torch::Tensor highest_scoring(const Spec& action, const torch::Tensor& scores, Rng& rng);

}  // namespace wick::detail
