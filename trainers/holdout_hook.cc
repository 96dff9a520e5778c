#include <wick/trainers/holdout_hook.h>

#include <wick/core/detail/host.h>
#include <wick/trainers/off_policy.h>

namespace wick {
namespace {

/// Episodes end to end, as one sequence in which each starts with an empty memory.
struct JoinedEpisodes {
  std::vector<int64_t> slots;
  std::vector<bool> continues;

  TensorDict batch(const ReplayStorage& storage, const CompositeSpec& memory) const {
    TensorDict steps = storage.steps(slots);
    if (memory.empty()) return steps;
    const DeviceScope beside_steps(storage.device());
    steps.update(memory.zero(steps.batch_size()));
    steps.set("continues", detail::flags(continues).unsqueeze(1).to(storage.device()));
    return steps.reshape({1, -1});
  }
};

std::vector<JoinedEpisodes> in_batches(const HoldoutSampler::Episodes& episodes) {
  constexpr size_t kEnoughSteps = 512;
  std::vector<JoinedEpisodes> batches;
  for (const std::vector<int64_t>& episode : episodes) {
    if (batches.empty() || batches.back().slots.size() >= kEnoughSteps) batches.emplace_back();
    for (const int64_t slot : episode) {
      batches.back().slots.push_back(slot);
      batches.back().continues.push_back(slot != episode.front());
    }
  }
  return batches;
}

}  // namespace

void HoldoutLoss::add_metrics(TrainingRun& run, Metrics& row) {
  auto* trainer = dynamic_cast<OffPolicyTrainer*>(&run);
  TORCH_CHECK_VALUE(trainer && sampler_ && trainer->replay().options().sampler == sampler_,
                    "HoldoutLoss needs an OffPolicyTrainer that draws with its sampler.");
  const ReplayStorage& storage = trainer->replay().storage();
  LossModule& loss = *run.agent().loss;
  const torch::NoGradGuard no_grad;
  const EvalScope deployed(loss);
  detail::MetricTotals totals;
  for (const JoinedEpisodes& episodes : in_batches(sampler_->held_back(storage))) {
    const TensorDict batch = episodes.batch(storage, run.agent().memory_spec());
    const auto count = static_cast<double>(batch.numel());
    for (const auto& [key, term] : loss.forward(batch.to(run.loss_device())))
      totals["holdout/" + key.str()].add({count * term.mean().cpu().item<double>(), count});
  }
  row.merge(detail::metric_means(totals));
}

}  // namespace wick
