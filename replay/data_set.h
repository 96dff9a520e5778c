#pragma once
#include <wick/envs/env.h>
#include <wick/replay/replay_buffer.h>

namespace wick {

namespace detail {
class DataArrays;
}

/// What is wanted of a data set's steps.
struct StepLayout {
  EnvSpec spec;
  Key action = "action";
  /// If false, arrays need no rewards, and give only observations, actions, is_init and next.done.
  bool outcomes = true;
  CompositeSpec zeros;  // More keys for arrays to give, such as a recurrent policy's state.
};

/// Saved steps: a replay file, or arrays in a .npz, .safetensors or CSV file or a Minari data set.
/// docs/how-to/data.md has their names.
class DataSet {
 public:
  /// All but .safetensors files are read by a Python with NumPy, which is as in GymOptions.
  explicit DataSet(std::filesystem::path path, const std::string& python = {});

  const std::filesystem::path& path() const { return path_; }
  /// Its rows. Without next observations, the last row of an episode that was cut off is no step.
  int64_t size() const;
  bool is_replay_file() const { return !arrays_; }
  /// What the arrays suggest. A continuous action has the bounds that it reaches.
  EnvSpec spec() const;

  /// Adds the steps, unless one is wrong. Returns notes for the user, each to follow the file's
  /// name.
  std::vector<std::string> add_to(ReplayBuffer& buffer, const StepLayout& layout) const;

 private:
  std::filesystem::path path_;
  std::shared_ptr<const detail::DataArrays> arrays_;
  TensorDict outline_;  // Of a replay file.
};

}  // namespace wick
