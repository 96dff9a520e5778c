#pragma once
#include <wick/config/config.h>
#include <wick/trainers/off_policy.h>

namespace wick::detail {

/// `source`, or the replay file of the run whose folder it is.
std::filesystem::path replay_file(const std::filesystem::path& source);

/// The steps of replay.from. The file is read when it is first needed, and then only once.
class InitialSteps {
 public:
  /// For a run that resumes, the `checkpoint` may stand in for the file.
  explicit InitialSteps(const Config& root, const Safetensors* checkpoint = nullptr);

  /// Empty if the config names none.
  const std::string& source();
  const DataSet& data();

  void load_into(OffPolicyTrainer& trainer);
  /// Makes `buffer` one of just these steps.
  void fill(ReplayBuffer& buffer, ReplayOptions options, const StepLayout& layout);
  /// The same for a second replay buffer, which a checkpoint fills by itself.
  std::shared_ptr<ReplayBuffer> second_buffer(ReplayOptions options, const StepLayout& layout);
  /// The capacity that that one gets.
  int64_t second_capacity();

 private:
  bool is_second_saved() const;
  /// Reports the errors and the notes of `add_steps` at the key, and then lets go of the file.
  void add(c10::function_ref<std::vector<std::string>(const DataSet&)> add_steps);

  Config section_, env_;
  const Safetensors* checkpoint_;
  std::string source_, python_;
  std::optional<DataSet> data_;
};

}  // namespace wick::detail
