// Gear 3 of SAC, TD3 and DDPG.
#include <wick/kernels/q_learning.h>
#include <wick/kernels/squashed.h>
#include <wick/objectives/detail/direct_pass.h>
#include <wick/objectives/sac.h>
#include <wick/objectives/td3.h>

#include <numeric>

namespace wick {
namespace {

using detail::DirectBlock;
using detail::DirectNetwork;
using detail::DirectPass;
using kernels::ConstMatrix;
using kernels::Matrix;

struct EnsembleSums {
  double actor = 0, qvalue = 0, log_prob = 0;

  EnsembleSums& operator+=(const EnsembleSums& other) {
    actor += other.actor;
    qvalue += other.qvalue;
    log_prob += other.log_prob;
    return *this;
  }
};

/// The Q-networks' share of the pass.
class DirectEnsemble {
 public:
  using Networks = std::vector<std::shared_ptr<TensorDictModule>>;
  DirectEnsemble(DirectPass& pass, const Networks& online, const Networks& targets,
                 const Key& action, size_t width, const Key& next)
      : stored_(pass.vectors(action, width)), rows_(pass.rows()) {
    for (size_t i = 0; i < online.size(); ++i) {
      const DirectNetwork *network = pass.bind(*online[i], 1),
                          *target = pass.bind(*targets[i], 1, false);
      members_.push_back(
          {network, target, pass.input(network, width), pass.input(target, width, &next)});
      if (!pass.refusal() &&
          (*network->plain.second_key != action || *network->plain.first_key == action)) {
        pass.refuse("a Q-network does not read an observation and then the action");
      }
    }
  }

  /// min Q_target(s', action)
  void next_value(DirectBlock& block, ConstMatrix action, float* lowest) const {
    for (const Member& member : members_) {
      const float* const q = block.infer(*member.target, block.of(member.next), action).data;
      for (size_t r = 0; r < block.rows(); ++r) {
        if (&member == members_.begin() || q[r] < lowest[r] || std::isnan(q[r])) lowest[r] = q[r];
      }
    }
  }

  /// Trains each member towards `target`. `record`, [members, batch], may be null.
  double regress(DirectBlock& block, const kernels::Transitions& steps, Distance distance,
                 const float* target, float* worst_error, float* record) const {
    std::fill_n(worst_error, block.rows(), 0.0F);
    double loss = 0;
    for (size_t i = 0; i < members_.size(); ++i) {
      const auto q =
          block.forward(*members_[i].online, block.of(members_[i].now), block.of(stored_));
      loss +=
          kernels::regress_q(steps, distance, q.output, nullptr, target, q.d_output, worst_error);
      block.backward(q);
      if (record) std::copy_n(q.output.data, block.rows(), block.of(record + i * rows_));
    }
    return loss;
  }

  /// Returns Σ Q(s, action), where Q is the lowest member's or else the first's. Unless `d_action`
  /// is empty, it gets the gradient of -weight times that sum.
  double judge(DirectBlock& block, ConstMatrix action, bool lowest, float weight, Matrix d_action,
               float* record) const {
    c10::SmallVector<DirectBlock::Pass, 4> passes;
    for (const Member& member : members_) {
      passes.push_back(block.forward(*member.online, block.of(member.now), action));
      if (record)
        std::copy_n(passes.back().output.data, block.rows(),
                    block.of(record + (passes.size() - 1) * rows_));
    }
    double total = 0;
    const size_t judges = lowest ? passes.size() : 1;
    for (size_t r = 0; r < block.rows(); ++r) {
      size_t best = 0;
      for (size_t i = 1; i < judges; ++i)
        best = passes[i].output.data[r] < passes[best].output.data[r] ? i : best;
      for (size_t i = 0; i < judges; ++i) passes[i].d_output.data[r] = i == best ? -weight : 0;
      total += passes[best].output.data[r];
    }
    if (!d_action.data) return total;
    block.backward_to_second(passes[0], d_action);
    const Matrix part = block.scratch(action.cols);
    for (size_t i = 1; i < judges; ++i) {
      block.backward_to_second(passes[i], part);
      for (size_t j = 0; j < part.rows * part.cols; ++j) d_action.data[j] += part.data[j];
    }
    return total;
  }

