#include <wick/collectors/async_collector.h>
#include <wick/config/detail/env_recipe.h>

#include <wick/envs/frame_stack.h>

#include <wick/collectors/arena.h>
#include <wick/config/detail/built_in.h>
#include <wick/config/detail/data_only.h>
#include <wick/config/detail/spelling.h>
#include <wick/envs/transforms.h>
#include <wick/modules/exploration.h>
#include <wick/trainers/detail/curriculum_state.h>

#include <mutex>

namespace wick::detail {
namespace {

/// A registered name that ends in a colon stands for every name that starts with it.
const Registry::EnvEntry& pick_env(const Config& section, const Registry& registry) {
  for (const Registry::EnvEntry& entry : registry.envs()) {
    if (entry.name.ends_with(':') && !section.read_after("name", entry.name).empty()) return entry;
  }
  if (!section.read_after("name", kHostedPrefix).empty())
    section.fail("name",
                 "this environment was given in Python. Give it again there, as env=. To play the "
                 "policy in another, set env.name, as in env.name=gym:CartPole-v1.");
  return pick_named(section, registry.envs());
}

std::shared_ptr<BatchedEnv> stacked(std::shared_ptr<BatchedEnv> envs, int64_t frames) {
  TORCH_CHECK_VALUE(frames == 1 || !envs || !envs->spec().agents,
                    "frame_stack is for one agent. Give several agents network.recurrent instead.");
  return frames == 1 ? envs : std::make_shared<FrameStack>(std::move(envs), frames);
}

/// Null if the simulator cannot be made twice in a process.
std::shared_ptr<GymEnvs> try_to_replace(GymEnvs& envs, const EnvBatchOptions& options) {
  try {
    return std::move(envs).replace(options);
  } catch (const std::exception&) {
    return nullptr;
  }
}

/// Makes one environment under other settings, by having its factory read the config again.
class Remaker {
 public:
  Remaker(Config section, std::function<EnvBatchFactory(const Config&)> read, uint64_t seed)
      : section_(std::move(section)), read_(std::move(read)), seed_(seed) {}

  std::unique_ptr<Env> operator()(const Metrics& settings) {
    static std::mutex mutex;  // Workers call it, and a user's factory may expect one thread.
    const std::scoped_lock lock(mutex);
    if (!make_ || settings != settings_) make_ = read_(MovingKeys::fixed_at(section_, settings));
    settings_ = settings;
    const std::shared_ptr<BatchedEnv> one = make_({.seed = seed_});
    return std::move(*find_envs<EnvBatch>(*one).at(0)).release();
  }

