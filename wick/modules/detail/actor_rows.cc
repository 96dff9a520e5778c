// The built-in stochastic actors on plain memory.
#include <wick/kernels/distributions.h>
#include <wick/kernels/squashed.h>
#include <wick/modules/actors.h>
#include <wick/modules/detail/row_policy.h>

#include <algorithm>
#include <cmath>

namespace wick {
namespace {

using detail::RowNetwork;
using detail::RowPolicy;
using detail::RowRequest;

class CategoricalRows final : public RowPolicy {
 public:
  CategoricalRows(const CategoricalActor& actor, RowNetwork network, const bool* mask,
                  const RowRequest& request)
      : RowPolicy(request),
        network_(std::move(network)),
        mask_(mask),
        rng_(request.rng),
        action_(add_choice(actor.action_key(), network_.out_features(), actor.one_hot(),
                           actor.start())) {
    const size_t count = action_.count;
    const auto width = static_cast<int64_t>(count);
    if (rng_) log_prob_ = add_output<float>(actor.keys().log_prob);
    logits_ = {rng_ ? add_output<float>("logits", width) : unrecorded_.reserve(rows() * count),
               rows(), count};
    noise_.resize(count);
  }

  void act() override {
    network_.run(logits_);
    for (size_t r = 0; r < logits_.rows; ++r) {
      const std::span<const float> logits(logits_.row(r), logits_.cols);
      const bool* mask = mask_ ? mask_ + r * logits_.cols : nullptr;
      if (rng_) {
        rng_->fill_uniform(noise_);
        action_.set(r, kernels::sample_categorical(logits, mask, noise_, log_prob_[r]));
      } else {
        action_.set(r, kernels::best_legal(logits, mask));
      }
    }
  }

 private:
  RowNetwork network_;
  const bool* mask_;
  Rng* rng_;
  detail::ChoiceColumn action_;
  float* log_prob_ = nullptr;
  kernels::Matrix logits_;
  kernels::Buffer unrecorded_;
  std::vector<float> noise_;
};

/// What the two continuous actors share: their bounds, and the outputs that they record.
class GaussianRows : public RowPolicy {
 protected:
  GaussianRows(const Actor& actor, const detail::ActionBounds& bounds, RowNetwork network,
               const RowRequest& request)
      : RowPolicy(request),
        network_(std::move(network)),
        rng_(request.rng),
        bounds_(bounds),
        low_(detail::elements(bounds.low)),
        high_(detail::elements(bounds.high)),
        action_(add_output<float>(actor.action_key(), std::ssize(low_)), rows() * low_.size()) {
    if (!rng_) return;
    log_prob_ = add_output<float>(actor.keys().log_prob);
    loc_ = add_output<float>("loc", std::ssize(low_));
    scale_ = add_output<float>("scale", std::ssize(low_));
  }

  RowNetwork network_;
  Rng* rng_;
  const detail::ActionBounds& bounds_;
  std::span<const float> low_, high_;
  std::span<float> action_;
  float *log_prob_ = nullptr, *loc_ = nullptr, *scale_ = nullptr;
};

class NormalRows final : public GaussianRows {
 public:
  NormalRows(const NormalActor& actor, RowNetwork network, const RowRequest& request)
      : GaussianRows(actor, actor.bounds(), std::move(network), request) {
    if (const auto& standard = actor.head().standard) {
      centre_ = detail::elements(standard->centre());
      radius_ = detail::elements(standard->radius());
    }
    const std::span<const float> log_std = detail::elements(actor.log_std());
    const auto radius = [&](size_t a) { return radius_.empty() ? 1 : radius_[a]; };
    for (size_t a = 0; a < log_std.size(); ++a)
      log_density_ -= log_std[a] + std::log(radius(a)) + static_cast<float>(kernels::kHalfLogTwoPi);
    for (size_t i = 0; rng_ && i < action_.size(); ++i)
      scale_[i] = radius(i % log_std.size()) * std::exp(log_std[i % log_std.size()]);
  }

