#include <wick/config/detail/data_only.h>

#include <wick/config/detail/built_in.h>
#include <wick/config/detail/sections.h>
#include <wick/config/detail/spelling.h>
#include <wick/modules/policy_file.h>

namespace wick::detail {
namespace {

class AbsentEnvs final : public BatchedEnv {
 public:
  AbsentEnvs(EnvSpec spec, int64_t size) : spec_(std::move(spec)), size_(size) {}

  const EnvSpec& spec() const override { return spec_; }
  int64_t size() const override { return size_; }
  TensorDict reset(const torch::Tensor& /*mask*/) override { refuse(); }
  TensorDict step(const torch::Tensor& /*action*/) override { refuse(); }

 private:
  [[noreturn]] static void refuse() {
    C10_THROW_ERROR(ValueError, "This run has no environment to act in. Set env.name.");
  }
  EnvSpec spec_;
  int64_t size_;
};

/// One number stands for every element.
std::vector<float> read_bounds(const Config& section, const std::string& key, int64_t size) {
  if (!section.has(key)) section.fail("", "needs both low and high.");
  std::vector<double> bounds(1);
  section.has_list(key) ? section.read(key, bounds) : section.read(key, bounds[0]);
  if (bounds.size() == 1) bounds.resize(size, bounds[0]);
  if (std::ssize(bounds) != size)
    section.fail(key,
                 c10::str("has ", bounds.size(), " numbers, and the actions have ", size, "."));
  return {bounds.begin(), bounds.end()};
}

std::optional<Spec> read_action(const Config& section, int64_t size) {
  ActionKeys keys;
  if (section.has_value("choices")) {
    read_some(section, keys, {"choices"});
    return Spec::categorical(keys.choices.value_or(1));
  }
  if (!section.has("low") && !section.has("high")) return std::nullopt;
  return report_errors_at(section, "", [&] {
    return Spec::bounded({size}, read_bounds(section, "low", size),
                         read_bounds(section, "high", size));
  });
}

}  // namespace

bool is_data_only(const Config& root, const Registry& registry) {
  const Config env = root.section("env");
  if (!env.has("name")) return root.section("replay").has_value("from");
  const auto is_none = [](const auto& entry) { return lower_case(entry.name) == kNoEnv; };
  return env.has_text("name", kNoEnv) && std::ranges::none_of(registry.envs(), is_none);
}

EnvSpec read_data_spec(const Config& root, InitialSteps& steps,
                       const std::filesystem::path& policy_file) {
  const Config env = root.section("env");
  if (!root.section("replay").has_value("from"))
    env.fail("name", "a run without an environment needs steps to learn from. Set replay.from.");
  const bool is_known = exists(policy_file);
  EnvSpec spec = is_known ? load_policy_spec(policy_file)
                          : report_errors_at(root.section("replay"), "from",
                                             [&] { return steps.data().spec(); });
  if (const auto action = read_action(env.overrides("action"), spec.action.numel())) {
    spec.action = *action;
  } else if (!is_known) {
    root.section("replay").note("from", c10::str("gives this run its action, ", spec.action,
                                                 ". To change that, set env.action"));
  }
  return spec;
}

EnvBatchFactory absent_envs(const EnvSpec& spec) {
  return [spec](const EnvBatchOptions& options) -> std::shared_ptr<BatchedEnv> {
    return std::make_shared<AbsentEnvs>(spec, options.num_envs);
  };
}

}  // namespace wick::detail
