#include <wick/core/checks.h>
#include <wick/trainers/embedded_agent.h>

#include <wick/collectors/detail/recorder.h>

namespace wick {
namespace {

/// N-step returns and sequences stop where a piece of an episode does, so pieces are longer.
int64_t piece_length(const Agent& agent, const OffPolicyOptions& loop) {
  const bool is_recurrent = agent.policy && !agent.memory_spec().empty();
  return std::max<int64_t>(
      is_recurrent ? 2 * (loop.burn_in + loop.sequence_length) : 8 * (loop.replay.n_step - 1), 1);
}

}  // namespace

EmbeddedAgent::EmbeddedAgent(EnvSpec spec, const Agent& agent, int64_t steps, int64_t min_length,
                             uint64_t seed, const EmbeddedOptions& options)
    : options_(options), batch_frames_(steps * options.agents) {
  TORCH_CHECK_VALUE(steps > 0 && options.agents > 0 && options.max_waiting_batches.value_or(1) > 0,
                    "steps, agents and max_waiting_batches must be positive.");
  TORCH_CHECK_VALUE(agent.policy, "The agent needs a policy.");
  TORCH_CHECK_VALUE(communicator().size() == 1,
                    "An EmbeddedAgent learns alone. Make it outside the CommunicatorScope.");
  detail::RecorderOptions own{options.agents, min_length, seed, options.simulator_resumes,
                              agent.memory_spec()};
  if (options.learning == Learning::kBackground)
    own.max_waiting =
        options.max_waiting_batches.value_or(std::max<int64_t>(1000 / batch_frames_, 2)) *
        batch_frames_;
  recorder_ = std::make_shared<detail::Recorder>(std::move(spec), agent.policy, own);
}

EmbeddedAgent::EmbeddedAgent(EnvSpec spec, Agent agent, const OnPolicyOptions& loop, RunOptions run,
                             const EmbeddedOptions& options)
    : EmbeddedAgent(std::move(spec), agent, loop.steps, 1, run.seed, options) {
  Environments envs = environments_for(agent);
  trainer_ = std::make_unique<OnPolicyTrainer>(std::move(envs), std::move(agent), loop,
                                               run_for(std::move(run)));
}

EmbeddedAgent::EmbeddedAgent(EnvSpec spec, Agent agent, const OffPolicyOptions& loop,
                             RunOptions run, const EmbeddedOptions& options)
    : EmbeddedAgent(std::move(spec), agent, loop.steps, piece_length(agent, loop), run.seed,
                    options) {
  TORCH_CHECK_VALUE(!loop.offline, "An offline run has no simulator. Use OffPolicyTrainer.");
  Environments envs = environments_for(agent);
  trainer_ = std::make_unique<OffPolicyTrainer>(std::move(envs), std::move(agent), loop,
                                                run_for(std::move(run)));
}

Environments EmbeddedAgent::environments_for(const Agent& agent) const {
  TORCH_CHECK_VALUE(!agent.acting()->has_state_for_each_row(), agent.acting()->name(),
                    " follows rows, not ids. Use GaussianNoise.");
  return {.evaluation = options_.evaluation, .source = recorder_};
}

RunOptions EmbeddedAgent::run_for(RunOptions run) const {
  TORCH_CHECK_VALUE(options_.evaluation || !run.eval.every_frames,
                    "Periodic evaluation needs environments. Set EmbeddedOptions::evaluation.");
  if (options_.simulator_resumes && !run.checkpoint.every_frames)
    run.checkpoint.every_frames = INT64_MAX;
  return run;
}

EmbeddedAgent::Round EmbeddedAgent::run_round(bool learns) {
  const FastPathScope gears(trainer_->options().fast_path);
  Round round;
  threads_->run([&] {
    round.stopped = learns && trainer_->advance();
    if (trainer_->is_finished()) round.summary = trainer_->finish(false);
  });
  return round;
}

void EmbeddedAgent::take(const Round& round) {
  frozen_ = frozen_ || round.stopped;
  if (round.summary) summary_ = round.summary;
}

bool EmbeddedAgent::settle(bool wait) {
  if (!background_.valid()) return true;
  if (!wait && background_.wait_for(std::chrono::seconds(0)) != std::future_status::ready)
    return false;
  take(background_.get());
  return true;
}

void EmbeddedAgent::begin() {
  if (begun_) return;
  threads_.emplace(trainer_->options().threads);
  trainer_->begin();
  begun_ = true;
  take(run_round(false));
}

torch::Tensor EmbeddedAgent::act(c10::IntArrayRef ids, const TensorDict& inputs) {
  begin();
  const FastPathScope gears(trainer_->options().fast_path);
  torch::Tensor actions = recorder_->act(ids, inputs, is_frozen());
  learn_if_due();
  return actions;
}

void EmbeddedAgent::observe(c10::IntArrayRef ids, c10::ArrayRef<Outcome> outcomes,
                            const TensorDict& last_inputs) {
  begin();
  recorder_->observe(ids, outcomes, last_inputs);
  learn_if_due();
}

bool EmbeddedAgent::is_ready() const {
  return !is_frozen() && recorder_->waiting() >= batch_frames_;
}

void EmbeddedAgent::learn_if_due() {
  if (!settle(false) || !is_ready()) return;
  if (options_.learning == Learning::kInline) learn();
  if (options_.learning == Learning::kBackground)
    background_ = std::async(std::launch::async, [this, device = default_device()] {
      at::init_num_threads();  // Or the first products would ignore torch::set_num_threads.
      const DeviceScope as_caller(device);
      Round round = run_round(true);
      raise_faults();  // They would end with the thread.
      return round;
    });
}

void EmbeddedAgent::learn() {
  begin();
  settle(true);
  if (!is_frozen() && recorder_->waiting() > 0) take(run_round(true));
}

int64_t EmbeddedAgent::skipped_decisions() const { return recorder_->skipped(); }

void EmbeddedAgent::set_frozen(bool frozen) {
  if (frozen == frozen_) return;
  settle(true);
  frozen_ = frozen;
  if (!frozen) trainer_->skip_time();
}

void EmbeddedAgent::save() {
  TORCH_CHECK_VALUE(!trainer_->options().folder.empty(),
                    "There is nowhere to save. Set RunOptions::folder.");
  begin();
  settle(true);
  trainer_->save();
  if (!summary_) take(run_round(false));
}

void EmbeddedAgent::resume() {
  trainer_->resume();
  begin();
}

}  // namespace wick
