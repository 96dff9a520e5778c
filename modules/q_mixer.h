#pragma once
#include <wick/core/fields.h>
#include <wick/modules/encoders.h>
#include <wick/modules/mlp.h>

namespace wick {

struct QMixerOptions {
  int64_t mixing_embed_dim = 32;

  Fields fields() {
    return {{"mixing_embed_dim",
             mixing_embed_dim,
             {.low = 1, .high = 1e5},
             "The width of the mixer's hidden layer."}};
  }
};

/// Rashid et al. 2018 (arXiv:1803.11485), section 4: a team's value from its agents' own,
///   Q = elu(q |W₁(s)| + b₁(s)) · |w₂(s)| + V(s),
/// which rises with each q. W₁, b₁ and w₂ are linear in the state, and V has one hidden layer.
class QMixer final : public Module {
 public:
  WICK_BUILT_IN

  QMixer(int64_t agents, const Spec& state, const QMixerOptions& options, Rng& rng);

  /// values [*B, agents], state [*B, *shape] -> [*B]
  torch::Tensor forward(const torch::Tensor& values, const torch::Tensor& state) const;

 private:
  std::shared_ptr<Module> rebuild(Cloner& cloner) const override;

  int64_t agents_;
  QMixerOptions options_;
  std::shared_ptr<Flatten> flatten_;
  std::shared_ptr<Linear> first_weight_, first_bias_, final_weight_;
  std::shared_ptr<MLP> state_value_;
};

}  // namespace wick