 private:
  struct Member {
    const DirectNetwork *online, *target;
    ConstMatrix now, next;
  };
  c10::SmallVector<Member, 4> members_;
  ConstMatrix stored_;
  size_t rows_;
};

bool is_trained(const DirectNetwork& network) {
  return std::ranges::any_of(network.slots, [](int slot) { return slot >= 0; });
}

torch::Tensor scalar_term(double value) { return detail::host_scalar(static_cast<float>(value)); }

}  // namespace

std::optional<TensorDict> SACLoss::backward_directly(const TensorDict& batch, DirectPass& pass) {
  const kernels::Transitions steps = detail::bind_transitions(*this, typeid(SACLoss), batch, pass);
  const Actor& any_actor = *actor_;
  if (typeid(any_actor) != typeid(TanhNormalActor))
    return pass.refuse("the actor is not a TanhNormalActor");
  const auto& actor = static_cast<const TanhNormalActor&>(any_actor);
  if (actor.bounds().locked.defined()) return pass.refuse("an element of the action is locked");
  const auto width = static_cast<size_t>(actor.bounds().low.numel());
  const DirectEnsemble ensemble(pass, qvalues(), target_qvalues(), actor.action_key(), width,
                                td().keys.next);
  const DirectNetwork* network = pass.bind(*actor.network(), 2 * width);
  const ConstMatrix now = pass.input(network), next = pass.input(network, 0, &td().keys.next);
  const kernels::TanhNormalSample::Head head{
      {pass.values(actor.bounds().low), pass.values(actor.bounds().high)},
      static_cast<float>(actor.shift()),
      static_cast<float>(actor.options().min_std)};
  const int alpha_slot = pass.bind(log_alpha());
  const float log_temperature = pass.value(log_alpha()), temperature = std::exp(log_temperature);
  const float entropy_goal = pass.value(target_entropy());
  const auto to_units = static_cast<float>(log_volume());
  const auto [next_noise, own_noise] =
      pass.noises<2>({"noise.next_action", "noise.action"}, width, rng());
  if (pass.refusal()) return std::nullopt;

  const auto rows = static_cast<double>(batch.numel());
  const auto weight = static_cast<float>(td().reduction == Reduction::kMean ? 1 / rows : 1);
  const torch::Tensor td_error = detail::host_empty(batch.batch_size());
  float* const errors = detail::elements(td_error).data();
  const auto sums = pass.run<EnsembleSums>([&](DirectBlock& block, EnsembleSums& own) {
    thread_local kernels::TanhNormalSample sample;
    const kernels::Transitions part = steps.from(block.first());
    const Matrix action = block.scratch(width);
    float *const log_prob = block.scratch(1).data, *const target = block.scratch(1).data;

    sample.forward(head, block.infer(*network, block.of(next)), block.of(next_noise), action,
                   log_prob);
    ensemble.next_value(block, action, target);
    for (size_t r = 0; r < block.rows(); ++r)
      target[r] = part.target(r, target[r] - temperature * (log_prob[r] + to_units));
    own.qvalue +=
        ensemble.regress(block, part, qvalue_distance(), target, block.of(errors), nullptr);

    const auto policy = block.forward(*network, block.of(now));
    sample.forward(head, policy.output, block.of(own_noise), action, log_prob);
    const Matrix d_action = is_trained(*network) ? block.scratch(width) : Matrix();
    own.actor -= ensemble.judge(block, action, true, weight, d_action, nullptr);
    const double log_probs = std::accumulate(log_prob, log_prob + block.rows(), 0.0);
    own.log_prob += log_probs;
    if (float* d_log_alpha = block.grad(alpha_slot)) {
      *d_log_alpha -=
          weight * static_cast<float>(log_probs + entropy_goal * static_cast<double>(block.rows()));
    }
    if (!d_action.data) return;
    sample.backward(d_action, weight * temperature, policy.d_output);
    block.backward(policy);
  });
  return TensorDict{
      {"loss_actor",
       scalar_term(weight * (temperature * (sums.log_prob + to_units * rows) + sums.actor))},
      {"loss_qvalue", scalar_term(sums.qvalue)},
      {"loss_alpha",
       scalar_term(-weight * log_temperature * (sums.log_prob + entropy_goal * rows))},
      {"alpha", scalar_term(temperature)},
      {"entropy", scalar_term(-sums.log_prob / rows)},
      {"td_error", td_error}};
}

std::optional<TensorDict> TD3Loss::direct_td3(const std::type_info& type, const TensorDict& batch,
                                              DirectPass& pass) {
  const kernels::Transitions steps = detail::bind_transitions(*this, type, batch, pass);
  const DeterministicActor& actor = *actor_;
  if (typeid(actor) != typeid(DeterministicActor))
    return pass.refuse("the actor is not a plain DeterministicActor");
  const auto width = static_cast<size_t>(actor.bounds().low.numel());
  const DirectEnsemble ensemble(pass, qvalues(), target_qvalues(), actor.action_key(), width,
                                td().keys.next);
  const DirectNetwork* network = pass.bind(*actor.network(), width);
  const DirectNetwork* delayed = pass.bind(*target_actor_->network(), width, false);
  const ConstMatrix now = pass.input(network), next = pass.input(delayed, 0, &td().keys.next);
  const kernels::Bounds bounds{pass.values(actor.bounds().low), pass.values(actor.bounds().high)};
  const float sigma = pass.value(policy_noise_), limit = pass.value(noise_clip_);
  const ConstMatrix smoothing = pass.noises<1>({"noise.next_action"}, width, rng())[0];
  if (pass.refusal()) return std::nullopt;

  TensorDict terms;
  const auto output = [&](const char* key, bool each_member) {
    const int64_t members = std::ssize(qvalues());
    terms.set(key, detail::host_empty(
                       detail::join_sizes({&members, each_member ? 1U : 0U}, batch.batch_size())));
    return detail::elements(terms.at(key)).data();
  };
  float *const errors = output("td_error", false), *const values = output("pred_value", true);
  float *const targets = output("target_value", false), *const next_values =
                                                            output("next_state_value", false);
  float* const judged = output("state_action_value_actor", true);
  const float weight =
      td().reduction == Reduction::kMean ? 1 / static_cast<float>(batch.numel()) : 1;

  const auto sums = pass.run<EnsembleSums>([&](DirectBlock& block, EnsembleSums& own) {
    const kernels::Transitions part = steps.from(block.first());
    const Matrix action = block.scratch(width);
    kernels::squash(bounds, block.infer(*delayed, block.of(next)), action);
    for (size_t r = 0; r < block.rows(); ++r) {
      for (size_t a = 0; a < width; ++a) {
        const float shift =
            bounds.radius(a) * std::clamp(sigma * block.of(smoothing)(r, a), -limit, limit);
        action(r, a) = std::clamp(action(r, a) + shift, bounds.low[a], bounds.high[a]);
      }
    }
    float *const target = block.of(targets), *const error = block.of(errors);
    ensemble.next_value(block, action, block.of(next_values));
    for (size_t r = 0; r < block.rows(); ++r) target[r] = part.target(r, block.of(next_values)[r]);
    own.qvalue += ensemble.regress(block, part, qvalue_distance(), target, error, values);
    for (size_t r = 0; r < block.rows(); ++r) error[r] *= error[r];

    const auto policy = block.forward(*network, block.of(now));
    kernels::squash(bounds, policy.output, action);
    const Matrix d_action = is_trained(*network) ? block.scratch(width) : Matrix();
    own.actor -= ensemble.judge(block, action, false, weight, d_action, judged);
    if (!d_action.data) return;
    kernels::squash_backward(bounds, action, d_action, policy.d_output);
    block.backward(policy);
  });
  return terms.set("loss_qvalue", scalar_term(sums.qvalue))
      .set("loss_actor", scalar_term(weight * sums.actor));
}

}  // namespace wick
