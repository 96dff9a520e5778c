#include <wick/core/communicator.h>
#include <wick/modules/recurrent.h>
#include <wick/trainers/on_policy.h>

#include <wick/core/minibatches.h>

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

}  // namespace

OnPolicyTrainer::OnPolicyTrainer(Environments envs, Agent agent, const OnPolicyOptions& options,
                                 RunOptions run)
    : Trainer(std::move(envs), std::move(agent), std::move(run), options.steps),
      passes_(options),
      rng_(ranks().own_seed(this->options().seed), "minibatches") {
  TORCH_CHECK_VALUE(
      options.epochs > 0 && options.minibatch_size.value_or(1) > 0 && options.sequence_length > 0,
      "epochs, minibatch_size and sequence_length must be positive.");
  check_memory({});
}

void OnPolicyTrainer::iterate() {
  TensorDict batch = collect();
  if (batch.empty()) return;
  if (batch.begin()->value.device() != loss_device()) batch = batch.to(loss_device());
  if (agent().hooks.before_estimate) agent().hooks.before_estimate(batch);
  if (agent().estimator) batch = (*agent().estimator)(std::move(batch));
  TensorDict steps = batch;
  const bool remembers = !agent().policy->state_spec().empty();
  if (remembers) {
    steps = cut_sequences(batch, passes_.sequence_length);
  } else if (const torch::Tensor* discarded = batch.find("discarded")) {
    steps = batch[discarded->squeeze(-1).logical_not()];
  }
  if (ranks().size() > 1) steps = fewest_of_ranks(remembers ? steps : steps.flatten());
  if (steps.numel() == 0) return;

  Keys used = agent().loss->in_keys();
  // A loss of the user's own cannot know that its actor reads this.
  if (const auto* actor = dynamic_cast<const Actor*>(agent().policy.get());
      actor && !used.empty() && std::ranges::count(used, actor->keys().unsquashed()) == 0)
    used.push_back(actor->keys().unsquashed());
  std::erase_if(used, [&](const Key& key) { return !steps.contains(key); });
  if (!used.empty()) steps = steps.select(used);
  pass_over(remembers ? steps : steps.flatten());
  normalizers().update(batch);
}

void OnPolicyTrainer::pass_over(const TensorDict& steps) {
  const int64_t rows = steps.batch_size()[0], length = steps.numel() / rows;
  const int64_t size =
      std::max<int64_t>(passes_.minibatch_size.value_or(steps.numel()) / length, 1);
  for (int64_t epoch = 0; epoch < passes_.epochs; ++epoch) {
    if (size >= rows) {
      learn(steps);
      continue;
    }
    for (const TensorDict& minibatch : Minibatches(steps.with_batch_size({rows}), size, rng_))
      learn(steps.dim() == 1 ? minibatch : minibatch.with_batch_size({minibatch.numel(), length}));
  }
}

std::string OnPolicyTrainer::pace_text() const {
  return c10::str(passes_.epochs, " epochs in minibatches of ", passes_.minibatch_size.value_or(0),
                  " and sequences of ", passes_.sequence_length);
}

void OnPolicyTrainer::expose(State& state) {
  Trainer::expose(state);
  state.add("rng", rng_);
}

}  // namespace wick
