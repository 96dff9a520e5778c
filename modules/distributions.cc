#include <wick/modules/distributions.h>

#include <wick/core/checks.h>
#include <wick/core/detail/fused_rows.h>
#include <wick/kernels/distributions.h>

#include <limits>
#include <numbers>

namespace wick {
namespace {
constexpr double kMinusInfinity = -std::numeric_limits<double>::infinity();
}

torch::Tensor one_hot(const torch::Tensor& index, int64_t count) {
  return (index.unsqueeze(-1) == torch::arange(count, index.options())).to(torch::kLong);
}

torch::Tensor mask_out(const torch::Tensor& values, const torch::Tensor& mask) {
  if (!mask.defined()) return values;
  TORCH_CHECK_VALUE(mask.scalar_type() == torch::kBool && mask.sizes() == values.sizes(),
                    "The action mask must be a bool ", values.sizes(), ", found ", mask.dtype(),
                    " ", mask.sizes(), ".");
  check_all(mask.any(-1), kernels::kNoLegalAction);
  return values.masked_fill(mask.logical_not(), kMinusInfinity);
}

Categorical::Categorical(const torch::Tensor& logits, const torch::Tensor& mask, int64_t start)
    : logits_(logits), start_(start) {
  TORCH_CHECK_VALUE(logits.dim() > 0 && logits.is_floating_point(),
                    "Categorical needs floating logits [*B, n], found ", logits.dtype(), " ",
                    logits.sizes(), ".");
  log_probs_ = mask_out(logits, mask).log_softmax(-1);
}

torch::Tensor Categorical::finite_log_probs() const {
  return log_probs_.masked_fill(log_probs_ == kMinusInfinity, 0);
}

// The Gumbel-max trick, under which an impossible choice can never win.
Distribution::Sample Categorical::rsample(const torch::Tensor& noise) const {
  check_same_shape("Categorical::rsample", {log_probs_, noise});
  const torch::Tensor index = (log_probs_.detach() - (-noise.log()).log()).argmax(-1, true);
  return {encode(index.squeeze(-1)), log_probs_.gather(-1, index).squeeze(-1)};
}

torch::Tensor Categorical::log_prob(const torch::Tensor& action) const {
  const c10::IntArrayRef batch = log_probs_.sizes().slice(0, log_probs_.dim() - 1);
  torch::Tensor index = decode(action);
  if (index.dim() == log_probs_.dim() && index.size(-1) == 1) index = index.squeeze(-1);
  TORCH_CHECK_VALUE(index.sizes() == batch && !index.is_floating_point(),
                    "Expected integer actions of shape ", batch, ", found ", action.dtype(), " ",
                    action.sizes(), ". Use a one-hot actor for one-hot actions.");
  return log_probs_.gather(-1, index.to(torch::kLong).unsqueeze(-1)).squeeze(-1);
}

std::optional<torch::Tensor> Categorical::entropy() const {
  return -(probs() * finite_log_probs()).sum(-1);
}

std::optional<torch::Tensor> Categorical::kl(const Distribution& other) const {
  const auto* to = dynamic_cast<const Categorical*>(&other);
  if (!to) return std::nullopt;
  check_same_shape("Categorical::kl", {log_probs_, to->log_probs_});
  const torch::Tensor theirs = to->log_probs_.masked_fill(log_probs_ == kMinusInfinity, 0);
  return (probs() * (finite_log_probs() - theirs)).sum(-1);
}

torch::Tensor OneHotCategorical::encode(const torch::Tensor& index) const {
  return wick::one_hot(index, log_probs().size(-1));
}

torch::Tensor OneHotCategorical::decode(const torch::Tensor& action) const {
  TORCH_CHECK_VALUE(action.sizes() == log_probs().sizes(), "Expected one-hot actions of shape ",
                    log_probs().sizes(), ", found ", action.sizes(), ".");
  return action.to(torch::kLong).argmax(-1);
}

MultiCategorical::MultiCategorical(const torch::Tensor& logits, std::vector<int64_t> counts,
                                   const torch::Tensor& mask, const std::vector<int64_t>& starts)
    : logits_(logits), counts_(std::move(counts)) {
  const int64_t total = c10::sum_integers(counts_);
  TORCH_CHECK_VALUE(logits.dim() > 0 && logits.size(-1) == total &&
                        (!mask.defined() || mask.sizes() == logits.sizes()),
                    "The choices ", c10::IntArrayRef(counts_), " need ", total,
                    " logits a step, and as many entries in a mask. Found logits ", logits.sizes(),
                    mask.defined() ? c10::str(" and a mask ", mask.sizes()) : "", ".");
  int64_t first = 0;
  for (const int64_t count : counts_) {
    choices_.emplace_back(logits.narrow(-1, first, count),
                          mask.defined() ? mask.narrow(-1, first, count) : mask,
                          starts.empty() ? 0 : starts.at(choices_.size()));
    first += count;
  }
}

torch::Tensor MultiCategorical::for_each_choice(
    c10::function_ref<torch::Tensor(int64_t)> of) const {
  std::vector<torch::Tensor> all;
  while (all.size() < choices_.size()) all.push_back(of(std::ssize(all)));
  return torch::stack(all, -1);
}

Distribution::Sample MultiCategorical::rsample(const torch::Tensor& noise) const {
  check_same_shape("MultiCategorical::rsample", {logits_, noise});
  const auto parts = noise.split_with_sizes(counts_, -1);
  const torch::Tensor action =
      for_each_choice([&](int64_t i) { return choices_[i].rsample(parts[i]).action; });
  return {action, log_prob(action)};
}

torch::Tensor MultiCategorical::log_prob(const torch::Tensor& action) const {
  TORCH_CHECK_VALUE(action.dim() == logits_.dim() && action.size(-1) == std::ssize(counts_),
                    "Expected ", counts_.size(), " choices a step, found actions of shape ",
                    action.sizes(), ".");
  return for_each_choice([&](int64_t i) { return choices_[i].log_prob(action.select(-1, i)); })
      .sum(-1);
}

torch::Tensor MultiCategorical::mode() const {
  return for_each_choice([&](int64_t i) { return choices_[i].mode(); });
}

std::optional<torch::Tensor> MultiCategorical::entropy() const {
  return for_each_choice([&](int64_t i) { return choices_[i].entropy().value_or(torch::Tensor()); })
      .sum(-1);
}

std::optional<torch::Tensor> MultiCategorical::kl(const Distribution& other) const {
  const auto* to = dynamic_cast<const MultiCategorical*>(&other);
  if (!to || to->counts_ != counts_) return std::nullopt;
  return for_each_choice(
             [&](int64_t i) { return choices_[i].kl(to->choices_[i]).value_or(torch::Tensor()); })
      .sum(-1);
}

Normal::Normal(torch::Tensor loc, const torch::Tensor& scale)
    : loc_(std::move(loc)), scale_(scale) {
  TORCH_CHECK_VALUE(loc_.dim() > 0 && (scale.sizes() == loc_.sizes() ||
                                       (scale.dim() == 1 && scale.size(0) == loc_.size(-1))),
                    "Normal needs a loc [*B, A] and a scale [*B, A] or [A], found ", loc_.sizes(),
                    " and ", scale.sizes(), ".");
}

torch::Tensor Normal::log_prob_of_noise(const torch::Tensor& noise) const {
  return (-0.5 * noise.square() - (scale_.log() + kernels::kHalfLogTwoPi)).sum(-1);
}

Distribution::Sample Normal::rsample(const torch::Tensor& noise) const {
  check_same_shape("Normal::rsample", {loc_, noise});
  return {loc_ + scale_ * noise, log_prob_of_noise(noise)};
}

torch::Tensor Normal::log_prob(const torch::Tensor& action) const {
  TORCH_CHECK_VALUE(action.sizes() == loc_.sizes(), "Expected actions of shape ", loc_.sizes(),
                    ", found ", action.sizes(), ".");
  if (!detail::can_fuse({loc_, scale_}, {action}))
    return log_prob_of_noise((action - loc_) / scale_);
  const torch::Tensor value = detail::host_empty(loc_.sizes().slice(0, loc_.dim() - 1));
  std::vector<float> slopes(2 * loc_.numel());
  kernels::normal_log_prob(detail::matrix(action), detail::matrix(loc_), detail::matrix(scale_),
                           detail::elements(value).data(), slopes.data(),
                           slopes.data() + loc_.numel());
  return detail::with_slopes(value, {loc_, scale_}, std::move(slopes), [action](at::TensorList in) {
    return Normal(in[0], in[1]).log_prob(action);
  });
}

std::optional<torch::Tensor> Normal::entropy() const {
  const torch::Tensor each = (scale_.log() + (0.5 + kernels::kHalfLogTwoPi)).sum(-1);
  return each.expand(loc_.sizes().slice(0, loc_.dim() - 1));
}

std::optional<torch::Tensor> Normal::kl(const Distribution& other) const {
  const auto* to = dynamic_cast<const Normal*>(&other);
  if (!to) return std::nullopt;
  check_same_shape("Normal::kl", {loc_, to->loc_});
  const torch::Tensor ratio = (scale_ / to->scale_).square();
  return 0.5 * (((loc_ - to->loc_) / to->scale_).square() + ratio - 1 - ratio.log()).sum(-1);
}

TensorDict Normal::parameters() const {
  return {{"loc", loc_}, {"scale", scale_.expand(loc_.sizes())}};
}

TanhNormal::TanhNormal(torch::Tensor loc, const torch::Tensor& scale, const Operand& low,
                       const Operand& high, const torch::Tensor& locked)
    : locked_(locked),
      base_(locked.defined() ? unless_locked(loc, 0) : std::move(loc), unless_locked(scale, 1)) {
  const torch::Tensor like = base_.mode();
  const torch::Tensor from = low.to(like.options()), to = high.to(like.options());
  for (const torch::Tensor& bound : {from, to}) {
    TORCH_CHECK_VALUE(bound.dim() == 0 || (bound.dim() == 1 && bound.size(0) == like.size(-1)),
                      "TanhNormal needs bounds that are numbers or of shape [", like.size(-1),
                      "], found ", bound.sizes(), ".");
  }
  centre_ = (to + from) / 2;
  radius_ = (to - from) / 2;
}

torch::Tensor TanhNormal::unless_locked(const torch::Tensor& values, double otherwise) const {
  return locked_.defined() ? values.masked_fill(locked_, otherwise) : values;
}

torch::Tensor TanhNormal::unsquashed(const torch::Tensor& noise) const {
  return base_.rsample(unless_locked(noise, 0)).action;
}

// ln(1 - tanh² u) = 2 (ln 2 - u - softplus(-2u)), which does not round to ln 0 for large u.
torch::Tensor TanhNormal::log_slope(const torch::Tensor& unsquashed) const {
  const torch::Tensor slope =
      2 * (std::numbers::ln2 - unsquashed - torch::softplus(-2 * unsquashed));
  // A locked element is scored as a standard normal's 0, and this cancels that density.
  return (slope + unless_locked(radius_.log(), -kernels::kHalfLogTwoPi)).sum(-1);
}

Distribution::Sample TanhNormal::rsample(const torch::Tensor& noise) const {
  const auto [unsquashed, log_prob] = base_.rsample(unless_locked(noise, 0));
  return {centre_ + radius_ * unsquashed.tanh(), log_prob - log_slope(unsquashed)};
}

torch::Tensor TanhNormal::log_prob(const torch::Tensor& action) const {
  TORCH_CHECK_VALUE(action.sizes() == base_.mode().sizes(), "Expected actions of shape ",
                    base_.mode().sizes(), ", found ", action.sizes(), ".");
  torch::Tensor unsquashed = unless_locked((action - centre_) / unless_locked(radius_, 1), 0)
                                 .clamp(-kernels::kTanhLimit, kernels::kTanhLimit)
                                 .atanh();
  if (recalled_.defined() && recalled_.sizes() == action.sizes()) {
    const torch::Tensor error = (centre_ + radius_ * recalled_.tanh() - action).abs();
    unsquashed = torch::where(error <= 1e-6 * (centre_.abs() + radius_), recalled_, unsquashed);
  }
  return base_.log_prob(unsquashed) - log_slope(unsquashed);
}

// A divergence is unchanged when both sides go through the same invertible map, so this holds
// for two distributions with the same bounds.
std::optional<torch::Tensor> TanhNormal::kl(const Distribution& other) const {
  const auto* to = dynamic_cast<const TanhNormal*>(&other);
  if (!to) return std::nullopt;
  check_all((centre_ == to->centre_) & (radius_ == to->radius_),
            "The divergence of two TanhNormals needs them to have the same bounds.");
  return base_.kl(to->base_);
}

}  // namespace wick
