#pragma once
#include <wick/replay/detail/data_arrays.h>

namespace wick::detail {

/// Turns a data set's rows into steps as a collector gives them.
class DataSteps {
 public:
  /// Without `outcomes` the steps lack the reward and the next observation.
  DataSteps(const DataArrays& arrays, EnvSpec spec, Key action_key, bool outcomes);

  /// What the user should know about how the arrays are read.
  const std::vector<std::string>& notes() const { return notes_; }
  /// All the steps in order, a few megabytes at a time.
  void for_each_piece(c10::function_ref<void(TensorDict)> visit) const;

 private:
  void add_notes();
  /// The observations of these rows, from the arrays whose names have this prefix.
  TensorDict observations(const std::string& prefix, int64_t first, int64_t count) const;
  torch::Tensor flags(const char* name, int64_t first, int64_t count) const;
  /// Whether each row is followed by one of another episode, as far as the data show.
  torch::Tensor breaks(const TensorDict& now, const TensorDict& next, int64_t first) const;
  void check_legal(const TensorDict& steps, int64_t first) const;
  /// It marks as "discarded" the steps whose outcome is not known. The first row and the last two
  /// are right only at the ends of the data.
  TensorDict steps(int64_t first, int64_t count) const;

  const DataArrays& arrays_;
  EnvSpec spec_;
  Key action_key_;
  bool outcomes_, has_next_ = false;
  std::vector<std::string> notes_;
};

}  // namespace wick::detail
