#include <wick/modules/recurrent.h>
#include <wick/trainers/detail/across_ranks.h>
#include <wick/trainers/trainer.h>

#include <wick/core/detail/memory.h>
#include <wick/kernels/instruction_sets.h>
#include <wick/modules/policy_file.h>
#include <wick/trainers/detail/run_folder.h>
#include <wick/trainers/detail/step_bytes.h>

#include <algorithm>
#include <chrono>

namespace wick {
namespace {

/// A batch holds only the policy's state, which would mean nothing to another layer.
void check_shared_memory(const Agent& agent) {
  const auto acting = agent.policy->modules(false);
  for (const auto& module : agent.loss->modules(false)) {
    const bool trained =
        dynamic_cast<const Recurrent*>(module.get()) && module->parameters()[0].requires_grad();
    TORCH_CHECK_VALUE(
        !trained || std::ranges::count(acting, module) > 0,
        "The loss has a Recurrent layer that the policy does not run, so no batch has its state. "
        "Start each network's Sequence with the policy's own layer.");
  }
}

}  // namespace

Trainer::Trainer(Environments envs, Agent agent, RunOptions options, int64_t steps)
    : envs_(std::move(envs)),
      agent_(std::move(agent)),
      options_(std::move(options)),
      steps_(steps),
      source_(envs_.source
                  ? envs_.source
                  : std::make_shared<Collector>(
                        envs_.training, agent_.acting(),
                        CollectorOptions{.steps = steps, .seed = ranks_.own_seed(options_.seed)})),
      learner_(agent_.loss, options_.learner) {
  TORCH_CHECK_VALUE(
      options_.total_frames > 0 && options_.log.every_frames.value_or(1) > 0 &&
          options_.checkpoint.every_frames.value_or(1) > 0 && options_.threads > 0,
      "total_frames, log.every_frames, checkpoint.every_frames and threads must be positive.");
  TORCH_CHECK_VALUE(options_.eval.episodes >= 0, "eval.episodes cannot be negative.");
  TORCH_CHECK_VALUE(agent_.policy, "The agent needs a policy.");
  check_shared_memory(agent_);
  TORCH_CHECK_VALUE(!envs_.source || !envs_.training,
                    "Give training environments or a source of batches, not both.");
  const EvalOptions& eval = options_.eval;
  TORCH_CHECK_VALUE(
      eval.every_frames.value_or(1) > 0 && eval.periodic_episodes > 0 &&
          eval.patience.value_or(1) > 0 && eval.max_episode_steps.value_or(1) > 0,
      "eval.every_frames, periodic_episodes, patience and max_episode_steps must be positive.");
  TORCH_CHECK_VALUE(eval.every_frames || (!eval.target_return && !eval.patience),
                    "eval.target_return and patience apply to evaluations during the run. Set "
                    "eval.every_frames too.");
  TORCH_CHECK_VALUE(!eval.every_frames || envs_.evaluation || envs_.training,
                    "Periodic evaluation needs environments. Set Environments::evaluation.");
  if (options_.compile) {
    agent_.loss->compile(*options_.compile);
    agent_.policy->compile(*options_.compile);
    agent_.acting()->compile(*options_.compile);
  }
  agent_.loss->seed(ranks_.own_seed(options_.seed));
  normalizers_.add(*agent_.policy);
  normalizers_.add(*agent_.loss);
}

Trainer::~Trainer() = default;

void Trainer::check_memory(std::vector<MemoryNeed> needs) const {
  const double steps = static_cast<double>(source_->num_envs()) * static_cast<double>(steps_);
  needs.push_back(
      {detail::step_bytes(spec()) * steps * static_cast<double>(source_->batches_held()),
       c10::str("batches of ", source_->num_envs(), " × ", steps_, " steps"), "steps"});
  double total = 0;
  for (const MemoryNeed& need : needs) total += need.bytes;
  const MemoryNeed& largest = *std::ranges::max_element(needs, {}, &MemoryNeed::bytes);
  detail::check_fits_in_memory(total, "With " + largest.what + ", the run", largest.option);
}

Summary Trainer::train() {
  const FastPathScope gears(options_.fast_path);
  const ThreadScope threads(options_.threads);
  const CommunicatorScope together(ranks_);
  begin();
  bool stopped = false;
  if (std::exchange(record_.interrupted, false) && options_.eval.every_frames) {
    const std::optional<double> score = evaluate_periodically();
    if (score) note(c10::str("the evaluation that was interrupted gives a return of ", *score));
    if (score) save();
    stopped = !score;
  }
  while (!is_finished() && !stopped) stopped = advance();
  return finish(stopped);
}

void Trainer::begin() {
  if (ranks_.size() > 1) start_ranks_alike();
  open_folder();
  if (learner_.has_annealed(options_.total_frames - 1)) {
    note(
        "the learning rate's schedule reaches 0 before the run ends, and nothing is learnt after "
        "that. To train a finished run further, start a new one with init.from");
  }
  if (frames() == 0) torch::manual_seed(derive_seed(ranks_.own_seed(options_.seed), "libtorch"));

  source_->set_policy(collecting_policy());
  logged_frames_ = frames();
  timed_until_ = saved_at_ = Clock::now();
}

void Trainer::start_ranks_alike() {
  std::vector<torch::Tensor> tensors = parameters_and_buffers(*agent_.loss);
  std::ranges::copy(parameters_and_buffers(*agent_.policy), std::back_inserter(tensors));
  tensors = unique_tensors(tensors);
  int64_t numbers = 0;
  for (const torch::Tensor& tensor : tensors) numbers += tensor.defined() ? tensor.numel() : 0;
  // Ranks that differed in any of these would drift apart, or wait for each other for ever.
  const std::vector<std::string> plans = ranks_.gather(
      c10::str(numbers, " weights, batches of ", source_->num_envs(), " × ", steps_, ", ",
               pace_text(), ", ", options_.total_frames, " frames from frame ", frames(),
               ", intervals of ", log_interval(), "/", options_.eval.every_frames.value_or(0), "/",
               options_.checkpoint.every_frames.value_or(0),
               options_.folder.empty() ? ", no folder and " : ", a folder and ",
               options_.fast_path ? kernels::instruction_set() : "gear 1"));
  for (size_t rank = 1; rank < plans.size(); ++rank) {
    TORCH_CHECK_VALUE(plans[rank] == plans[0], "Rank ", rank, " has ", plans[rank],
                      ", and rank 0 has ", plans[0],
                      ". Give every rank the same config, and the same kind of processor.");
  }
  if (frames() == 0) detail::copy_from_first_rank(tensors);
}

int64_t Trainer::log_interval() const {
  return options_.log.every_frames.value_or(std::max<int64_t>(options_.total_frames / 100, 1));
}

bool Trainer::advance() {
  const int64_t before = frames();
  learner_.set_frames(before);
  iterate();
  source_->set_policy(collecting_policy());
  const auto now = Clock::now();
  seconds_ += std::chrono::duration<double>(now - std::exchange(timed_until_, now)).count();

  const auto passed = [&](int64_t every) { return frames() / every > before / every; };
  if (options_.eval.every_frames && passed(*options_.eval.every_frames)) {
    log(evaluate_periodically());
  } else if (passed(log_interval())) {
    log();
  }
  const bool stopped = !is_finished() && ranks_.any(should_stop && should_stop());
  const std::optional<int64_t> save_every = options_.checkpoint.every_frames;
  const bool save_due =
      save_every ? passed(*save_every)
                 : passed(log_interval()) && ranks_.any(now - saved_at_ > std::chrono::minutes(5));
  if (save_due || stopped || record_.interrupted || is_finished()) save();
  return record_.interrupted || (stopped && !is_finished());
}

bool Trainer::ended_early() const {
  const EvalOptions& eval = options_.eval;
  return record_.ended_by_hook || (eval.target_return && record_.best() >= *eval.target_return) ||
         (eval.patience && record_.since_best >= *eval.patience);
}

Summary Trainer::finish(bool stopped) {
  Summary summary{.frames = frames(),
                  .updates = learner_.updates(),
                  .train_seconds = seconds_,
                  .stopped = stopped,
                  .ended_early = frames() < options_.total_frames && ended_early(),
                  .best_return = record_.best(),
                  .best_frames = record_.best_frames,
                  .ranks = ranks_.size()};
  if (stopped || !leads()) return summary;
  if (const auto& kept = best_policy_.ahead()) {
    summary.best_return = kept->value;
    summary.best_frames = kept->frames;
  }
  if (summary.updates == 0) {
    note(c10::str("the run ended before its first update, so the policy is ",
                  options_.pretrained ? "the one that it started from" : "untrained"));
  } else if (!normalizers_.all_updated()) {
    note(
        "a Normalizer was never updated, because the collected batches lack its input. It only "
        "clips");
  }
  // A run that was killed between its last checkpoint and its policy comes straight here.
  if (folder_ && saved_frames_ != frames())
    save_policy(*folder_ / detail::kPolicyFile, *agent_.policy, spec());
  if (options_.eval.episodes > 0 && (envs_.evaluation || envs_.training)) {
    summary.evaluation = evaluate_policy(options_.eval.episodes);
    summary.stopped = summary.evaluation.episodes == 0;
  }
  if (folder_ && !summary.stopped) folder_->write_summary(summary);
  return summary;
}

const TensorDict& Trainer::collect() {
  const int64_t envs = source_->num_envs() * ranks_.size();
  source_->collect_into(batch_,
                        std::min(steps_, (options_.total_frames - frames() + envs - 1) / envs));
  source_->synchronize();
  return batch_;
}

TensorDict Trainer::learn(const TensorDict& batch) {
  TensorDict terms = learner_.update(batch);
  if (agent_.hooks.after_update) agent_.hooks.after_update(batch, terms);
  if (plans_noted_.empty()) note_plans();
  return terms;
}

void Trainer::note_plans() {
  const auto& [gear, reason] = agent_.loss->last_gear();
  if (plans_noted_.emplace(reason).second) {
    const char* name = gear == Gear::kDirect  ? "plan"
                       : gear == Gear::kFused ? "fused layers"
                                              : "reference";
    note(c10::str("gear ", static_cast<int>(gear), " (", name,
                  gear == Gear::kReference ? "" : ", " + kernels::instruction_set(),
                  "): ", reason));
  }
  const std::string acting = source_->policy_shortfall();
  if (!acting.empty() && !reason.starts_with(acting) && plans_noted_.insert(acting).second)
    note("acting: " + acting);
}

void Trainer::log(std::optional<double> eval_return) {
  if (!plans_noted_.empty()) note_plans();
  Metrics row = learner_.take_metrics();
  row["frames"] = static_cast<double>(frames());
  row["updates"] = static_cast<double>(learner_.updates());
  row["seconds"] = seconds_;
  std::array<double, 3> totals{};
  auto& [episodes, returns, lengths] = totals;
  for (const Episode& episode : source_->take_episodes()) {
    episodes += 1;
    returns += episode.total_reward;
    lengths += static_cast<double>(episode.length);
  }
  ranks_.sum(totals);
  row["episodes"] = episodes;
  if (episodes > 0) {
    row["episode_return"] = returns / episodes;
    row["episode_length"] = lengths / episodes;
    record_.training_length = std::max(record_.training_length, lengths / episodes);
  }
  if (eval_return) row["eval_return"] = *eval_return;
  for (const auto& [name, value] : source_->take_metrics()) row["env/" + name] = value;
  if (agent_.hooks.add_metrics) {
    // The hook adds to the row; it cannot change what the run itself has counted.
    Metrics more = row;
    agent_.hooks.add_metrics(more);
    row.merge(more);
  }
  if (folder_) folder_->log(row);
  ++log_rows_;
  logged_frames_ = frames();
  if (on_log && leads()) detail::alone([&] { on_log(row); });
  if (ranks_.any(agent_.hooks.end_early && agent_.hooks.end_early(row)))
    record_.ended_by_hook = true;
}

void Trainer::note(const std::string& line) const {
  if (on_note && leads()) detail::alone([&] { on_note(line); });
}

torch::Device Trainer::loss_device() const {
  const auto weights = parameter_options(*agent_.loss);
  return weights ? weights->device() : torch::Device(torch::kCPU);
}

}  // namespace wick
