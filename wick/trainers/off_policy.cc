#include <wick/trainers/off_policy.h>

#include <wick/core/checks.h>
#include <wick/modules/exploration.h>
#include <wick/objectives/td_loss.h>

#include <cmath>

namespace wick {
namespace {

torch::Device device_of_loss(const LossModule& loss) {
  const auto weights = parameter_options(loss);
  return weights ? weights->device() : torch::Device(torch::kCPU);
}

ReplayOptions replay_for(ReplayOptions replay, const LossModule& loss, uint64_t seed) {
  replay.seed = seed;
  if (!replay.device) replay.device = device_of_loss(loss);
  if (const auto* td = dynamic_cast<const TDLoss*>(&loss)) replay.gamma = td->gamma();
  return replay;
}

double step_bytes(const EnvSpec& spec) {
  double bytes =
      9 + static_cast<double>(spec.action.numel() * c10::elementSize(spec.action.dtype()));
  for (const auto& [key, leaf] : spec.observation)
    bytes += 2 * static_cast<double>(leaf.numel() * c10::elementSize(leaf.dtype()));
  return bytes;
}

}  // namespace

OffPolicyTrainer::OffPolicyTrainer(Environments envs, Agent agent, const OffPolicyOptions& options,
                                   RunOptions run)
    : Trainer(std::move(envs), std::move(agent), std::move(run), options.steps),
      pace_(options),
      replay_(replay_for(options.replay, *this->agent().loss, this->options().seed)),
      loss_device_(device_of_loss(*this->agent().loss)) {
  TORCH_CHECK_VALUE(
      options.warmup_frames >= 0 && options.updates_per_frame > 0 && options.batch_size > 0,
      "updates_per_frame and batch_size must be positive, and warmup_frames cannot be negative.");
  TORCH_CHECK_VALUE(!options.beta_schedule || options.replay.priority,
                    "beta_schedule needs prioritized replay.");
  const EnvSpec& spec = collector().envs().spec();
  if (replay_.options().device.value_or(Device()).get().is_cpu()) {
    check_fits_in_memory(step_bytes(spec) * static_cast<double>(options.replay.capacity),
                         c10::str("A replay capacity of ", options.replay.capacity));
  }
  check_fits_in_memory(
      step_bytes(spec) * static_cast<double>(options.batch_size * options.replay.n_step),
      c10::str("A batch_size of ", options.batch_size));
  const Key& action = this->agent().policy->action_key();
  random_ = std::make_shared<RandomPolicy>(spec.action, ActorKeys{.action = action});
  // What a policy records besides its action would be stale, and the random one records nothing.
  stored_ = spec.observation.keys();
  stored_.insert(stored_.end(), {"is_init", action, "next"});
}

void OffPolicyTrainer::iterate() {
  collector().set_policy(frames() < pace_.warmup_frames ? random_ : agent().acting());
  const TensorDict& batch = collect();
  TensorDict steps = batch.select(stored_);
  if (const torch::Tensor* discarded = batch.find("discarded")) steps.set("discarded", *discarded);
  replay_.extend(steps);
  update_normalizers(batch);

  if (pace_.beta_schedule) replay_.set_beta((*pace_.beta_schedule)(frames()));
  // The small addition keeps 30 · 0.1 from rounding down to 2.
  const double due = std::floor(
      static_cast<double>(frames() - pace_.warmup_frames) * pace_.updates_per_frame + 1e-6);
  while (static_cast<double>(learner().updates()) < due && replay_.size() > 0) {
    TensorDict sample = replay_.sample(pace_.batch_size);
    if (sample.begin()->value.device() != loss_device_.get()) sample = sample.to(loss_device_);
    const TensorDict terms = learn(sample);
    if (pace_.replay.priority)
      replay_.update_priorities(required(terms, "td_error", "a loss that reports it"));
  }
}

void OffPolicyTrainer::expose(State& state) {
  Trainer::expose(state);
  state.add("replay", replay_);
}

}  // namespace wick
