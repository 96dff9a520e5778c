#include <wick/trainers/trainer.h>

#include <wick/kernels/instruction_sets.h>
#include <wick/modules/policy_file.h>
#include <wick/trainers/detail/run_folder.h>

#include <algorithm>
#include <chrono>

namespace wick {
namespace {

using Normalizers = std::vector<std::pair<Key, std::shared_ptr<Normalizer>>>;

void find_normalizers(const torch::nn::Module& root, Normalizers& found) {
  for (const auto& module : root.modules(false)) {
    const auto* stage = dynamic_cast<const Keyed*>(module.get());
    auto normalizer = stage ? std::dynamic_pointer_cast<Normalizer>(stage->module()) : nullptr;
    if (normalizer &&
        std::ranges::none_of(found, [&](const auto& f) { return f.second == normalizer; })) {
      found.emplace_back(stage->in_keys()[0], std::move(normalizer));
    }
  }
}

}  // namespace

Trainer::Trainer(Environments envs, Agent agent, RunOptions options, int64_t steps)
    : envs_(std::move(envs)),
      agent_(std::move(agent)),
      options_(std::move(options)),
      steps_(steps),
      collector_(envs_.training, agent_.acting(), {.steps = steps, .seed = options_.seed}),
      learner_(agent_.loss, options_.learner) {
  TORCH_CHECK_VALUE(
      options_.total_frames > 0 && options_.log_every_frames.value_or(1) > 0 &&
          options_.checkpoint.every_frames.value_or(1) > 0 && options_.threads > 0,
      "total_frames, log_every_frames, checkpoint.every_frames and threads must be positive.");
  TORCH_CHECK_VALUE(options_.eval_episodes >= 0, "eval_episodes cannot be negative.");
  TORCH_CHECK_VALUE(agent_.policy, "The agent needs a policy.");
  agent_.loss->seed(options_.seed);
  find_normalizers(*agent_.policy, normalizers_);
  find_normalizers(*agent_.loss, normalizers_);
}

Trainer::~Trainer() = default;

Summary Trainer::train() {
  const FastPathScope gears(options_.fast_path);
  const ThreadScope threads(options_.threads);
  open_folder();
  if (learner_.has_annealed(options_.total_frames - 1)) {
    note(
        "the learning rate's schedule reaches 0 before the run ends, and nothing is learnt after "
        "that. To train a finished run further, start a new one with init.from");
  }
  if (frames() == 0) torch::manual_seed(derive_seed(options_.seed, "libtorch"));

  using Clock = std::chrono::steady_clock;
  const int64_t log_every =
      options_.log_every_frames.value_or(std::max<int64_t>(options_.total_frames / 100, 1));
  const std::optional<int64_t> save_every = options_.checkpoint.every_frames;
  bool stopped = false;
  for (auto last = Clock::now(), saved = last; frames() < options_.total_frames && !stopped;) {
    const int64_t before = frames();
    learner_.set_frames(before);
    iterate();
    const auto now = Clock::now();
    seconds_ += std::chrono::duration<double>(now - std::exchange(last, now)).count();

    const auto passed = [&](int64_t every) { return frames() / every > before / every; };
    const bool finished = frames() >= options_.total_frames;
    stopped = !finished && should_stop && should_stop();
    const bool save_due = finished || stopped ||
                          (save_every ? passed(*save_every)
                                      : passed(log_every) && now - saved > std::chrono::minutes(5));
    // A checkpoint follows a row of the log, so no half-made row needs saving.
    if (save_due || passed(log_every)) log();
    if (save_due && folder_) {
      save();
      saved = now;
    }
  }

  Summary summary{.frames = frames(),
                  .updates = learner_.updates(),
                  .train_seconds = seconds_,
                  .stopped = stopped};
  if (!stopped && summary.updates == 0)
    note("the run ended before its first update, so the policy is untrained");
  if (stopped) return summary;
  // A run that was killed between its last checkpoint and its policy comes straight here.
  if (folder_) save_policy(*folder_ / detail::kPolicyFile, *agent_.policy, envs_.training->spec());
  if (options_.eval_episodes > 0) summary.evaluation = evaluate_policy();
  if (folder_) folder_->write_summary(summary);
  return summary;
}

const TensorDict& Trainer::collect() {
  const int64_t envs = envs_.training->size();
  collector_.collect_into(batch_,
                          std::min(steps_, (options_.total_frames - frames() + envs - 1) / envs));
  return batch_;
}

TensorDict Trainer::learn(const TensorDict& batch) {
  TensorDict terms = learner_.update(batch);
  if (!std::exchange(gear_noted_, true)) {
    const auto& [gear, reason] = agent_.loss->last_gear();
    const char* name = gear == Gear::kDirect  ? "direct"
                       : gear == Gear::kFused ? "fused layers"
                                              : "reference";
    note(c10::str("gear ", static_cast<int>(gear), " (", name,
                  gear == Gear::kReference ? "" : ", " + kernels::instruction_set(),
                  "): ", reason));
  }
  return terms;
}

void Trainer::update_normalizers(const TensorDict& batch) {
  for (const auto& [key, normalizer] : normalizers_) {
    const torch::Tensor *values = batch.find(key), *discarded = batch.find("discarded");
    if (values)
      normalizer->update(discarded ? values->index({discarded->squeeze(-1).logical_not()})
                                   : *values);
  }
}

void Trainer::log() {
  Metrics row = learner_.take_metrics();
  row["frames"] = static_cast<double>(frames());
  row["updates"] = static_cast<double>(learner_.updates());
  row["seconds"] = seconds_;
  const EpisodeStats episodes = summarize(collector_.take_episodes());
  row["episodes"] = static_cast<double>(episodes.episodes);
  if (episodes.episodes > 0) {
    row["episode_return"] = episodes.return_mean;
    row["episode_length"] = episodes.length_mean;
  }
  for (const auto& [name, value] : envs_.training->take_metrics()) row["env/" + name] = value;
  if (folder_) folder_->metrics().append(row);
  ++log_rows_;
  if (on_log) on_log(row);
}

EpisodeStats Trainer::evaluate_policy() {
  if (!envs_.evaluation) collector_.restart();
  return evaluate(envs_.evaluation ? envs_.evaluation() : envs_.training, agent_.policy,
                  {.episodes = options_.eval_episodes});
}

void Trainer::note(const std::string& line) const {
  if (on_note) on_note(line);
}

torch::Device Trainer::loss_device() const {
  const auto weights = parameter_options(*agent_.loss);
  return weights ? weights->device() : torch::Device(torch::kCPU);
}

}  // namespace wick