  void act() override {
    const size_t width = low_.size(), count = action_.size() / width;
    const kernels::Matrix mean{rng_ ? loc_ : action_.data(), count, width};
    network_.run(mean);
    if (!radius_.empty()) kernels::stretch(mean, centre_.data(), radius_.data(), mean);
    if (!rng_) return bounds_.project(action_);
    rng_->fill_normal(action_);
    for (size_t r = 0, i = 0; r < count; ++r) {
      float squares = 0;
      for (size_t a = 0; a < width; ++a, ++i) {
        squares += action_[i] * action_[i];
        action_[i] = loc_[i] + scale_[i] * action_[i];
      }
      log_prob_[r] = log_density_ - squares / 2;
    }
  }

 private:
  std::span<const float> centre_, radius_;  // Empty in the environment's units.
  float log_density_ = 0;                   // At the mean.
};

class TanhNormalRows final : public GaussianRows {
 public:
  TanhNormalRows(const TanhNormalActor& actor, RowNetwork network, const RowRequest& request)
      : GaussianRows(actor, actor.bounds(), std::move(network), request),
        shift_(static_cast<float>(actor.shift())),
        min_std_(static_cast<float>(actor.options().min_std)) {
    if (rng_ && actor.options().record_unsquashed.value_or(false))
      unsquashed_ = add_output<float>(actor.keys().unsquashed(), std::ssize(low_));
  }

  void act() override {
    const size_t width = low_.size();
    const kernels::Matrix output = output_.matrix(rows(), 2 * width);
    network_.run(output);
    if (rng_) rng_->fill_normal(action_);
    for (size_t r = 0, i = 0; r < output.rows; ++r) {
      if (rng_) log_prob_[r] = 0;
      for (size_t a = 0; a < width; ++a, ++i) {
        const float centre = (high_[a] + low_[a]) / 2, radius = (high_[a] - low_[a]) / 2;
        if (!rng_) {
          action_[i] = centre + radius * std::tanh(output(r, a));
          continue;
        }
        loc_[i] = output(r, a);
        scale_[i] = kernels::softplus(output(r, width + a) + shift_) + min_std_;
        const float sample = loc_[i] + scale_[i] * action_[i];
        action_[i] = centre + radius * std::tanh(sample);
        if (unsquashed_) unsquashed_[i] = sample;
        log_prob_[r] +=
            unsquashed_
                ? kernels::unsquashed_log_prob(sample, loc_[i], scale_[i], radius)
                : kernels::tanh_normal_log_prob(action_[i], loc_[i], scale_[i], centre, radius);
      }
    }
    if (!rng_) bounds_.project(action_);
  }

 private:
  float shift_, min_std_;
  float* unsquashed_ = nullptr;
  kernels::Buffer output_;
};

}  // namespace

std::unique_ptr<RowPolicy> CategoricalActor::row_policy(const RowRequest& request) {
  if (typeid(*this) != typeid(CategoricalActor)) return nullptr;
  auto rows = RowNetwork::bind(*network(), request);
  const bool* legal = nullptr;
  if (!rows || !detail::find_plain_mask(request.step, mask_key(), rows->out_features(), legal)) {
    return nullptr;
  }
  return std::make_unique<CategoricalRows>(*this, std::move(*rows), legal, request);
}

std::unique_ptr<RowPolicy> NormalActor::row_policy(const RowRequest& request) {
  if (typeid(*this) != typeid(NormalActor) || !detail::is_plain_float(log_std())) return nullptr;
  auto rows = detail::bind_continuous(*this, bounds(), 1, request);
  return rows ? std::make_unique<NormalRows>(*this, std::move(*rows), request) : nullptr;
}

std::unique_ptr<RowPolicy> TanhNormalActor::row_policy(const RowRequest& request) {
  if (typeid(*this) != typeid(TanhNormalActor) || bounds_.locked.defined()) return nullptr;
  auto rows = detail::bind_continuous(*this, bounds_, 2, request);
  return rows ? std::make_unique<TanhNormalRows>(*this, std::move(*rows), request) : nullptr;
}

}  // namespace wick