 private:
  Config section_;
  std::function<EnvBatchFactory(const Config&)> read_;
  uint64_t seed_;
  Metrics settings_;
  EnvBatchFactory make_;
};

}  // namespace

bool runs_in_python(const std::string& name) {
  const std::string lower = lower_case(name);
  return lower.starts_with("gym:") || lower.starts_with("pettingzoo:") ||
         lower.starts_with(kHostedPrefix);
}

EnvRecipe::EnvRecipe(const Config& root, const Registry& registry, uint64_t seed,
                     const std::optional<EnvSpec>& data_spec)
    : root_(root),
      section_(root.section("env")),
      options_{.seed = seed, .device = default_device()} {
  if (is_data_only(root, registry)) {
    section_.pick("name", {name_ = kNoEnv}, 0);
    if (!data_spec) {
      section_.fail("name",
                    "this run learnt from data alone. Name an environment for its policy, "
                    "as in env.name=Pendulum-v1.");
    }
    make_ = absent_envs(*data_spec);
    return;
  }
  const Registry::EnvEntry& task = pick_env(section_, registry);
  name_ = task.name;
  if (name_.ends_with(':')) name_ += section_.read_after("name", name_);
  if (runs_in_python(name_) && root.edition() > 1) moving_->look_in_kwargs();
  const Config moving = MovingKeys::watching(section_, moving_);
  read_some(section_, keys_, {"num_envs"});
  read_some(moving, keys_, {"max_episode_steps"});
  options_.num_envs = keys_.num_envs;
  options_.max_episode_steps = keys_.max_episode_steps;
  read_task_ = task.read;
  make_ = report_errors_at(section_, "", [&] { return task.read(moving); });
  read_some(section_, keys_, {"frame_stack"});
  read_collector(root.section("collector"));
}

void EnvRecipe::read_collector(const Config& section) {
  read_some(section, collector_, {"workers"});
  read_some(section, collector_, {"max_lag"});  // Its range depends on the workers.
  if (has_workers() && options_.num_envs % collector_.workers != 0)
    section.fail("workers",
                 c10::str("must divide env.num_envs, which is ", options_.num_envs, "."));
  read_some(root_.overrides("collector"), collector_, {"device"});
}

std::optional<Device> EnvRecipe::workers_device() const {
  const Config section = root_.section("collector");
  if (!has_workers() || !section.has("device")) return std::nullopt;
  return report_errors_at(section, "device", [&] { return Device(collector_.device); });
}

EnvBatchOptions EnvRecipe::training_options() const {
  EnvBatchOptions own = options_;
  own.seed = communicator().own_seed(own.seed);
  own.device = workers_device().value_or(own.device);
  return own;
}

std::shared_ptr<BatchedEnv> EnvRecipe::make_moving(const EnvBatchOptions& options) const {
  std::shared_ptr<BatchedEnv> envs = make_(options);
  if (curriculum().empty() || !envs || envs->follows_settings()) return envs;
  const std::vector<EnvBatch*> plain = find_envs<EnvBatch>(*envs);
  if (!plain.empty())
    plain[0]->follow_settings(Remaker(section_, read_task_, options.seed),
                              last_settings(curriculum()));
  TORCH_CHECK_VALUE(envs->follows_settings(), "env.", curriculum()[0].name,
                    " cannot move, because this batch of environments does not follow settings. "
                    "Give it one number, or override BatchedEnv::follows_settings and "
                    "set_run_progress.");
  if (!plain.empty() && plain[0] != envs.get())
    section_.note("name",
                  "has transforms, and a curriculum moves only the environments inside them");
  return envs;
}

void EnvRecipe::try_curriculum() {
  if (curriculum().empty()) return;
  try {
    report_errors_at(section_, "", [&] {
      batch_->set_run_progress({0, first_settings(curriculum())});
      Collector(batch_, std::make_shared<RandomPolicy>(batch_->spec().action), {.steps = 1})
          .collect();
      batch_->take_metrics();
    });
  } catch (const InputError&) {
    throw;
  } catch (const std::runtime_error& error) {
    section_.fail("", c10::str("with the first values of its curriculum: ", error.what()));
  }
}

const std::shared_ptr<BatchedEnv>& EnvRecipe::batch() {
  if (batch_) return batch_;
  if (!read_task_) return batch_ = make_(options_);
  EnvBatchOptions share = training_options();
  share.num_envs /= std::max<int64_t>(collector_.workers, 1);
  const auto make = [&] {
    batch_ = report_errors_at(section_, "", [&] {
      const std::shared_ptr<BatchedEnv> envs = make_moving(share);
      gym_ = std::dynamic_pointer_cast<GymEnvs>(envs);
      return stacked(envs, keys_.frame_stack);
    });
    if (batch_) try_curriculum();
  };
  if (moving_->is_ambiguous()) {
    in_this_edition("a mapping in env.kwargs that looks like a schedule is meant as it is", make);
  } else {
    make();
  }
  if (const auto gym = gym_.lock()) read_left_out(*gym);
  if (!batch_ || batch_->size() != share.num_envs)
    section_.fail("num_envs", "the environment's factory did not make a batch of this size.");
  const EnvSpec& spec = batch_->spec();
  if (curriculum().empty()) {  // Otherwise the task's own limit may move with it.
    keys_.max_episode_steps = spec.max_episode_steps;  // So that the resolved config has it.
    read_some(section_, keys_, {"max_episode_steps"});
  }
  keys_.clip_actions = !spec.action.low().empty();
  if (keys_.clip_actions) read_some(section_, keys_, {"clip_actions"});
  read_some(section_, keys_, {"clip_rewards"});
  if (spec.agents) refuse_reward_transforms();
  return batch_;
}

void EnvRecipe::refuse_reward_transforms() const {
  EnvKeys keys;
  read_some(root_.overrides("env"), keys, {"normalize_rewards"});
  if (!keys.normalize_rewards && !keys_.clip_rewards) return;
  section_.fail(keys.normalize_rewards ? "normalize_rewards" : "clip_rewards",
                "is for one agent. Scale the rewards in the environment, or on-policy, set "
                "loss.normalize_value.");
}

void EnvRecipe::read_left_out(const GymEnvs& gym) const {
  for (const auto& [key, space, is_text] : gym.left_out()) {
    const Config encoder = root_.section("network").section("encoders").section(key.str("/"));
    const std::string what = c10::str("a ", space, " space, which no network can read");
    if (!encoder.has("name") && !is_text)
      encoder.fail("", "this is " + what +
                           ". Convert it with a wrapper, or leave it out with {name: ignore}.");
    if (!encoder.has("name")) encoder.note("", "is ignored: it is " + what);
    encoder.pick("name", {"ignore"}, 0);
  }
}

int64_t EnvRecipe::evaluation_size(int64_t episodes) const {
  constexpr int64_t kMost = 10;
  const int64_t together = options_.num_envs / std::max<int64_t>(collector_.workers, 1);
  return std::clamp<int64_t>(episodes, 1, root_.edition() == 1 ? kMost : std::min(kMost, together));
}

// Python is slow to start, so Gymnasium's are made anew in the processes of the last evaluation. A
// run that asks for one process, and is scored only at its end, needs no second Python at all.
std::function<std::shared_ptr<BatchedEnv>()> EnvRecipe::evaluation(int64_t size,
                                                                   bool only_at_end) const {
  EnvBatchOptions fresh = options_;
  fresh.seed = derive_seed(options_.seed, "evaluation");
  fresh.num_envs = size;
  std::optional<int64_t> processes;
  const bool reuses = root_.edition() > 1 && runs_in_python(name_);
  if (reuses) section_.read("processes", processes);
  const std::weak_ptr<GymEnvs> training =
      only_at_end && processes == 1 ? gym_ : std::weak_ptr<GymEnvs>();

  return [make = make_, frames = keys_.frame_stack, fresh, reuses, training,
          last = std::shared_ptr<GymEnvs>()]() mutable {
    if (reuses && !last) last = training.lock();
    if (last) last = try_to_replace(*last, fresh);
    const std::shared_ptr<BatchedEnv> envs = last ? last : make(fresh);
    if (reuses) last = std::dynamic_pointer_cast<GymEnvs>(envs);
    return stacked(envs, frames);
  };
}

EnvRecipe::Wrapper EnvRecipe::read_transforms(const Agent& agent) {
  if (agent.estimator) read_some(section_, keys_, {"normalize_rewards"});
  return [this, estimator = agent.estimator](
             std::shared_ptr<BatchedEnv> envs) -> std::shared_ptr<BatchedEnv> {
    TransformedEnv::Transforms transforms;
    if (keys_.normalize_rewards)
      transforms.push_back(std::make_shared<NormalizeReward>(estimator->gamma()));
    if (keys_.clip_rewards) transforms.push_back(std::make_shared<ClipReward>(*keys_.clip_rewards));
    if (keys_.clip_actions) transforms.push_back(std::make_shared<ClipAction>());
    if (transforms.empty()) return envs;
    return std::make_shared<TransformedEnv>(std::move(envs), std::move(transforms));
  };
}

Environments EnvRecipe::finish(const Agent& agent, int64_t steps, const EvalOptions& eval,
                               bool fresh, bool has_opponents) {
  batch();
  if (!read_task_) return {.training = batch_};
  const Wrapper transformed = read_transforms(agent);
  const int64_t size = evaluation_size(eval.episodes > 0 ? eval.episodes : 10);
  Environments envs{.evaluation = fresh ? evaluation(size, !eval.every_frames) : nullptr};
  if (collector_.workers == 0) {
    envs.training = transformed(batch_);
    return envs;
  }
  const Device beside_envs = std::exchange(batch_, nullptr)->device();
  envs.source = report_errors_at(section_, "", [&] {
    return std::make_shared<AsyncCollector>(
        [&](const EnvBatchOptions& own) -> std::shared_ptr<BatchedEnv> {
          auto share = transformed(stacked(make_moving(own), keys_.frame_stack));
          if (!has_opponents) return share;
          return std::make_shared<Arena>(std::move(share), ArenaOptions{.seed = own.seed});
        },
        agent.acting(),
        AsyncCollectorOptions{collector_.workers, training_options(), steps, collector_.max_lag,
                              workers_device(), beside_envs});
  });
  return envs;
}

}  // namespace wick::detail
