// From a config to an agent, for behaviour cloning, DAgger and GAIL.
#include <wick/config/detail/built_in.h>
#include <wick/config/detail/warm_start.h>
#include <wick/modules/policy_file.h>
#include <wick/modules/teacher.h>
#include <wick/objectives/bc.h>
#include <wick/trainers/detail/run_folder.h>
#include <wick/trainers/holdout_hook.h>
#include <wick/trainers/reward_hooks.h>

namespace wick::detail {
namespace {

struct CloningKeys {
  enum class Measure { kLikelihood, kL1, kL2, kSmoothL1 };
  Measure loss_function = Measure::kLikelihood;

  Fields fields() {
    return {
        {"loss_function",
         loss_function,
         {{"nll", Measure::kLikelihood},
          {"l1", Measure::kL1},
          {"l2", Measure::kL2},
          {"smooth_l1", Measure::kSmoothL1}},
         "-log π of PPO's actor, or for a bounded action the distance of a deterministic one."}};
  }
};

Agent cloning_agent(CloningKeys keys, const BCOptions& options, Context& context) {
  using enum CloningKeys::Measure;
  // PPO's defaults, so that it can go on from the clone.
  context.default_network({.activation = Activation::kTanh, .init = Init::kOrthogonal});
  if (keys.loss_function == kLikelihood) {
    const auto actor = context.actor();
    return {std::make_shared<BCLoss>(actor, options), actor};
  }
  const Spec& action = context.spec().action;
  if (!action.has_finite_bounds()) {
    context.root().section("loss").fail(
        "loss_function",
        c10::str("must be nll unless the action is continuous and bounded, and it is ", action,
                 "."));
  }
  const auto actor = deterministic_actor(context.network({"actor", action.numel()}), action);
  const Distance distance = keys.loss_function == kL1   ? Distance::kL1
                            : keys.loss_function == kL2 ? Distance::kL2
                                                        : Distance::kSmoothL1;
  return {std::make_shared<BCLoss>(actor, distance, context.units(), options), actor};
}

struct HoldoutKeys {
  double holdout = 0.1;

  Fields fields() {
    return {{"holdout",
             holdout,
             {.low = 0, .high = 0.5},
             "The share of the data that is only scored, up to 10,000 steps."}};
  }
};

Agent bc_agent(CloningKeys keys, HoldoutKeys held, Context& context) {
  Agent agent = cloning_agent(keys, {}, context);
  const Config trainer = context.root().section("trainer"),
               replay = context.root().section("replay");
  bool offline = context.default_loop().offline = true;
  trainer.read("offline", offline);
  if (!offline)
    trainer.fail("offline", "bc imitates only replay.from. Remove this, or use dagger.");
  if (held.holdout == 0) return agent;
  if (replay.has_value("sampler"))
    replay.fail("sampler", "would draw the steps that bc holds back. Set loss.holdout to 0.");
  const auto sampler = std::make_shared<HoldoutSampler>(held.holdout);
  context.default_loop().replay.sampler = sampler;
  agent.hooks.add("holdout", std::make_shared<HoldoutLoss>(sampler));
  return agent;
}

struct TeacherKeys {
  std::string teacher;

