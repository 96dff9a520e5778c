#include <wick/core/communicator.h>
#include <wick/modules/recurrent.h>
#include <wick/trainers/on_policy.h>

#include <wick/core/minibatches.h>
#include <wick/trainers/kl_hooks.h>

namespace wick {
namespace {

/// Ranks must make the same number of updates, though some may have discarded steps.
TensorDict fewest_of_ranks(const TensorDict& rows) {
  const auto fewest = [](int64_t size) {
    return static_cast<int64_t>(
        std::ranges::min(communicator().gather_numbers(static_cast<double>(size))));
  };
  using at::indexing::Slice;
  const TensorDict kept = rows[Slice(0, fewest(rows.batch_size()[0]))];
  return rows.dim() == 1 ? kept : kept.index({Slice(), Slice(0, fewest(rows.batch_size()[1]))});
}

LoopOptions on_policy_loop(const OnPolicyOptions& options) {
  return {.steps = options.steps,
          .updates_normalizers = false,
          .description = c10::str(options.epochs, " epochs in minibatches of ",
                                  options.minibatch_size.value_or(0), " and sequences of ",
                                  options.sequence_length),
          .name = "on-policy"};
}

Agent with_kl_hooks(Agent agent, const OnPolicyOptions& options) {
  if (options.target_kl)
    agent.hooks.add("trainer_target_kl", std::make_shared<KLEarlyStop>(*options.target_kl));
  if (options.desired_kl)
    agent.hooks.add("trainer_desired_kl", std::make_shared<KLAdaptiveLR>(*options.desired_kl));
  return agent;
}

/// The keys of `steps` that the loss reads, so that minibatches need not copy the rest.
TensorDict read_by_loss(const Agent& agent, const TensorDict& steps) {
  Keys used = agent.loss->in_keys();
  if (used.empty()) return steps;
  // A loss of the user's own cannot know that its actor reads this.
  const auto* actor = dynamic_cast<const Actor*>(agent.policy.get());
  if (actor && std::ranges::count(used, actor->keys().unsquashed()) == 0)
    used.push_back(actor->keys().unsquashed());
  std::erase_if(used, [&](const Key& key) { return !steps.contains(key); });
  return used.empty() ? steps : steps.select(used);
}

}  // namespace

OnPolicyTrainer::OnPolicyTrainer(Environments envs, Agent agent, const OnPolicyOptions& options,
                                 RunOptions run)
    : Trainer(std::move(envs), with_kl_hooks(std::move(agent), options),
              on_policy_loop(checked(options)), std::move(run)),
      loop_(options),
      rng_(ranks().own_seed(this->options().seed), "minibatches") {
  check_memory({});
}

void OnPolicyTrainer::iterate() {
  TensorDict batch = collect();
  if (batch.empty()) return;
  batch = prepare(std::move(batch));
  if (agent().estimator) batch = (*agent().estimator)(std::move(batch));
  const TensorDict rows = rows_to_learn(batch);
  if (rows.numel() == 0) return;
  for (int64_t epoch = 0; epoch < loop_.epochs; ++epoch) {
    if (run_epoch(rows) == AfterUpdate::kEndBatch) break;
  }
  update_normalizers(batch);
}

TensorDict OnPolicyTrainer::rows_to_learn(const TensorDict& batch) const {
  const bool is_recurrent = !agent().memory_spec().empty();
  TensorDict steps = batch;
  if (is_recurrent) {
    steps = cut_sequences(batch, loop_.sequence_length);
  } else if (const torch::Tensor* discarded = batch.find("discarded")) {
    steps = batch[discarded->squeeze(-1).logical_not()];
  }
  steps = read_by_loss(agent(), steps);
  if (!is_recurrent) steps = steps.flatten();
  return ranks().size() > 1 ? fewest_of_ranks(steps) : steps;
}

AfterUpdate OnPolicyTrainer::run_epoch(const TensorDict& rows) {
  const int64_t count = rows.batch_size()[0], length = rows.numel() / count;
  const int64_t size = std::max<int64_t>(loop_.minibatch_size.value_or(rows.numel()) / length, 1);
  if (size >= count) return learn(rows).next;
  for (const TensorDict& minibatch : Minibatches(rows.with_batch_size({count}), size, rng_)) {
    if (loop_.whole_minibatches && minibatch.numel() < size) break;
    const AfterUpdate next =
        learn(rows.dim() == 1 ? minibatch : minibatch.with_batch_size({minibatch.numel(), length}))
            .next;
    if (next != AfterUpdate::kGoOn) return next;
  }
  return AfterUpdate::kGoOn;
}

void OnPolicyTrainer::expose(State& state) {
  Trainer::expose(state);
  state.add("rng", rng_);
}

}  // namespace wick
