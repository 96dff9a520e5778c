#pragma once
// Taking a policy from a run's folder, and letting it play.
#include <wick/cli/detail/commands.h>
#include <wick/config/detail/evaluation_recipe.h>
#include <wick/envs/transforms.h>

namespace wick::detail {

/// The file of the run in `folder`, or `folder` itself if that is a file.
std::filesystem::path policy_file_of(const std::filesystem::path& folder, bool best);

/// A policy with parts of the user's own, or one that has lost its description in Python, is built
/// again from the run's config. Without a config, `Policy::load` says what to do.
std::shared_ptr<Policy> load_run_policy(const Arguments& arguments,
                                        const std::filesystem::path& folder);

/// A run's policy in fresh environments, under the command's changes to its config.
class Playback {
 public:
  /// `extra` are further overrides. With `one_env`, the episodes are played one after another.
  Playback(const Arguments& arguments, const std::filesystem::path& folder, bool one_env = false,
           const std::vector<std::string>& extra = {});

  const Evaluation& evaluation() const { return evaluation_; }
  /// The `watcher` gets each step as the environments do.
  EpisodeStats play(std::shared_ptr<Transform> watcher = nullptr) const;

 private:
  Evaluation evaluation_;
  std::shared_ptr<Policy> policy_;
  bool clips_ = false;
};

/// The steps of the episodes that the command asks for, with their score.
std::pair<NamedTensors, EpisodeStats> record_trajectories(const Arguments& arguments);

}  // namespace wick::detail
