// Gear 3 of A2C and clipped PPO.
#include <wick/kernels/policy_gradient.h>
#include <wick/kernels/squashed.h>
#include <wick/objectives/detail/direct_pass.h>
#include <wick/objectives/detail/standardization.h>
#include <wick/objectives/policy_gradient.h>

#include <limits>

namespace wick {
namespace {

using kernels::PolicyGradientSums;

double explained_variance_of(const PolicyGradientSums& sums, double rows) {
  const auto variance = [&](double sum, double squares) {
    return std::max(squares - sum * sum / rows, 0.0) / rows;
  };
  return 1 -
         variance(sums.residual, sums.residual_squared) /
             (variance(sums.target, sums.target_squared) + std::numeric_limits<float>::epsilon());
}

/// The actor's half of the pass, for either of the two distributions that have kernels.
class DirectActor {
 public:
  DirectActor(const Actor& actor, detail::DirectPass& pass) {
    if (typeid(actor) == typeid(NormalActor)) {
      const detail::NormalHead& head = static_cast<const NormalActor&>(actor).head();
      const torch::Tensor& log_std = head.log_std;
      network_ = pass.bind(*actor.network(), log_std.numel());
      log_std_slot_ = pass.bind(log_std);
      log_std_ = pass.values(log_std);
      actions_ = pass.vectors(actor.action_key(), log_std.numel());
      if (head.standard) bind_units(*head.standard, pass);
    } else if (typeid(actor) != typeid(CategoricalActor)) {
      pass.refuse("the actor is neither a CategoricalActor nor a NormalActor");
    } else if (network_ = pass.bind(*actor.network(), 0); network_) {
      const size_t count = network_->plain.out_features();
      const auto& categorical = static_cast<const CategoricalActor&>(actor);
      choices_ =
          pass.choices(actor.action_key(), count, categorical.one_hot(), categorical.start());
      mask_ = pass.mask(actor.mask_key(), count);
    }
    input_ = pass.input(network_);
  }

  void run(detail::DirectBlock& block, kernels::Surrogate surrogate,
           PolicyGradientSums& sums) const {
    surrogate.advantage = block.of(surrogate.advantage);
    surrogate.old_log_prob = block.of(surrogate.old_log_prob);
    const auto pass = block.forward(*network_, block.of(input_));
    if (radius_) {
      const kernels::Matrix mean = block.scratch(pass.output.cols);
      kernels::stretch(pass.output, centre_, radius_, mean);
      kernels::normal_policy_gradient(surrogate, mean, stretched_log_std_.data(),
                                      block.of(actions_), pass.d_output, block.grad(log_std_slot_),
                                      sums);
      kernels::multiply_columns(pass.d_output, radius_);
    } else if (log_std_) {
      kernels::normal_policy_gradient(surrogate, pass.output, log_std_, block.of(actions_),
                                      pass.d_output, block.grad(log_std_slot_), sums);
    } else {
      kernels::categorical_policy_gradient(surrogate, pass.output,
                                           block.of(mask_, pass.output.cols), block.of(choices_),
                                           pass.d_output, sums);
    }
    block.backward(pass);
  }

  bool shares_weights_with(const detail::DirectNetwork& other) const {
    return network_ && std::ranges::any_of(other.slots, [&](int slot) {
             return slot >= 0 && std::ranges::count(network_->slots, slot) > 0;
           });
  }

 private:
  void bind_units(const StandardAction& units, detail::DirectPass& pass) {
    centre_ = pass.values(units.centre());
    radius_ = pass.values(units.radius());
    for (int64_t a = 0; !pass.refusal() && a < units.radius().numel(); ++a)
      stretched_log_std_.push_back(log_std_[a] + std::log(radius_[a]));
  }

