#include <wick/replay/samplers.h>

#include <wick/core/detail/host.h>

#include <algorithm>
#include <cmath>

namespace wick {

PrioritizedSampler::PrioritizedSampler(int64_t capacity, const PriorityOptions& options, Key weight)
    : options_(checked(options)),
      weight_(std::move(weight)),
      tree_(std::max<int64_t>(capacity, 1)) {}

void PrioritizedSampler::set_beta(double beta) {
  options_ = checked(PriorityOptions{options_.alpha, beta, options_.eps});
}

int64_t PrioritizedSampler::draw(const ReplayStorage& /*storage*/, Rng& rng) {
  TORCH_CHECK_VALUE(tree_.total() > 0,
                    "Every priority is 0, so nothing can be drawn. Set eps above 0.");
  return tree_.find(rng.uniform() * tree_.total());
}

std::optional<double> PrioritizedSampler::probability(const ReplayStorage& /*storage*/,
                                                      int64_t slot) const {
  return tree_.mass(slot) / tree_.total();
}

void PrioritizedSampler::on_write(const ReplayStorage& storage, int64_t slot) {
  TORCH_CHECK_VALUE(storage.capacity() == std::ssize(tree_.masses()),
                    "This PrioritizedSampler has a capacity of ", tree_.masses().size(),
                    ", and the replay buffer has ", storage.capacity(), ". Give both the same.");
  filled_ = storage.size();
  set_priority(slot, top_priority_);
}

void PrioritizedSampler::set_priority(int64_t slot, double priority) {
  top_priority_ = std::max(top_priority_, priority);
  tree_.set(slot, std::pow(priority + options_.eps, options_.alpha));
}

void PrioritizedSampler::finish(const ReplayStorage& storage, std::span<const int64_t> slots,
                                TensorDict& sample, Rng& /*rng*/) {
  const torch::Tensor weights = detail::host_empty(sample.batch_size());
  const int64_t length = sample.numel() / std::ssize(slots);
  auto next = detail::elements(weights).begin();
  for (const int64_t slot : slots) {
    const double weight = std::pow(tree_.smallest() / tree_.mass(slot), options_.beta);
    next = std::fill_n(next, length, static_cast<float>(weight));
  }
  sample.set(weight_, to_device(weights, storage.device()));
}

std::function<void()> PrioritizedSampler::prepare_load(const NamedTensors& saved) {
  TORCH_CHECK_VALUE(saved.contains(""),
                    "One of the two replay buffers has priorities, and the other has none.");
  const torch::Tensor masses = saved.at("").cpu();
  TORCH_CHECK_VALUE(detail::is_plain(masses, torch::kDouble) &&
                        masses.numel() <= std::ssize(tree_.masses()) &&
                        (masses.isfinite() & (masses >= 0)).all().item<bool>(),
                    "The saved replay buffer's \"priorities\" are malformed.");
  return [this, masses] {
    for (int64_t slot = 0; slot < std::max(filled_, masses.numel()); ++slot)
      tree_.set(slot, slot < masses.numel() ? detail::elements<double>(masses)[slot] : 0);
    filled_ = masses.numel();
    detail::drop_pages(masses);
  };
}

void PrioritizedSampler::expose(State& state) {
  const auto save = [this] {
    const c10::ArrayRef filled(tree_.masses().data(), filled_);
    return NamedTensors{{"", at::tensor(filled, torch::kDouble)}};
  };
  state.add("top_priority", top_priority_);
  state.add_custom("priorities",
                   {save, [this](const NamedTensors& saved) { return prepare_load(saved); }});
}

}  // namespace wick
