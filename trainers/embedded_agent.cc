#include <wick/trainers/embedded_agent.h>

#include <wick/core/checks.h>
#include <wick/trainers/detail/embedded_groups.h>

namespace wick {
namespace {

/// What the simulator gives for each of the group's ids.
EnvSpec inputs_of(const GroupAgent& group, const MultiAgentSpec& spec) {
  TORCH_CHECK_VALUE(!detail::team_size(group) && !group.team_reward,
                    "An EmbeddedAgent does not know which of the ids of \"", group.name,
                    "\" are a team. Use a loss of single agents, and give each id the "
                    "team's reward as its own.");
  const AgentGroup& own = spec.groups[spec.group_of(group.first)];
  EnvSpec inputs = group.reads_place ? own.agent_spec() : EnvSpec{own.observation, own.action};
  if (group.reads_state) inputs.observation.set("state", spec.state_spec());
  return inputs;
}

}  // namespace

EmbeddedAgent::EmbeddedAgent(const EmbeddedOptions& options) : options_(options) {
  TORCH_CHECK_VALUE(communicator().size() == 1 || options.learning == Learning::kOnRequest,
                    "Ranks must learn at the same moments. Set Learning::kOnRequest, and call "
                    "learn() on all of them; or make the agent outside the CommunicatorScope.");
}

std::shared_ptr<detail::Recorder> EmbeddedAgent::make_recorder(EnvSpec spec, const Agent& agent,
                                                               int64_t frames, int64_t min_length,
                                                               uint64_t seed) const {
  TORCH_CHECK_VALUE(
      frames > 0 && options_.agents > 0 && options_.max_waiting_batches.value_or(1) > 0,
      "steps, agents and max_waiting_batches must be positive.");
  TORCH_CHECK_VALUE(agent.policy, "The agent needs a policy.");
  TORCH_CHECK_VALUE(!agent.acting()->has_state_for_each_row(), agent.acting()->name(),
                    " follows rows, not ids. Use GaussianNoise.");
  detail::RecorderOptions own{options_.agents, min_length, communicator().own_seed(seed),
                              options_.simulator_resumes, agent.memory_spec()};
  if (options_.learning == Learning::kBackground)
    own.max_waiting =
        options_.max_waiting_batches.value_or(std::max<int64_t>(1000 / frames, 2)) * frames;
  return std::make_shared<detail::Recorder>(std::move(spec), agent.policy, own);
}

Environments EmbeddedAgent::record(EnvSpec spec, const Agent& agent, int64_t steps,
                                   int64_t min_length, uint64_t seed) {
  const int64_t frames = steps * options_.agents;
  const auto recorder = make_recorder(spec, agent, frames, min_length, seed);
  recorders_ = std::make_shared<detail::GroupRecorders>(
      std::move(spec), std::vector<detail::GroupRecorders::Group>{{"", recorder, frames}});
  return {.evaluation = options_.evaluation, .source = recorder};
}

EmbeddedAgent::EmbeddedAgent(EnvSpec spec, Agent agent, const OnPolicyOptions& loop, RunOptions run,
                             const EmbeddedOptions& options)
    : EmbeddedAgent(options) {
  Environments envs = record(std::move(spec), agent, loop.steps, 1, run.seed);
  trainer_ = std::make_unique<OnPolicyTrainer>(std::move(envs), std::move(agent), loop,
                                               run_for(std::move(run)));
}

EmbeddedAgent::EmbeddedAgent(EnvSpec spec, Agent agent, const OffPolicyOptions& loop,
                             RunOptions run, const EmbeddedOptions& options)
    : EmbeddedAgent(options) {
  TORCH_CHECK_VALUE(!loop.offline, "An offline run has no simulator. Use OffPolicyTrainer.");
  Environments envs =
      record(std::move(spec), agent, loop.steps, detail::piece_length(agent, loop), run.seed);
  trainer_ = std::make_unique<OffPolicyTrainer>(std::move(envs), std::move(agent), loop,
                                                run_for(std::move(run)));
}

EmbeddedAgent::EmbeddedAgent(const MultiAgentSpec& spec, const std::vector<GroupAgent>& groups,
                             RunOptions run, const EmbeddedOptions& options,
                             const std::optional<SelfPlayOptions>& self_play)
    : EmbeddedAgent(options) {
  TORCH_CHECK_VALUE(communicator().size() == 1,
                    "An EmbeddedAgent with groups learns alone. Make it outside the "
                    "CommunicatorScope.");
  EnvSpec whole = spec.joint();
  Agent joint = detail::joint_agent(spec, groups, self_play);
  std::vector<detail::GroupRecorders::Group> recorded;
  for (const GroupAgent& group : groups) {
    const int64_t frames = detail::steps_of(group) * group.count * options.agents;
    recorded.push_back(
        {group.name,
         make_recorder(inputs_of(group, spec), group.agent, frames, detail::piece_length(group),
                       derive_seed(run.seed, "group", group.first)),
         frames, group.first});
  }
  std::vector<std::shared_ptr<Policy>> pool;
  if (self_play) {
    self_play_ = joint.hooks.named.front().second;
    for (const auto& [name, opponent] : self_play->opponents) pool.push_back(opponent);
    pool.insert(pool.end(), self_play->pool, joint.policy);
  }
  recorders_ = std::make_shared<detail::GroupRecorders>(std::move(whole), std::move(recorded), pool,
                                                        run.seed);
  trainer_ = std::make_unique<detail::EmbeddedGroups>(
      Environments{.evaluation = options.evaluation, .source = recorders_}, recorders_,
      std::move(joint), groups, run_for(std::move(run)));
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
  const CommunicatorScope together(trainer_->ranks());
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
  const CommunicatorScope together(trainer_->ranks());
  trainer_->begin();
  if (self_play_) self_play_->before_batch(*trainer_);
  begun_ = true;
  take(run_round(false));
}

torch::Tensor EmbeddedAgent::act_for(std::string_view group, c10::IntArrayRef ids,
                                     const TensorDict& inputs) {
  begin();
  const FastPathScope gears(trainer_->options().fast_path);
  torch::Tensor actions =
      detail::alone([&] { return recorders_->act(group, ids, inputs, is_frozen()); });
  learn_if_due();
  return actions;
}

void EmbeddedAgent::observe_for(std::string_view group, c10::IntArrayRef ids,
                                c10::ArrayRef<Outcome> outcomes, const TensorDict& last_inputs) {
  begin();
  recorders_->observe(group, ids, outcomes, last_inputs);
  learn_if_due();
}

bool EmbeddedAgent::draw_opponent(std::string_view group, c10::IntArrayRef ids) {
  begin();
  return recorders_->draw_opponent(group, ids);
}

bool EmbeddedAgent::is_ready() const { return !is_frozen() && recorders_->has_full_batch(); }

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
  if (!trainer_->ranks().any(is_frozen() || !recorders_->has_steps())) take(run_round(true));
}

int64_t EmbeddedAgent::skipped_decisions() const { return recorders_->skipped(); }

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
  const CommunicatorScope together(trainer_->ranks());
  trainer_->save();
  if (!summary_) take(run_round(false));
}

void EmbeddedAgent::resume() {
  trainer_->resume();
  begin();
}

}  // namespace wick
