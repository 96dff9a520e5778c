#pragma once
// The field tables of the keys that belong to no options struct of the library.
#include <wick/config/config.h>
#include <wick/config/detail/edition.h>
#include <wick/trainers/off_policy.h>

namespace wick::detail {

/// Reads only these fields of `options`, for keys that apply under a condition or in an order.
template <class Options>
void read_some(const Config& section, Options& options,
               std::initializer_list<std::string_view> names) {
  section.read(select_fields(options.fields(), names));
}

struct TopLevelKeys {
  int64_t edition = kEdition, seed = 1, threads = 1;
  std::string device = "cpu";
  bool fast_path = true;
  std::optional<bool> compile;
  int64_t total_frames = RunOptions().total_frames;

  Fields fields() {
    return {
        {"edition", edition, {.low = 1, .high = kEdition}, "Which release's defaults apply."},
        {"seed", seed, kNotNegative, "The root of every random stream."},
        {"device", device, "cpu, cuda, cuda:N, or auto for CUDA if it is there."},
        {"threads", threads, {.low = 1, .high = 1024}, "For Wick and for LibTorch."},
        {"fast_path", fast_path, "If false, everything runs on LibTorch's operators, in gear 1."},
        {"compile", compile,
         "What runs as a plan: built-in parts and those that ask, all, or none."},
        {"total_frames", total_frames, kPositive,
         "Steps over all environments and ranks, rounded up to a multiple of env.num_envs."}};
  }
};

struct EnvKeys {
  int64_t num_envs = 1, frame_stack = 1;
  std::optional<int64_t> max_episode_steps;
  bool clip_actions = true, normalize_observations = false, normalize_rewards = false;
  std::optional<double> clip_rewards;

  Fields fields() {
    return {
        {"num_envs", num_envs, kPositive, "Environments that step together."},
        Field("max_episode_steps", max_episode_steps, kNotNegative, "The time limit; 0 is none.")
            .by_default("the task's"),
        {"frame_stack",
         frame_stack,
         {.low = 1, .high = 16},
         "How many of the latest observations are stacked."},
        {"clip_actions", clip_actions, "Clip a continuous or composite action to its bounds."},
        {"normalize_observations", normalize_observations,
         "Put running statistics in front of the networks. They are saved with the policy."},
        {"normalize_rewards", normalize_rewards,
         "On-policy: divide rewards by the running deviation of their discounted sum."},
        {"clip_rewards", clip_rewards, kPositive,
         "Clip rewards to ± this, after any normalisation. It is refused with replay.from."}};
  }
};

/// Under env.action, for a run without an environment.
struct ActionKeys {
  std::vector<double> low, high;
  std::optional<int64_t> choices;

  Fields fields() {
    return {Field("low", low, "The action's lower bounds, or one for all.")
                .by_default("the data's least"),
            Field("high", high, "Its upper bounds.").by_default("the data's greatest"),
            Field("choices", choices, {.low = 1, .high = 1e6}, "Or else its number of choices.")
                .by_default("as the data suggest")};
  }
};

struct CollectorKeys {
  int64_t workers = 0, max_lag = 1;
  std::string device;

  Fields fields() {
    Field lag("max_lag", max_lag, kNotNegative,
              "How many batches the workers run ahead; at most 1000.");
    if (workers > 0) lag.range.high = 1000;
    return {{"workers",
             workers,
             {.low = 0, .high = 1024},
             "Threads that collect while the learner trains. It must divide env.num_envs."},
            std::move(lag).only_if([this] { return workers > 0; }, "without collector.workers"),
            Field("device", device, "Where the workers act, such as cpu.")
                .by_default("the run's")
                .only_if([this] { return workers > 0; }, "without collector.workers")};
  }
};

struct AgentsKeys {
  enum class Reward { kOwn, kTeam };
  bool share_weights = true, ids = false;
  Reward reward = Reward::kOwn;

  Fields fields() {
    return {
        {"share_weights", share_weights,
         "The agents of a group have one policy. If false, each has its own."},
        {"ids", ids,
         "The networks also read the agent's place in its group, as the observation \"agent\"."},
        {"reward",
         reward,
         {{"own", Reward::kOwn}, {"team", Reward::kTeam}},
         "What each agent learns from. vdn and qmix always take the team's."}};
  }
};

struct NetworkKeys {
  bool shared_trunk = false, dueling = false;
  double noisy_sigma = 0;