  Fields fields() {
    return {Field("teacher", teacher, "A run's folder or a policy file, for this environment.")
                .text_as(Field::Text::kPath)};
  }
};

std::shared_ptr<Policy> load_teacher(std::filesystem::path path, const Context& context) {
  TORCH_CHECK_VALUE(!path.empty(), "dagger needs a run's folder or a policy file to learn from.");
  if (is_directory(path)) path = policy_file_in(path);
  TORCH_CHECK_VALUE(path.extension() != ".npz" && path.extension() != ".csv",
                    "a teacher is a trained policy. To learn from recorded steps, use bc.");
  const EnvSpec own = load_policy_spec(path);
  TORCH_CHECK_VALUE(own.action == context.spec().action, "the teacher's action is ", own.action,
                    ", and this environment's is ", context.spec().action, ".");
  std::shared_ptr<Policy> teacher = Policy::load(path, context.device());
  const auto* reader = dynamic_cast<const NetworkPolicy*>(teacher.get());
  for (const auto& [key, spec] : own.observation) {
    if (reader && std::ranges::count(reader->network()->in_keys(), key) == 0) continue;
    const Spec* here = context.spec().observation.find(key);
    TORCH_CHECK_VALUE(here && has_same_layout(*here, spec), "the teacher reads \"", key, "\" as ",
                      spec, ", and this environment has ", context.spec().observation, ".");
  }
  return teacher;
}

Agent dagger_agent(const Config& loss, Context& context) {
  CloningKeys keys;
  TeacherKeys source;
  TeacherOptions options;
  options.beta.frames = std::max<int64_t>(context.total_frames() / 10, 1);
  context.read(loss, source.fields() + options.fields() + keys.fields());
  Agent agent = cloning_agent(keys, {.label = options.label}, context);
  agent.explorer = report_errors_at(loss, "teacher", [&] {
    return std::make_shared<TeacherLabels>(agent.policy, load_teacher(source.teacher, context),
                                           options);
  });
  const Config replay = context.root().section("replay"),
               trainer = context.root().section("trainer");
  if (replay.has_value("from"))
    replay.fail("from", "has no teacher's labels. Remove it, or use bc.");
  bool prioritized = false;
  replay.read("prioritized", prioritized);
  if (prioritized) replay.fail("prioritized", "needs a loss with a TD error. Remove it.");
  int64_t warmup_frames = 0;
  trainer.read("warmup_frames", warmup_frames, kNotNegative);
  if (warmup_frames != 0)
    trainer.fail("warmup_frames", "random steps would have no teacher's labels. Remove it.");
  context.default_loop().warmup_frames = 0;
  context.default_loop().extra_keys = {options.label};
  return agent;
}

Agent gail_agent(const Config& loss, Context& context) {
  Agent agent = context.registry().loss("clip_ppo").build(loss, context);
  GAILRewardOptions options{.model = {.seed = context.rng().bits()}};
  loss.read(options.fields());
  const Config env = context.root().section("env");
  bool normalizes = false;
  env.read("normalize_rewards", normalizes);
  if (options.task_reward_coeff == 0) {
    constexpr const char* kWhen = "while loss.task_reward_coeff is 0";
    if (normalizes) env.note_unused("normalize_rewards", kWhen);
    if (env.has_value("clip_rewards")) env.note_unused("clip_rewards", kWhen);
  }
  const Spec& action = context.spec().action;
  const bool is_one_choice =
      action.kind() == Spec::Kind::kCategorical || action.kind() == Spec::Kind::kOneHot;
  const auto discriminator = context.network({.name = "discriminator",
                                              .outputs = is_one_choice ? action.count() : 1,
                                              .reads_action = !is_one_choice,
                                              .stands_alone = true});
  agent.hooks.add("gail",
                  std::make_shared<GAILReward>(std::make_shared<GAILLoss>(discriminator, action),
                                               context.demonstrations(), options));
  return agent;
}

}  // namespace

void add_imitation_losses(Registry& registry) {
  registry.add_loss<CloningKeys, HoldoutKeys>(
      {"bc", "behaviour cloning from replay.from; any action", Loop::kOffPolicy}, bc_agent);

  TeacherKeys source;
  TeacherOptions teacher;
  CloningKeys cloning;
  registry.add_loss(
      {.name = "dagger",
       .summary = "imitates a teacher in the student's own states; any action",
       .loop = Loop::kOffPolicy,
       .options = describe_fields(source.fields() + teacher.fields() + cloning.fields())},
      dagger_agent);

  LossInfo gail = registry.loss("clip_ppo");  // NOLINT(*-slicing): it is all but the factory.
  gail.name = "gail";
  gail.summary = "PPO, paid for steps that look like those of replay.from; any action";
  std::ranges::copy(describe_options<GAILRewardOptions>(), std::back_inserter(gail.options));
  registry.add_loss(std::move(gail), gail_agent);
}

}  // namespace wick::detail