  const detail::DirectNetwork* network_ = nullptr;
  const float *centre_ = nullptr, *radius_ = nullptr;  // Null in the environment's units.
  c10::SmallVector<float, 16> stretched_log_std_;
  kernels::ConstMatrix input_, actions_;
  const float* log_std_ = nullptr;
  int log_std_slot_ = -1;
  const int64_t* choices_ = nullptr;
  const bool* mask_ = nullptr;
};

}  // namespace

std::optional<TensorDict> PolicyGradientLoss::direct_policy_gradient(
    const std::type_info& type, const TensorDict& batch, detail::DirectPass& pass,
    const torch::Tensor& clip_epsilon) {
  if (typeid(*this) != type) return pass.refuse("this loss has no kernel of its own");
  if (options_.reduction == Reduction::kNone) return pass.refuse("the terms are not reduced");
  const auto rows = static_cast<double>(batch.numel());
  const double weight = options_.reduction == Reduction::kMean ? 1 / rows : 1;
  const bool clips = clip_epsilon.defined();

  const DirectActor actor(*actor_, pass);
  kernels::Surrogate surrogate{
      .advantage = pass.column(options_.keys.advantage),

      .old_log_prob = clips ? pass.column(actor_->keys().log_prob) : nullptr,
      .clip_epsilon = clips ? pass.value(clip_epsilon) : 0,
      .entropy_coeff = options_.entropy_bonus ? pass.value(entropy_coeff_) : 0,
      .weight = static_cast<float>(weight)};

  const detail::DirectNetwork* critic = critic_ ? pass.bind(*critic_->network(), 1) : nullptr;
  const kernels::ConstMatrix critic_input = pass.input(critic);
  const float critic_coeff = critic ? pass.value(critic_coeff_) : 0;
  const kernels::ValueRegression regression{
      .target = critic ? pass.column(options_.keys.value_target) : nullptr,
      .old_value = clip_value_.defined() ? pass.column(options_.keys.value) : nullptr,
      .clip = clip_value_.defined() ? pass.value(clip_value_) : 0,
      .distance = options_.loss_critic_type,
      .weight = static_cast<float>(weight * critic_coeff)};
  if (critic && options_.separate_losses && actor.shares_weights_with(*critic)) {
    pass.refuse("separate_losses is set, with shared weights");
  }
  if (pass.refusal()) return std::nullopt;

  if (options_.normalize_advantage) {
    surrogate.standardize =
        detail::joint_standardization({surrogate.advantage, pass.rows()}, detail::kDeviationFloor);
  }
  const auto sums = pass.run<PolicyGradientSums>([&](detail::DirectBlock& block,
                                                     PolicyGradientSums& own) {
    actor.run(block, surrogate, own);
    if (!critic) return;
    kernels::ValueRegression part = regression;
    part.target = block.of(part.target);
    part.old_value = block.of(part.old_value);
    const auto values = block.forward(*critic, block.of(critic_input));
    kernels::value_gradient(part, {values.output.data, block.rows()}, values.d_output.data, own);
    block.backward(values);
  });

  TensorDict terms;
  const auto add = [&](const char* key, double value) {
    terms.set(key, detail::host_scalar(static_cast<float>(value)));
  };
  if (clips) {
    add("kl_approx", -sums.log_ratio / rows);
    add("clip_fraction", sums.clipped / rows);
    add("ESS", sums.ratio * sums.ratio / (rows * sums.ratio_squared));
    add("max_ratio", sums.max_ratio);
    add("mean_ratio", sums.ratio / rows);
  }
  add("loss_objective", weight * sums.objective);
  if (options_.entropy_bonus) {
    add("loss_entropy", -weight * surrogate.entropy_coeff * sums.entropy);
    add("entropy", sums.entropy / rows);
  }
  if (critic) {
    add("explained_variance", explained_variance_of(sums, rows));
    if (regression.old_value) add("value_clip_fraction", sums.value_clipped / rows);
    add("loss_critic", weight * critic_coeff * sums.critic);
  }
  return terms;
}

}  // namespace wick
