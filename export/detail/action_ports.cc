#include <wick/export/detail/action_ports.h>

#include <wick/core/detail/host.h>
#include <wick/export/detail/one_step.h>
#include <wick/modules/distributions.h>

namespace wick::detail::ir {
namespace {

/// `index` if `legal` allows it, or else the first choice that it does allow, or else -1. Scores
/// that are not finite can make a policy pick a masked choice.
// index [B], legal [B, choices] -> [B]
torch::Tensor legal_index(const torch::Tensor& index, const torch::Tensor& legal) {
  const torch::Tensor allowed = legal.to(torch::kFloat);
  const torch::Tensor rank = allowed * (wick::one_hot(index, legal.size(-1)).to(torch::kFloat) + 1);
  return torch::where(allowed.sum(-1) > 0, rank.argmax(-1), -1);
}

/// Makes discrete actions obey the stretches of a mask, one after another.
class MaskReader {
 public:
  explicit MaskReader(const torch::Tensor* mask) : mask_(mask) {}

  // [B, *shape] -> the same
  torch::Tensor obeying(const Spec& action, const torch::Tensor& values) {
    if (!mask_) return values;
    if (action.kind() == Spec::Kind::kOneHot)
      return wick::one_hot(legal_index(values.argmax(-1), *mask_), action.count());
    const torch::Tensor all = values.reshape({values.size(0), -1});
    std::vector<torch::Tensor> choices;
    for (int64_t i = 0; i < all.size(1); ++i) {
      const int64_t start = action.starts()[i], options = action.counts()[i];
      const torch::Tensor legal = mask_->narrow(-1, next_, options);
      choices.push_back(legal_index(all.select(1, i) - start, legal) + start);
      next_ += options;
    }
    return torch::stack(choices, -1).reshape(values.sizes());
  }

 private:
  const torch::Tensor* mask_;
  int64_t next_ = 0;
};

}  // namespace

void check_mask_spec(const Policy& policy, const EnvSpec& spec) {
  const Spec* mask = spec.observation.find(policy.mask_key());
  const int64_t choices = c10::sum_integers(spec.action.counts());
  TORCH_CHECK_VALUE(
      !mask || choices == 0 || (mask->dtype() == torch::kBool && mask->shape().equals({choices})),
      "The action mask \"", policy.mask_key(), "\" must be a bool of shape [", choices,
      "], with one for each action. Correct its spec.");
}

std::vector<std::pair<Port, torch::Tensor>> action_ports(const Policy& policy, const Spec& action,
                                                         const TensorDict& step,
                                                         const TensorDict& result) {
  const Key& key = policy.action_key();
  const torch::Tensor& values = result.at(key);
  const int64_t rows = step.numel();
  if (values.is_floating_point() && action.parts().empty())
    return {{{.name = key.str()}, values.to(torch::kFloat).reshape({rows, -1})}};
  if (values.numel() != rows * action.numel() ||
      (action.parts().empty() && !action.is_discrete())) {
    refuse(c10::str("it gives each step an action of type ", values.dtype(), " and shape ",
                    values.sizes().slice(1), ", and the spec's action is ", action,
                    ". Export with the specs of the environment that it was made for"));
  }

  std::vector<Spec::Part> parts = action.parts();
  for (Spec::Part& part : parts) part.name = key / part.name;
  if (parts.empty()) parts.push_back({key, action});

  MaskReader mask(step.find(policy.mask_key()));
  std::vector<std::pair<Port, torch::Tensor>> ports;
  int64_t first = 0;
  for (const auto& [name, part] : parts) {
    torch::Tensor own = values.reshape({rows, -1}).narrow(1, first, part.numel());
    first += part.numel();
    if (!part.is_discrete()) {
      ports.emplace_back(Port{.name = name.str()}, own.to(torch::kFloat));
      continue;
    }
    own = own.to(torch::kLong).reshape(join_sizes(rows, part.shape()));
    const bool is_one_choice = part.kind() != Spec::Kind::kMultiCategorical;
    ports.emplace_back(
        Port{.name = name.str(), .is_choice = true, .choices = is_one_choice ? part.count() : 0},
        mask.obeying(part, own));
  }
  return ports;
}

}  // namespace wick::detail::ir
