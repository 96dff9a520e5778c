#include <wick/trainers/training_run.h>

#include <wick/core/detail/memory.h>
#include <wick/graph/detail/request.h>
#include <wick/kernels/instruction_sets.h>
#include <wick/modules/detail/stages.h>
#include <wick/modules/exploration.h>
#include <wick/modules/policy_file.h>
#include <wick/trainers/detail/across_ranks.h>
#include <wick/trainers/detail/reload_check.h>
#include <wick/trainers/detail/run_folder.h>
#include <wick/trainers/detail/signals.h>
#include <wick/trainers/detail/step_bytes.h>

#include <algorithm>
#include <chrono>

namespace wick {
namespace {

/// A batch holds only the acting policy's state, which would mean nothing to another layer.
void check_shared_memory(const Agent& agent) {
  const std::vector<torch::Tensor> acting = agent.acting()->parameters();
  const auto acts = [&](const torch::Tensor& weight) {
    return std::ranges::any_of(acting, [&](const auto& other) { return other.is_same(weight); });
  };
  for (const auto& layer : detail::recurrent_layers(*agent.loss)) {
    const std::vector<torch::Tensor> weights = layer->parameters();
    const bool is_trained = std::ranges::any_of(weights, &torch::Tensor::requires_grad);
    if (!is_trained || std::ranges::any_of(weights, acts)) continue;
    constexpr const char* kProblem =
        "The loss has a Recurrent layer that the policy does not run, so no batch has its state. "
        "Start each network's Sequence with the policy's own layer, or make the agent's explorer a "
        "MemoryKeeper.";
    // A layer of the user's own may get its state in some other way.
    TORCH_CHECK_VALUE(!is_built_in(*layer), kProblem);
    TORCH_WARN(layer->name(), ": ", kProblem);
  }
}

std::shared_ptr<BatchSource> source_of(const Environments& envs, const Agent& agent,
                                       const LoopOptions& loop, uint64_t seed) {
  if (envs.source) return envs.source;
  CollectorOptions options{.steps = loop.steps, .seed = seed};
  if (!loop.moves_batches && envs.training) options.storage_device = envs.training->device();
  return std::make_shared<Collector>(envs.training, agent.acting(), options);
}

}  // namespace

TrainingRun::TrainingRun(Environments envs, Agent agent, LoopOptions loop, RunOptions options)
    : envs_(std::move(envs)),
      agent_(std::move(agent)),
      loop_(std::move(loop)),
      options_(std::move(options)),
      source_(source_of(envs_, agent_, loop_, ranks_.own_seed(options_.seed))),
      learner_(agent_.loss, options_.learner) {
  check_setup();
  if (options_.compile) {
    agent_.loss->compile(*options_.compile);
    agent_.policy->compile(*options_.compile);
    agent_.acting()->compile(*options_.compile);
  }
  agent_.loss->seed(ranks_.own_seed(options_.seed));
  normalizers_.add(*agent_.policy);
  normalizers_.add(*agent_.loss);
  for (const auto& [name, hook] : agent_.hooks.named) {
    LossModule* own = hook->own_loss();
    if (own) normalizers_.add(*own);
    if (own && options_.compile) own->compile(*options_.compile);
  }
  random_policy_ = std::make_shared<RandomPolicy>(
      spec().action,
      ActorKeys{.action = agent_.policy->action_key(), .mask = agent_.policy->mask_key()});
}

TrainingRun::~TrainingRun() = default;

void TrainingRun::check_setup() {
  const EvalOptions& eval = options_.eval;
  TORCH_CHECK_VALUE(options_.total_frames > 0 && options_.threads > 0,
                    "total_frames and threads must be positive.");
  check_fields({{"log", options_.log.fields()},
                {"eval", options_.eval.fields()},
                {"checkpoint", options_.checkpoint.fields()}});
  TORCH_CHECK_VALUE(agent_.policy, "The agent needs a policy.");
  check_shared_memory(agent_);
  TORCH_CHECK_VALUE(!envs_.source || !envs_.training,
                    "Give training environments or a source of batches, not both.");
  TORCH_CHECK_VALUE(eval.every_frames || (!eval.target_return && !eval.patience),
                    "eval.target_return and patience apply to evaluations during the run. Set "
                    "eval.every_frames too.");
  TORCH_CHECK_VALUE(!eval.every_frames || envs_.evaluation || envs_.training,
                    "Periodic evaluation needs environments. Set Environments::evaluation.");
  TORCH_CHECK_VALUE(
      options_.curriculum.empty() || !envs_.training || envs_.training->follows_settings(),
      "These environments cannot follow a curriculum. Call EnvBatch::follow_settings, or override "
      "BatchedEnv::follows_settings and set_run_progress.");
  std::set<std::string> names;
  for (const auto& [name, hook] : agent_.hooks.named) {
    TORCH_CHECK_VALUE(hook && !name.empty() && names.insert(name).second, "The hook \"", name,
                      "\" is null, or its name is empty or taken. Give each a name of its own.");
  }
}

void TrainingRun::stop_on_signals() {
  detail::catch_stop_signals();
  should_stop = should_interrupt = detail::stop_requested;
}

BatchedEnv& TrainingRun::envs() const {
  TORCH_CHECK_VALUE(
      envs_.training,
      "This run has no environments to reach: its workers or its simulator keep them. "
      "With workers, set collector.workers to 0.");
  return *envs_.training;
}

std::function<std::shared_ptr<BatchedEnv>()> TrainingRun::envs_to_ask() const {
  if (envs_.training) return [envs = envs_.training] { return envs; };
  return envs_.evaluation;
}

void TrainingRun::add_learner(const std::string& name, Learner& learner) {
  keep(name, learner);
  added_learners_.emplace_back(name, &learner);
  normalizers_.add(learner.loss());
  learner.loss().seed(derive_seed(ranks_.own_seed(options_.seed), name));
  if (options_.compile) learner.loss().compile(*options_.compile);
}

void TrainingRun::add_run(const std::string& name, TrainingRun& inner) {
  TORCH_CHECK_VALUE(inner.options_.folder.empty() && !inner.has_begun_,
                    "A run inside another must be new, and have no folder of its own.");
  keep("runs." + name, inner);
  inner_runs_.emplace_back(name, &inner);
  inner.is_inner_ = true;
}

std::vector<std::pair<std::string, TrainingRun*>> TrainingRun::runs() {
  std::vector<std::pair<std::string, TrainingRun*>> all = {{"", this}};
  for (const auto& [name, inner] : inner_runs_) all.emplace_back("runs." + name + ".", inner);
  return all;
}

int64_t TrainingRun::updates() const {
  int64_t count = learner_.updates();
  for (const auto& [name, inner] : inner_runs_) count += inner->updates();
  return count;
}

bool TrainingRun::is_warming_up() const {
  return frames() <= loop_.warmup_frames || std::ranges::any_of(inner_runs_, [](const auto& run) {
           return run.second->is_warming_up();
         });
}

void TrainingRun::set_opponents(std::shared_ptr<const Opponents> opponents) {
  progress_.opponents = std::move(opponents);
  source_->set_run_progress(progress_);
}

std::vector<const LossModule*> TrainingRun::losses() const {
  std::vector<const LossModule*> all = {agent_.loss.get()};
  for (const auto& [name, learner] : added_learners_) all.push_back(&learner->loss());
  for (const auto& [name, hook] : agent_.hooks.named) {
    if (const LossModule* own = hook->own_loss()) all.push_back(own);
  }
  for (const auto& [name, inner] : inner_runs_)
    std::ranges::copy(inner->losses(), std::back_inserter(all));
  return all;
}

std::shared_ptr<Policy> TrainingRun::collecting_policy() const {
  return frames() < loop_.warmup_frames ? random_policy_ : agent_.acting();
}

void TrainingRun::check_memory(std::vector<MemoryNeed> needs) const {
  const double steps = static_cast<double>(source_->num_envs()) * static_cast<double>(loop_.steps);
  needs.push_back(
      {detail::step_bytes(spec()) * steps * static_cast<double>(source_->batches_held()),
       c10::str("batches of ", source_->num_envs(), " × ", loop_.steps, " steps"), "steps"});
  double total = 0;
  for (const MemoryNeed& need : needs) total += need.bytes;
  const MemoryNeed& largest = *std::ranges::max_element(needs, {}, &MemoryNeed::bytes);
  detail::check_fits_in_memory(total, "With " + largest.what + ", the run", largest.option);
}

Summary TrainingRun::train(Iterate iterate) {
  const FastPathScope gears(options_.fast_path);
  const ThreadScope threads(options_.threads);
  const CommunicatorScope together(ranks_);
  begin();
  bool stopped = !repeat_evaluation();
  while (!is_finished() && !stopped) stopped = advance(iterate);
  return finish(stopped);
}

void TrainingRun::begin() {
  if (ranks_.size() > 1) start_ranks_alike();
  open_folder();
  for (const auto& [name, inner] : inner_runs_) {
    const std::string prefix = inner_runs_.size() > 1 ? name + ": " : "";
    if (on_note) inner->on_note = [this, prefix](const std::string& line) { note(prefix + line); };
    inner->begin();
  }
  if (learner_.has_annealed(options_.total_frames - 1)) {
    note(
        "the learning rate's schedule reaches 0 before the run ends, and nothing is learnt after "
        "that. To train a finished run further, start a new one with init.from");
  }
  if (folder_ && frames() == 0) {
    const auto problem =
        detail::alone([&] { return detail::reload_problem(*agent_.policy, spec()); });
    if (problem) warn(*problem);
  }
  if (frames() == 0) torch::manual_seed(derive_seed(ranks_.own_seed(options_.seed), "libtorch"));

  source_->set_policy(collecting_policy());
  logged_frames_ = frames();
  logged_updates_ = learner_.updates();
  timed_until_ = saved_at_ = Clock::now();
  has_begun_ = true;
}

void TrainingRun::check_begun() const {
  TORCH_CHECK_VALUE(has_begun_, "The run has not taken its folder yet. Call begin() first.");
}

void TrainingRun::start_ranks_alike() {
  std::vector<torch::Tensor> tensors;
  for (const LossModule* loss : losses())
    std::ranges::copy(parameters_and_buffers(*loss), std::back_inserter(tensors));
  std::ranges::copy(parameters_and_buffers(*agent_.policy), std::back_inserter(tensors));
  tensors = unique_tensors(tensors);
  int64_t numbers = 0;
  for (const torch::Tensor& tensor : tensors) numbers += tensor.defined() ? tensor.numel() : 0;
  // Ranks that differed in any of these would drift apart, or wait for each other for ever.
  const std::vector<std::string> setups = ranks_.gather(c10::str(
      numbers, " weights, batches of ", source_->num_envs(), " × ", loop_.steps, ", ",
      loop_.description, ", a warm-up of ", loop_.warmup_frames, ", ", agent_.hooks.named.size(),
      " hooks, ", options_.total_frames, " frames from frame ", frames(), ", intervals of ",
      log_interval(), "/", options_.eval.every_frames.value_or(0), "/",
      options_.checkpoint.every_frames.value_or(0),
      options_.folder.empty() ? ", no folder and " : ", a folder and ",
      options_.fast_path ? kernels::instruction_set() : "gear 1"));
  for (size_t rank = 1; rank < setups.size(); ++rank) {
    TORCH_CHECK_VALUE(setups[rank] == setups[0], "Rank ", rank, " has ", setups[rank],
                      ", and rank 0 has ", setups[0],
                      ". Give every rank the same config, and the same kind of processor.");
  }
  if (frames() == 0) detail::copy_from_first_rank(tensors);
}

bool TrainingRun::advance(Iterate iterate) {
  check_begun();
  if (!repeat_evaluation()) return true;
  const int64_t before = frames();
  learner_.set_frames(before);
  for (const auto& [name, learner] : added_learners_) learner->set_frames(before);
  progress_ = {static_cast<double>(before) / static_cast<double>(options_.total_frames),
               curriculum_.settings(before)};
  source_->set_run_progress(progress_);
  for (const auto& [name, hook] : agent_.hooks.named) hook->before_batch(*this);
  has_moved_on_ = false;
  const int64_t collected = source_->frames();
  iterate();
  TORCH_CHECK_VALUE(has_moved_on_,
                    "An iteration took no frames, so the run would never end. "
                    "Call collect() or count_frames() in it.");
  if (loop_.updates_normalizers && source_->frames() > collected)
    update_normalizers(agent_.hooks.named.empty() ? batch_ : hooked_batch_);
  source_->set_policy(collecting_policy());
  const auto now = Clock::now();
  if (!is_inner_)
    seconds_ += std::chrono::duration<double>(now - std::exchange(timed_until_, now)).count();

  const auto passed = [&](int64_t every) { return frames() / every > before / every; };
  constexpr int64_t kSamplesInRow = 8;
  // Looking at a batch on a device would wait for it, which only a row of the log may do.
  const int64_t samples = detail::graph::device_of(batch_).is_cpu() ? kSamplesInRow : 1;
  if (gives_warnings() && passed(std::max<int64_t>(log_interval() / samples, 1))) {
    warnings_.symptoms().sample(agent_.hooks.named.empty() ? batch_ : hooked_batch_, spec(), agent_,
                                before >= loop_.warmup_frames);
  }
  if (is_inner_) return false;
  if (options_.eval.every_frames && passed(*options_.eval.every_frames)) {
    log(evaluate_periodically());
  } else if (passed(log_interval())) {
    log();
  }
  if (passed(log_interval())) curriculum_.fall_due();
  if (!evaluations_.interrupted) advance_curriculum();
  const bool stopped = !is_finished() && ranks_.any(should_stop && should_stop());
  const std::optional<int64_t> save_every = options_.checkpoint.every_frames;
  const bool save_due =
      save_every ? passed(*save_every)
                 : passed(log_interval()) && ranks_.any(now - saved_at_ > std::chrono::minutes(5));
  if (save_due || stopped || evaluations_.interrupted || is_finished()) save();
  return evaluations_.interrupted || (stopped && !is_finished());
}

void TrainingRun::advance_curriculum() {
  if (options_.curriculum.empty()) return;
  const int64_t envs = source_->num_envs() * ranks_.size();
  const int64_t asked_for = (source_->batches_held() - 1) * loop_.steps * envs;
  for (const std::string& line : curriculum_.advance(ranks_, {envs, frames() + asked_for}))
    note(line);
}

bool TrainingRun::ended_early() const {
  const EvalOptions& eval = options_.eval;
  return evaluations_.ended_by_hook ||
         (eval.target_return && evaluations_.best() >= *eval.target_return) ||
         (eval.patience && evaluations_.since_best >= *eval.patience);
}

Summary TrainingRun::finish(bool stopped) {
  check_begun();
  Summary summary{.frames = frames(),
                  .updates = updates(),
                  .train_seconds = seconds_,
                  .stopped = stopped,
                  .ended_early = frames() < options_.total_frames && ended_early(),
                  .best_return = evaluations_.best(),
                  .best_frames = evaluations_.best_frames,
                  .ranks = ranks_.size()};
  if (stopped || !is_first_rank()) return summary;
  if (const auto& kept = best_policy_.ahead()) {
    summary.best_return = kept->value;
    summary.best_frames = kept->frames;
  }
  for (const std::string& line : curriculum_.shortfalls(frames())) note(line);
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

const TensorDict& TrainingRun::collect() {
  const int64_t envs = source_->num_envs() * ranks_.size();
  const int64_t steps_left = (options_.total_frames - frames() + envs - 1) / envs;
  source_->collect_into(batch_, std::min(loop_.steps, std::max<int64_t>(steps_left, 1)));
  source_->synchronize();
  has_moved_on_ = true;
  if (agent_.hooks.named.empty()) return batch_;
  hooked_batch_ = batch_;
  if (batch_.empty()) return hooked_batch_;
  for (const auto& [name, hook] : agent_.hooks.named) hook->after_collect(*this, hooked_batch_);
  return hooked_batch_;
}

void TrainingRun::count_frames(int64_t count) {
  TORCH_CHECK_VALUE(count > 0, "count_frames needs a positive count, found ", count, ".");
  idle_frames_ += count;
  has_moved_on_ = true;
}

TensorDict TrainingRun::prepare(TensorDict batch) {
  const torch::Device device = loss_device();
  if (!batch.empty() && batch.begin()->value.device() != device) batch = batch.to(device);
  if (agent_.hooks.before_estimate) agent_.hooks.before_estimate(batch);
  for (const auto& [name, hook] : agent_.hooks.named) hook->before_estimate(*this, batch);
  return batch;
}

TrainingRun::Update TrainingRun::learn(const TensorDict& batch) {
  TensorDict terms = learner_.update(batch);
  if (agent_.hooks.after_update) agent_.hooks.after_update(batch, terms);
  const AfterUpdate next = ask_hooks(batch, terms);
  // On a device, the first few updates show whether its plans can be captured.
  if (plans_noted_.empty() && (loss_device().is_cpu() || learner_.updates() >= 4)) note_plans();
  return {std::move(terms), next};
}

AfterUpdate TrainingRun::ask_hooks(const TensorDict& batch, const TensorDict& terms) {
  if (agent_.hooks.named.empty()) return AfterUpdate::kGoOn;
  TensorDict agreed = terms;
  for (const auto& [key, mean] : learner_.means_over_ranks()) {
    if (mean.numel() == 1) agreed.set(key, mean);
  }
  AfterUpdate most = AfterUpdate::kGoOn;
  for (const auto& [name, hook] : agent_.hooks.named)
    most = std::max(most, hook->after_update(*this, batch, agreed));
  const std::vector<double> asked = ranks_.gather_numbers(static_cast<int>(most));
  return static_cast<AfterUpdate>(static_cast<int>(std::ranges::max(asked)));
}

torch::Device TrainingRun::loss_device() const {
  if (!inner_runs_.empty()) return inner_runs_.front().second->loss_device();
  const auto weights = parameter_options(*agent_.loss);
  return weights ? weights->device() : torch::Device(torch::kCPU);
}

}  // namespace wick
