#include <wick/core/detail/action_parts.h>

#include <wick/core/detail/host.h>

#include <algorithm>
#include <limits>

namespace wick {
namespace {

void check_parts(const std::vector<Spec::Part>& parts) {
  TORCH_CHECK_VALUE(!parts.empty(), "A composite action needs at least one part.");
  CompositeSpec names;
  for (const auto& [name, part] : parts) {
    TORCH_CHECK_VALUE(!names.find(name), "The part \"", name, "\" is given twice.");
    names.set(name, part);
    TORCH_CHECK_VALUE(
        part.parts().empty() && part.kind() != Spec::Kind::kOneHot &&
            (part.is_discrete() || part.dtype() == torch::kFloat),
        "The part \"", name, "\" is ", part,
        ". Make it categorical, multi-categorical or float32; to nest, put dots in the names.");
  }
}

}  // namespace

Spec Spec::composite(std::vector<Part> parts) {
  check_parts(parts);
  constexpr float kOpen = std::numeric_limits<float>::infinity();
  std::vector<int64_t> counts, starts;
  std::vector<float> low, high;
  std::vector<bool> whole;
  for (const auto& [name, part] : parts) {
    counts.insert(counts.end(), part.counts_.begin(), part.counts_.end());
    starts.insert(starts.end(), part.starts_.begin(), part.starts_.end());
    for (int64_t i = 0; i < part.numel(); ++i) {
      whole.push_back(part.is_discrete() || (!part.whole_.empty() && part.whole_[i]));
      if (part.is_discrete()) {
        low.push_back(static_cast<float>(part.starts_[i]));
        high.push_back(static_cast<float>(part.starts_[i] + part.counts_[i] - 1));
        TORCH_CHECK_VALUE(std::max(-low.back(), high.back()) < 0x1p24F, "The part \"", name,
                          "\" is ", part, ", whose values float32 cannot hold. Count from 0.");
      } else {
        low.push_back(part.low_.empty() ? -kOpen : part.low_[i]);
        high.push_back(part.high_.empty() ? kOpen : part.high_[i]);
      }
    }
  }
  const bool all_discrete = counts.size() == low.size();
  Spec spec = all_discrete ? multi_categorical(counts, starts)
                           : bounded({std::ssize(low)}, low, high).rounded(whole);
  if (!all_discrete && !counts.empty()) {
    spec.kind_ = Kind::kComposite;
    spec.counts_ = std::move(counts);
    spec.starts_ = std::move(starts);
  }
  spec.parts_ = std::move(parts);
  return spec;
}

TensorDict Spec::split(const torch::Tensor& action) const {
  TORCH_CHECK_VALUE(!parts_.empty() && action.dim() > 0 && action.size(-1) == numel(),
                    "split needs a composite spec and actions [*B, ", numel(), "], found ", *this,
                    " and ", action.sizes(), ".");
  const c10::IntArrayRef batch = action.sizes().slice(0, action.dim() - 1);
  TensorDict named({}, batch);
  int64_t first = 0;
  for (const auto& [name, part] : parts_) {
    const torch::Tensor value =
        action.narrow(-1, first, part.numel()).reshape(detail::join_sizes(batch, part.shape()));
    named.set(name, part.is_discrete() ? value.to(torch::kLong) : value);
    first += part.numel();
  }
  return named;
}

bool detail::has_start(const std::vector<int64_t>& starts) {
  return std::ranges::any_of(starts, [](int64_t start) { return start != 0; });
}

Spec detail::numbers_of(const Spec& action) {
  std::vector<Spec::Part> parts = action.parts();
  std::erase_if(parts, [](const Spec::Part& part) { return part.spec.is_discrete(); });
  return Spec::composite(std::move(parts));
}

detail::ChoicesAndNumbers detail::separate(const Spec& action, const torch::Tensor& values) {
  TORCH_CHECK_VALUE(values.dim() > 0 && values.size(-1) == action.numel(), "Expected ",
                    action.numel(), " numbers a step for ", action, ", found actions of shape ",
                    values.sizes(), ".");
  std::vector<torch::Tensor> choices, numbers;
  int64_t first = 0;
  for (const auto& [name, part] : action.parts()) {
    (part.is_discrete() ? choices : numbers).push_back(values.narrow(-1, first, part.numel()));
    first += part.numel();
  }
  return {torch::cat(choices, -1).to(torch::kLong), torch::cat(numbers, -1)};
}

torch::Tensor detail::interleave(const Spec& action, const ChoicesAndNumbers& both) {
  const torch::Tensor choices = both.choices.to(both.numbers.scalar_type());
  std::vector<torch::Tensor> columns;
  int64_t next_choice = 0, next_number = 0;
  for (const auto& [name, part] : action.parts()) {
    int64_t& next = part.is_discrete() ? next_choice : next_number;
    columns.push_back((part.is_discrete() ? choices : both.numbers).narrow(-1, next, part.numel()));
    next += part.numel();
  }
  return torch::cat(columns, -1);
}

torch::Tensor detail::highest_scoring(const Spec& action, const torch::Tensor& scores, Rng& rng) {
  std::vector<torch::Tensor> choices;
  for (const torch::Tensor& each : scores.split_with_sizes(action.counts(), -1))
    choices.push_back(each.argmax(-1) + action.starts()[choices.size()]);
  if (action.kind() == Spec::Kind::kCategorical) return choices[0];
  if (action.kind() == Spec::Kind::kOneHot) {
    const torch::Tensor all = torch::arange(action.count(), choices[0].options());
    return (choices[0].unsqueeze(-1) == all).to(torch::kLong);
  }
  if (action.is_discrete()) return torch::stack(choices, -1);
  const torch::Tensor numbers = numbers_of(action).rand(choices[0].sizes(), rng);
  return interleave(action, {torch::stack(choices, -1), to_device(numbers, scores.device())});
}

}  // namespace wick