  Fields fields() {
    return {{"shared_trunk", shared_trunk,
             "On-policy: actor and critic share the encoders and hidden layers."},
            {"dueling", dueling,
             "The DQNs: value and advantage streams, each with its own last hidden layer."},
            {"noisy_sigma", noisy_sigma, kNotNegative,
             "The DQNs: if positive, layers are noisy, apart from a dueling trunk. 0.5 is usual."}};
  }
};

/// Under network.<role>, beside any of the network's own options.
struct RoleKeys {
  double output_gain = 1;
  Keys inputs;

  Fields fields() {
    return {
        Field("inputs", inputs, "The observations that it reads.").by_default("all"),
        Field("output_gain", output_gain, kNotNegative, "Scales the last layer's first weights.")
            .by_default("0.01 for an on-policy actor, else 1")};
  }
};

struct RecurrentLayerKeys {
  enum class Kind { kGRU, kLSTM, kNone };
  Kind name = Kind::kNone;
  int64_t size = 64;

  Fields fields() {
    return {Field("name", name, {{"gru", Kind::kGRU}, {"lstm", Kind::kLSTM}, {"none", Kind::kNone}},
                  "A recurrent layer after the encoders and any shared trunk.")
                .by_default("gru if the section is there, else none"),
            {"size", size, kPositive, "Its width."}};
  }
};

/// Under network.encoders.<observation>, beside the encoder's own options.
struct EncoderKeys {
  bool normalize = false;
  int64_t features = 64;

  Fields fields() {
    return {Field("normalize", normalize, "Standardise this observation with running statistics.")
                .by_default("env.normalize_observations; true for a small image"),
            {"features", features, kPositive, "For mlp or a registered network: its outputs."}};
  }
};

struct PolicyKeys {
  enum class Distribution { kNormal, kTanhNormal };
  Distribution distribution = Distribution::kNormal;
  std::optional<double> initial_std;
  double min_std = TanhNormalActorOptions().min_std;

  Fields fields() {
    return {{"distribution",
             distribution,
             {{"normal", Distribution::kNormal}, {"tanh_normal", Distribution::kTanhNormal}},
             "On-policy, for a continuous action."},
            Field("initial_std", initial_std, kPositive,
                  "The first deviation. For tanh_normal it must be above min_std.")
                .by_default("half the action's range for normal, else 1"),
            {"min_std", min_std, kNotNegative, "Off-policy: the least deviation of tanh_normal."}};
  }
};

struct ExplorationKeys {
  enum class Noise { kGaussian, kOrnsteinUhlenbeck };
  Noise name = Noise::kGaussian;

  Fields fields() {
    return {{"name",
             name,
             {{"gaussian", Noise::kGaussian}, {"ornstein_uhlenbeck", Noise::kOrnsteinUhlenbeck}},
             "The noise on a deterministic actor's action."}};
  }
};

/// Those of `replay` that are not ReplayOptions.
struct ReplayConfigKeys {
  OffPolicyOptions& loop;
  std::string device, from;
  bool prioritized = false;
  PriorityOptions priorities;
  std::optional<double> share;

  Fields fields() {
    return {Field("device", device, "Where the steps are stored.").by_default("the run's"),
            Field("from", from,
                  "Steps to add first: a run's folder, a replay file, a .npz, .safetensors or CSV "
                  "file, or a Minari data set.")
                .text_as(Field::Text::kPath),
            {"share", share, kFraction,
             "Keep those steps apart, and draw this share of each batch from them."},
            {"extra_keys", loop.extra_keys, "More keys to store with each step."},
            {"prioritized", prioritized, "Draw by priority."}};
  }
  Fields priority_fields() {
    Fields rows = priorities.fields();
    std::ranges::find(rows, "beta", &Field::name)->schedule = &loop.beta_schedule;
    return rows +
           Fields{Field("priority", loop.priority,
                        {{"absolute", Priority::kAbsolute}, {"reported", Priority::kReported}},
                        "With priorities: reported leaves a squared td_error squared.")
                      .by_default("absolute")};
  }
};

struct InitKeys {
  std::string from;
  bool critics = false;

  Fields fields() {
    return {
        Field("from", from,
              "The policy's first weights: a run's folder, a policy file, or a PyTorch state dict.")
            .text_as(Field::Text::kPath),
        Field("critics", critics,
              "Take the critics too, from a run's checkpoint or Stable-Baselines3's weights.")
            .only_if([this] { return !from.empty(); }, "without init.from")};
  }
};

/// That of `eval` which is not in EvalOptions.
struct EvalKeys {
  bool fresh_envs = true;

  Fields fields() {
    return {{"fresh_envs", fresh_envs,
             "Evaluate in new environments. If false, the training ones are reset and used."}};
  }
};

}  // namespace wick::detail
