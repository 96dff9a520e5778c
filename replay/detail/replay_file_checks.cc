#include <wick/replay/detail/replay_file_checks.h>

#include <wick/core/detail/action_parts.h>
#include <wick/core/detail/file_format.h>

namespace wick::detail {
namespace {

void check_saved_starts(const std::filesystem::path& path, const TensorDict& saved,
                        const EnvSpec& spec, const Key& action_key) {
  const std::vector<int64_t> starts = choice_starts(spec);
  if (starts.empty()) return;
  // A trainer writes its starts, unless all are 0. Of any other file, only the values can tell.
  const NamedTensors file = kReplayFormat.load(path).tensors;
  const torch::Tensor own = torch::tensor(starts, torch::kLong);
  const auto found = file.find("starts");
  const torch::Tensor theirs = found != file.end()    ? found->second
                               : file.contains("rng") ? torch::zeros_like(own)
                                                      : own;
  TORCH_CHECK_VALUE(theirs.scalar_type() == torch::kLong && theirs.equal(own), path.string(),
                    " counts its choices from other starts than this environment's, ",
                    c10::IntArrayRef(starts), ". Use the edition of the run that saved it.");
  CompositeSpec with_action = spec.observation;
  for (const auto& [key, leaf] : with_action.set(action_key, spec.action)) {
    if (!leaf.is_discrete() || !has_start(leaf.starts()) || saved.numel() == 0) continue;
    const auto [lowest, highest] = saved.at(key).aminmax(0);
    TORCH_CHECK_VALUE(leaf.contains(lowest) && leaf.contains(highest), path.string(),
                      " does not fit this environment: its \"", key, "\" has values outside ", leaf,
                      ".");
  }
}

}  // namespace

std::vector<int64_t> choice_starts(const EnvSpec& spec) {
  std::vector<int64_t> starts;
  for (const auto& [key, leaf] : spec.observation)
    std::ranges::copy(leaf.starts(), std::back_inserter(starts));
  std::ranges::copy(spec.action.starts(), std::back_inserter(starts));
  return starts;
}

void check_replay_fits(const std::filesystem::path& path, const TensorDict& saved,
                       const EnvSpec& spec, const Key& action_key) {
  const auto check = [&](const Key& key, c10::IntArrayRef shape, torch::Dtype dtype) {
    const torch::Tensor* leaf = saved.find(key);
    TORCH_CHECK_VALUE(leaf && leaf->sizes().slice(1) == shape && leaf->scalar_type() == dtype,
                      path.string(), " does not fit this environment: each step needs \"", key,
                      "\" as ", dtype, " ", shape, ", and it has ",
                      leaf ? c10::str(leaf->dtype(), " ", leaf->sizes().slice(1))
                           : c10::str("only ", saved.keys()),
                      ".");
  };
  for (const auto& [key, leaf] : spec.observation) {
    check(key, leaf.shape(), leaf.dtype());
    check(Key("next") / key, leaf.shape(), leaf.dtype());
  }
  const int64_t flat = spec.action.numel();
  check(action_key, spec.action.is_discrete() ? spec.action.shape() : c10::IntArrayRef(flat),
        spec.action.dtype());
  check_saved_starts(path, saved, spec, action_key);
}

}  // namespace wick::detail
