#pragma once
#include <wick/core/fields.h>
#include <wick/envs/canvas.h>
#include <wick/envs/env_batch.h>
#include <wick/envs/goals.h>

namespace wick {

namespace detail {
class GymChannel;
class GymWorkers;
class JointRow;
}  // namespace detail

/// The arguments of Gymnasium's AtariPreprocessing. There is no terminal_on_life_loss: with it,
/// a return would be that of one life.
struct AtariOptions {
  int64_t noop_max = 30;
  int64_t frame_skip = 4;
  int64_t screen_size = 84;
  bool grayscale_obs = true;
  bool grayscale_newaxis = false;
  bool scale_obs = false;

  Fields fields() {
    return {{"noop_max", noop_max, kNotNegative, "The most idle steps that start an episode."},
            {"frame_skip", frame_skip, kPositive, "Frames to a step, in place of the game's own."},
            {"screen_size", screen_size, {.low = 1, .high = 4096}, "The side of the image."},
            {"grayscale_obs", grayscale_obs, "Whether the image is grey."},
            {"grayscale_newaxis", grayscale_newaxis, "Whether a grey image has a channel."},
            {"scale_obs", scale_obs, "Whether pixels are floats from 0 to 1, instead of bytes."}};
  }
};

struct GymOptions {
  std::string id;             // Such as "LunarLander-v3".
  std::string kwargs = "{}";  // For gymnasium.make, as a JSON object.
  std::string module;         // Imported first: a module's name, or the path of a .py file.
  std::string python;         // Empty means $WICK_GYM_PYTHON, or else python3.
  int64_t processes = 0;      // 0 means one for each core. Never more than the environments.
  std::optional<AtariOptions> atari;
  /// Keeps all that the spaces say: choices count from their `start`, an integer Box is rounded,
  /// float64 bounds move inwards, `action_masks()` is obeyed, and the entries of an observation
  /// that are not numbers are left out. Without it, choices count from 0. Configs set it.
  bool exact_spaces = false;
  /// The id is then PettingZoo's: a registered one, a module such as "mpe2.simple_spread_v4", or a
  /// module's class or function. The batch has the joint spec of its agents.
  bool pettingzoo = false;
  std::vector<int64_t> teams = {};  // The team of each of its possible_agents.
  /// Wick's Python package sets it, to reach environments in this process instead of starting any.
  std::function<std::unique_ptr<detail::GymChannel>()> connect = {};
};

/// An entry of a Dict or Tuple observation that no tensor can hold.
struct LeftOutObservation {
  Key key;
  std::string space;  // Such as "Text".
  bool is_text;
};

/// Gymnasium environments, in Python processes that end when the batch does. Each environment has
/// a seed of its own, so results do not depend on `processes`. docs/how-to/gymnasium.md maps the
/// spaces.
///
/// What cannot be made is a c10::ValueError. Any other failure is a std::runtime_error, after
/// which the batch cannot be used.
class GymEnvs final : public HostEnvs, public Renderable, public GoalJudge {
 public:
  explicit GymEnvs(const GymOptions& gym, const EnvBatchOptions& options = {});
  ~GymEnvs() override;

  void reset_rows(std::span<const bool> mask) override;
  void step_rows() override;
  void set_evaluation(bool evaluation) override { evaluation_ = evaluation; }
  /// These give the numbers in each step's `info`.
  Metrics take_metrics() override;
  Metrics logged_counts() override;
  Metrics take_episode_metrics(int64_t env) override;
  /// The settings are "kwargs.<name>" and "max_episode_steps". An environment whose episode starts
  /// under other ones than it was made with is closed and made anew.
  void set_run_progress(const RunProgress& progress) override { progress_ = progress; }
  bool follows_settings() const override { return true; }

  /// It needs "render_mode": "rgb_array" among the kwargs.
  void render(Canvas& canvas) override;
  double steps_per_second() const override;

  /// By the first environment's `compute_reward`, and its `compute_terminated` if it has one.
  void judge(std::span<const float> achieved, std::span<const float> desired,
             std::span<GoalOutcome> outcomes) override;

  const std::vector<LeftOutObservation>& left_out() const;

  /// Closes these environments, and makes others of their kind in the same processes.
  std::shared_ptr<GymEnvs> replace(const EnvBatchOptions& options) &&;

 private:
  GymEnvs(std::unique_ptr<detail::GymWorkers> workers, int64_t size);
  /// Copies an observation from the front of `reply`, and returns the rest.
  std::string_view take_observation(std::string_view reply, size_t row) const;

  std::unique_ptr<detail::GymWorkers> workers_;
  std::vector<std::span<std::byte>> columns_;  // In the order of the spec.
  detail::MetricTotals logged_;                // Fetched from the workers, and not yet taken.
  std::vector<std::unique_ptr<detail::JointRow>> joint_rows_;  // For PettingZoo.
  RunProgress progress_;
  bool evaluation_ = false;
};

}  // namespace wick
