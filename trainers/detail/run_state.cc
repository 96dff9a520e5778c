// How a run saves itself and resumes.
#include <wick/core/detail/generator.h>
#include <wick/graph/detail/module_tree.h>
#include <wick/kernels/instruction_sets.h>
#include <wick/modules/policy_file.h>
#include <wick/trainers/detail/rank_checkpoint.h>
#include <wick/trainers/detail/run_folder.h>
#include <wick/trainers/training_run.h>
#include <wick/version.h>

#include <torch/version.h>

namespace wick {
namespace {

/// LibTorch's global generators, which modules such as dropout draw from: the CPU's, and that of
/// `device` under the name of its kind. A checkpoint from another kind leaves the latter alone.
State::Custom global_generators(torch::Device device) {
  using detail::SavedGenerator;
  const torch::Device host = torch::kCPU;
  const std::string kind = c10::DeviceTypeName(device.type(), /*lower_case=*/true);
  const auto save = [=] {
    NamedTensors saved{{"state", SavedGenerator::of(host).state}};
    if (!device.is_cpu()) saved[kind] = SavedGenerator::of(device).state;
    return saved;
  };
  const auto prepare = [=](const NamedTensors& saved) -> std::function<void()> {
    TORCH_CHECK_VALUE(saved.contains("state"), "The saved state lacks LibTorch's generator.");
    std::vector<SavedGenerator> all;
    for (const auto& [name, place] : {std::pair(std::string("state"), host), {kind, device}}) {
      if (!saved.contains(name)) continue;
      all.push_back({SavedGenerator::of(place).generator, saved.at(name).cpu().clone()});
      all.back().generator.clone().set_state(all.back().state);  // It throws unless they fit.
    }
    return [all] { std::ranges::for_each(all, &SavedGenerator::restore); };
  };
  return {save, prepare};
}

/// Empty if the checkpoint has none.
std::string metadata_of(const Safetensors& checkpoint, const char* key) {
  const auto found = checkpoint.metadata.find(key);
  return found == checkpoint.metadata.end() ? std::string() : found->second;
}

/// If one rank objects to its input, all do, so that none is left waiting to be killed.
void on_all_or_none(Communicator& ranks, c10::function_ref<void()> work) {
  std::string problem;
  try {
    work();
  } catch (const c10::ValueError& error) {
    problem = error.msg();
  }
  for (const std::string& each : ranks.gather(problem)) TORCH_CHECK_VALUE(each.empty(), each);
}

}  // namespace

void TrainingRun::expose(State& state) {
  state.add("seconds", seconds_);
  state.add("log_rows", log_rows_);
  state.add("idle_frames", idle_frames_);
  state.add("policy", *agent_.acting());
  state.add("learner", learner_);
  state.add("collector", *source_);
  state.add("evaluations", evaluations_);
  state.add("curriculum", curriculum_);
  state.add("warnings", warnings_);
  state.add_custom("libtorch", global_generators(loss_device()));
  for (const auto& [name, hook] : agent_.hooks.named) state.add("hooks." + name, *hook);
  for (const auto& expose_one : kept_) expose_one(state);
}

void TrainingRun::keep_with(std::function<void(State&)> expose_one) {
  TORCH_CHECK_VALUE(frames() == 0, "A run must be told what to keep before it resumes or trains.");
  State state;
  expose(state);
  expose_one(state);  // It throws if a name is taken.
  kept_.push_back(std::move(expose_one));
}

std::string TrainingRun::platform() const {
  const auto uncompiled = [&](const char* part, Module& module) {
    const bool may_compile = detail::graph::ModuleTree(module).why_uncompiled().empty();
    return may_compile || !options_.fast_path ? "" : c10::str("an uncompiled ", part, ", ");
  };
  return c10::str(loss_device().str(), ", ",
                  options_.fast_path ? kernels::instruction_set() : "gear 1", ", ",
                  uncompiled("loss", *agent_.loss), uncompiled("policy", *agent_.acting()),
                  options_.threads, options_.threads == 1 ? " thread" : " threads", ", LibTorch ",
                  TORCH_VERSION, ", Wick ", WICK_VERSION);
}

void TrainingRun::save() {
  check_begun();
  // A checkpoint follows a row of the log, so no half-made row needs saving.
  if (logged_frames_ != frames()) log();
  if (options_.folder.empty()) return;
  // Nothing is saved over a good checkpoint unless the weights are still numbers.
  for (const LossModule* loss : losses()) {
    for (const auto& weight : loss->named_parameters()) {
      TORCH_CHECK_VALUE(weight.value().isfinite().all().item<bool>(), "The weight \"", weight.key(),
                        "\" is not finite after update ", updates(), ", frame ", frames(),
                        ", so nothing was saved. Try a lower learning rate.");
    }
  }
  State state;
  expose(state);
  if (!options_.checkpoint.replay) {
    for (const auto& [prefix, run] : runs()) state.erase(prefix + "replay");
  }
  if (folder_) folder_->sync();
  detail::save_own_checkpoint(options_.folder, {state.tensors(),
                                                {{"wick.config", options_.config},
                                                 {"wick.loop", loop_.name},
                                                 {"wick.platform", platform()},
                                                 {"wick.inexact", inexact_since_}}});
  if (folder_) save_policy(*folder_ / detail::kPolicyFile, *agent_.policy, spec());
  if (folder_) best_policy_.after_checkpoint();
  saved_at_ = Clock::now();
  saved_frames_ = frames();
}

void TrainingRun::open_folder() {
  if (options_.folder.empty()) return;
  on_all_or_none(ranks_, [&] {
    if (folder_ || !is_first_rank()) return;
    detail::RunFolder::check_unused(options_.folder);
    auto folder = std::make_unique<detail::RunFolder>(options_.folder);
    detail::RunFolder::check_unused(options_.folder);  // Again, now that nobody else can write.
    folder->begin(options_.config, 0);
    folder_ = std::move(folder);
  });
}

void TrainingRun::resume() {
  TORCH_CHECK_VALUE(is_directory(options_.folder) && !folder_ && frames() == 0,
                    "Only a new run can resume, and its folder must exist: \"",
                    options_.folder.string(), "\".");
  const CommunicatorScope together(ranks_);
  auto folder = is_first_rank() ? std::make_unique<detail::RunFolder>(options_.folder) : nullptr;
  const std::filesystem::path path = options_.folder / detail::kCheckpointFile;
  if (ranks_.any(is_first_rank() && exists(path))) {
    on_all_or_none(ranks_, [&] { restore(detail::load_own_checkpoint(options_.folder)); });
  } else {
    // A policy is written only after a checkpoint, so this run did have one.
    TORCH_CHECK_VALUE(!exists(options_.folder / detail::kPolicyFile), path.string(),
                      " is missing, and starting afresh would overwrite the run's policy. Start a "
                      "new run with init.from.");
    note("there is no checkpoint yet, so the run starts from the beginning");
  }
  ranks_.any(false);  // Nothing is written until every rank has loaded its part.
  if (!folder) return;
  best_policy_.resume({evaluations_.best().value_or(-INFINITY), frames()});
  folder->begin(options_.config, log_rows_);
  if (folder->rows() < log_rows_)
    note("metrics.csv has lost some of its rows; the log goes on from what is left");
  log_rows_ = folder->rows();
  folder_ = std::move(folder);
}

void TrainingRun::check_continues(const Safetensors& checkpoint) const {
  const std::string loop = metadata_of(checkpoint, "wick.loop");
  TORCH_CHECK_VALUE(loop.empty() || loop == loop_.name, "The checkpoint is of the loop \"", loop,
                    "\", and this is \"", loop_.name,
                    "\". Resume it with the program that made it.");
  const std::string config = metadata_of(checkpoint, "wick.config");
  if (options_.check_saved_config && !config.empty()) options_.check_saved_config(config);
}

void TrainingRun::restore(const Safetensors& checkpoint) {
  check_continues(checkpoint);
  const detail::ReadOnceScope once(checkpoint.tensors);
  State state;
  expose(state);
  std::vector<TrainingRun*> without_replay;
  for (const auto& [prefix, run] : runs()) {
    const std::string name = prefix + "replay";
    if (!state.contains(name + ".rng") || checkpoint.tensors.contains(name + ".rng")) continue;
    state.erase(name);
    without_replay.push_back(run);
  }
  state.load(checkpoint.tensors);
  note(c10::str("resumed at frame ", frames()));

  const auto inexact = [&](const std::string& reason) {
    note("the run is inexact from here: " + reason);
    if (inexact_since_.empty()) inexact_since_ = c10::str("frame ", frames(), ": ", reason);
  };
  inexact_since_ = metadata_of(checkpoint, "wick.inexact");
  if (!inexact_since_.empty()) note("the run has been inexact since " + inexact_since_);

  std::string before = metadata_of(checkpoint, "wick.platform");
  if (const size_t old_name = before.find("AVX3"); old_name != std::string::npos)
    before.replace(old_name, 4, "AVX-512");
  if (!before.empty() && before != platform()) {
    inexact(c10::str("it was saved on ", before, ", and is now on ", platform()));
  } else if (!loss_device().is_cpu()) {
    inexact("only the CPU repeats bit for bit");
  }
  if (!source_->can_save_state()) {
    source_->restart();
    inexact(envs_.training ? "the environments cannot save their state, so they were reset"
                           : "the episodes that were under way start afresh");
  }
  for (TrainingRun* run : without_replay) run->refill_replay();
  if (!without_replay.empty()) inexact("the checkpoint has no replay buffer, so it fills anew");
  if (envs_.training && !is_finished() &&
      source_->frames() % (loop_.steps * envs_.training->size()) != 0) {
    inexact("its last batch was cut short by the earlier total_frames");
  }
}

}  // namespace wick
