#include <wick/replay/detail/data_steps.h>

namespace wick::detail {
namespace {

/// Each row's successor. The last row has none, and stands for itself.
torch::Tensor following(const torch::Tensor& rows) {
  return torch::cat({rows.slice(0, 1), rows.slice(0, -1)});
}

}  // namespace

DataSteps::DataSteps(const DataArrays& arrays, EnvSpec spec, Key action_key, bool outcomes)
    : arrays_(arrays),
      spec_(std::move(spec)),
      action_key_(std::move(action_key)),
      outcomes_(outcomes) {
  for (const Key& key : spec_.observation.keys())
    has_next_ |= arrays_.has(arrays_.name_for(key, "next_"));
  if (outcomes_ && !arrays_.has("reward")) {
    arrays_.fail(c10::str("this loss needs \"reward\", and the data have only [",
                          c10::Join(", ", arrays_.others({})),
                          "]. Add it, or use bc or gail, which need none."));
  }
  if (outcomes_ && arrays_.has("done") && !arrays_.has("terminated") && !arrays_.has("truncated")) {
    arrays_.fail(
        "\"done\" does not say whether an episode really ended, or was only cut off. Rename it to "
        "\"terminated\" or \"truncated\", or give both.");
  }
  add_notes();
}

void DataSteps::add_notes() {
  std::vector<std::string> used = {"action",    "reward", "terminated",
                                   "truncated", "done",   "episode"};
  for (const Key& key : spec_.observation.keys()) {
    for (const char* prefix : {"", "next_"}) used.push_back(arrays_.name_for(key, prefix));
  }
  if (const std::vector<std::string> others = arrays_.others(used); !others.empty())
    notes_.push_back(c10::str("has [", c10::Join(", ", others), "], which Wick does not use"));
  if (spec_.observation.find("action_mask") && !arrays_.has(arrays_.name_for("action_mask")))
    notes_.emplace_back("has no action_mask, so every action counts as legal in its steps");
  if (!outcomes_ || arrays_.has("terminated") || arrays_.has("done")) return;
  const bool shows_episodes = has_next_ || arrays_.has("truncated") || arrays_.has("episode");
  notes_.emplace_back(shows_episodes
                          ? "has no \"terminated\", so its episodes count as cut off"
                          : "has no \"terminated\" or \"truncated\", so it counts as one episode");
}

TensorDict DataSteps::observations(const std::string& prefix, int64_t first, int64_t count) const {
  TensorDict all({}, {count});
  for (const auto& [key, leaf] : spec_.observation) {
    const std::string name = arrays_.name_for(key, prefix);
    if (key != "action_mask" || arrays_.has(name)) {
      all.set(key, arrays_.read(name, leaf, first, count));
    } else if (const std::string own = arrays_.name_for(key); arrays_.has(own)) {
      all.set(key, following(arrays_.read(own, leaf, first, count)));
    } else {
      all.set(key, torch::ones_like(leaf.zero({count})));
    }
  }
  return all;
}

torch::Tensor DataSteps::flags(const char* name, int64_t first, int64_t count) const {
  const Spec flag = Spec::unbounded({1}, torch::kBool);
  return arrays_.has(name) ? arrays_.read(name, flag, first, count) : flag.zero({count});
}

torch::Tensor DataSteps::breaks(const TensorDict& now, const TensorDict& next,
                                int64_t first) const {
  const int64_t count = now.numel();
  torch::Tensor all = flags("done", first, count);
  all[-1] = true;
  if (arrays_.has("episode")) {
    const torch::Tensor episode =
        arrays_.read("episode", Spec::unbounded({1}, torch::kLong), first, count);
    all |= episode != following(episode);
  }
  for (const auto& [key, leaf] : next)
    all |= (leaf != following(now.at(key))).reshape({count, -1}).any(1, true);
  return all;
}

void DataSteps::check_legal(const TensorDict& steps, int64_t first) const {
  const torch::Tensor* mask = steps.find("action_mask");
  const Spec& action = spec_.action;
  if (!mask || !action.is_discrete()) return;
  const torch::Tensor& taken = steps.at(action_key_);
  const torch::Tensor counts = torch::tensor(action.counts());
  const torch::Tensor places = action.kind() == Spec::Kind::kOneHot
                                   ? taken.argmax(1, true)
                                   : taken.view({steps.numel(), -1}) -
                                         torch::tensor(action.starts()) + counts.cumsum(0) - counts;
  const torch::Tensor illegal = mask->gather(1, places).all(1).logical_not().nonzero();
  if (illegal.numel() > 0)
    arrays_.fail_at("action", first + illegal[0].item<int64_t>(),
                    "is not allowed by its action_mask.");
}

TensorDict DataSteps::steps(int64_t first, int64_t count) const {
  const TensorDict now = observations("", first, count);
  TensorDict all = now,
             next = has_next_ ? observations("next_", first, count) : TensorDict({}, {count});
  all.set(action_key_, arrays_.read("action", spec_.action, first, count, /*is_action=*/true));
  check_legal(all, first);

  const torch::Tensor cut_off = flags("truncated", first, count);
  const torch::Tensor ended = cut_off | breaks(now, next, first);
  const torch::Tensor terminated = arrays_.has("terminated")
                                       ? flags("terminated", first, count)
                                       : flags("done", first, count) & ~cut_off;
  const torch::Tensor done = ended | terminated;
  all.set("is_init", torch::cat({torch::ones({1, 1}, torch::kBool), done.slice(0, 0, -1)}));
  if (!outcomes_) return all.set("next.done", done);

  torch::Tensor truncated = cut_off | (ended & ~terminated);
  // A next mask that was taken from the following row is unknown at an episode's end.
  if (next.contains("action_mask") && !arrays_.has(arrays_.name_for("action_mask", "next_")))
    next.set("action_mask", next.at("action_mask") | done);
  if (!has_next_) {
    // What follows an episode's last row is another episode. It has no value after a termination.
    next = now.apply(following);
    const torch::Tensor unknown = done & ~terminated;
    truncated = truncated | (following(unknown) & ~done);
    all.set("discarded", unknown);
  }
  next.set("reward", arrays_.read("reward", Spec::unbounded({1}), first, count));
  next.set("terminated", terminated)
      .set("truncated", truncated)
      .set("done", terminated | truncated);
  return all.set("next", next);
}

void DataSteps::for_each_piece(c10::function_ref<void(TensorDict)> visit) const {
  const DeviceScope host(torch::kCPU);
  int64_t width = spec_.action.numel();
  for (const auto& [key, leaf] : spec_.observation) width += leaf.numel();
  const int64_t rows = arrays_.rows(), piece = std::max<int64_t>((1 << 18) / width, 16);
  for (int64_t first = 0; first < rows; first += piece) {
    const int64_t end = std::min(first + piece, rows), margin = std::min<int64_t>(first, 1);
    const TensorDict own =
        steps(first - margin, std::min(end + 2, rows) - first +
                                  margin)[at::indexing::Slice(margin, margin + end - first)];
    const torch::Tensor* unknown = own.find("discarded");
    visit(unknown ? own.exclude({"discarded"})[unknown->squeeze(1).logical_not()] : own);
  }
}

}  // namespace wick::detail
