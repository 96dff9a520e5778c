#include <wick/config/detail/sources.h>

#include <wick/config/detail/built_in.h>
#include <wick/config/detail/edition.h>
#include <wick/trainers/checkpoint.h>
#include <wick/trainers/detail/run_folder.h>

namespace wick::detail {
namespace {

/// A few may well be outside, since batches keep actions from before they were clipped.
bool is_mostly_outside(const ReplayBuffer& replay, const Spec& action) {
  constexpr int64_t kLookedAt = 256;
  if (action.low().empty() || replay.size() == 0) return false;
  std::vector<int64_t> slots(kLookedAt);
  for (int64_t i = 0; i < kLookedAt; ++i) slots[i] = i * replay.size() / kLookedAt;
  const TensorDict steps = replay.steps(slots).to(Device());
  if (!steps.find("action")) return false;
  const torch::Tensor& values = steps.at("action");
  const torch::Tensor outside =
      (values < torch::tensor(action.low())) | (values > torch::tensor(action.high()));
  return outside.sum(0).max().item<int64_t>() > kLookedAt / 2;
}

}  // namespace

std::filesystem::path replay_file(const std::filesystem::path& source) {
  if (!is_directory(source)) return source;
  const auto file = checkpoint_replay(source / kCheckpointFile);
  TORCH_CHECK_VALUE(file, "the checkpoint in ", source.string(), " has no replay buffer.");
  return *file;
}

void load_initial_replay(const Config& section, OffPolicyTrainer& trainer,
                         const std::filesystem::path& source) {
  in_this_edition("the steps of replay.from were saved in it", [&] {
    report_errors_at(section, "from", [&] { trainer.load_replay(replay_file(source)); });
  });
  const Spec& action = trainer.spec().action;
  if (is_mostly_outside(trainer.replay(), action))
    section.note(
        "from", c10::str("has actions outside ", action,
                         " in most of its steps. Check that they are in this environment's units"));
}

}  // namespace wick::detail
