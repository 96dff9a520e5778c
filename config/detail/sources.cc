#include <wick/config/detail/sources.h>

#include <wick/config/detail/built_in.h>
#include <wick/config/detail/edition.h>
#include <wick/replay/detail/convert_data.h>
#include <wick/replay/detail/images.h>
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

constexpr const char* kSavedSecondSize = "second_replay.capacity";

}  // namespace

std::filesystem::path replay_file(const std::filesystem::path& source) {
  if (!is_directory(source) || minari_folder(source)) return source;
  TORCH_CHECK_VALUE(exists(source / kCheckpointFile), source.string(), " is neither a run with a ",
                    kCheckpointFile, ", nor a Minari data set with data/metadata.json.");
  const auto file = checkpoint_replay(source / kCheckpointFile);
  TORCH_CHECK_VALUE(file, "the checkpoint in ", source.string(), " has no replay buffer.");
  return *file;
}

InitialSteps::InitialSteps(const Config& root, const Safetensors* checkpoint)
    : section_(root.section("replay")), env_(root.section("env")), checkpoint_(checkpoint) {}

const std::string& InitialSteps::source() {
  if (!section_.has_value("from")) return source_;
  section_.read_path("from", source_);
  if (env_.has_value("python")) env_.read_path("python", python_, /*or_name=*/true);
  return source_;
}

const DataSet& InitialSteps::data() {
  if (data_) return *data_;
  const std::string& path = source();
  return data_.emplace(
      report_errors_at(section_, "from", [&] { return DataSet(replay_file(path), python_); }));
}

void InitialSteps::add(c10::function_ref<std::vector<std::string>(const DataSet&)> add_steps) {
  const DataSet& steps = data();
  const auto load = [&] {
    for (const std::string& note :
         report_errors_at(section_, "from", [&] { return add_steps(steps); }))
      section_.note("from", note);
  };
  steps.is_replay_file() ? in_this_edition("the steps of replay.from were saved in it", load)
                         : load();
  data_.reset();
}

void InitialSteps::load_into(OffPolicyTrainer& trainer) {
  add([&](const DataSet& steps) { return trainer.load_replay(steps); });
  const Spec& action = trainer.spec().action;
  if (is_mostly_outside(trainer.replay(), action))
    section_.note(
        "from", c10::str("has actions outside ", action,
                         " in most of its steps. Check that they are in this environment's units"));
}

void InitialSteps::fill(ReplayBuffer& buffer, ReplayOptions options, const StepLayout& layout) {
  add([&](const DataSet& steps) {
    TORCH_CHECK_VALUE(steps.size() > 0, steps.path().string(), " has no steps.");
    options.capacity = steps.size();
    if (layout.outcomes) add_image_keys(layout.spec.observation, options.image_keys);
    buffer = ReplayBuffer(options);
    return steps.add_to(buffer, layout);
  });
}

bool InitialSteps::is_second_saved() const {
  return checkpoint_ && checkpoint_->tensors.contains(kSavedSecondSize);
}

int64_t InitialSteps::second_capacity() {
  return is_second_saved() ? checkpoint_->tensors.at(kSavedSecondSize).item<int64_t>()
                           : std::max<int64_t>(data().size(), 1);
}

std::shared_ptr<ReplayBuffer> InitialSteps::second_buffer(ReplayOptions options,
                                                          const StepLayout& layout) {
  if (is_second_saved()) {
    options.capacity = second_capacity();
    add_image_keys(layout.spec.observation, options.image_keys);
    return std::make_shared<ReplayBuffer>(options);
  }
  auto buffer = std::make_shared<ReplayBuffer>();
  fill(*buffer, std::move(options), layout);
  return buffer;
}

}  // namespace wick::detail
