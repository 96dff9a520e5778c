#include <wick/config/detail/loop_config.h>
#include <wick/objectives/td_loss.h>

#include <wick/config/detail/built_in.h>

namespace wick::detail {
namespace {

bool has_td_loss(const torch::nn::Module& module) {
  return dynamic_cast<const TDLoss*>(&module) ||
         std::ranges::any_of(module.children(),
                             [](const auto& child) { return has_td_loss(*child); });
}

/// A config whose recurrence is turned off for comparison may keep the key.
void read_sequence_length(const Config& section, const Agent& agent, int64_t& length) {
  if (!agent.policy->state_spec().empty() || section.has("sequence_length"))
    section.read("sequence_length", length, {.low = 1, .high = 1e5});
  if (agent.policy->state_spec().empty())
    section.note_unused("sequence_length", "without network.recurrent");
}

}  // namespace

OnPolicyOptions read_on_policy(const Config& section, const LossInfo& loss, const Agent& agent) {
  OnPolicyOptions options{.epochs = loss.epochs};
  section.read("steps", options.steps);
  section.read("epochs", options.epochs);
  section.read("minibatch_size", options.minibatch_size);
  read_sequence_length(section, agent, options.sequence_length);
  return options;
}

OffPolicyOptions read_off_policy(const Config& root, const Agent& agent, int64_t total_frames) {
  OffPolicyOptions options;
  const Config loop = root.section("trainer"), replay = root.section("replay");
  loop.read("steps", options.steps);
  loop.read("warmup_frames", options.warmup_frames, kNotNegative);
  loop.read("updates_per_frame", options.updates_per_frame,
            {.low = 0, .high = 1e6, .open_low = true});
  loop.read("batch_size", options.batch_size);
  read_sequence_length(loop, agent, options.sequence_length);
  loop.read("offline", options.offline);
  replay.read("capacity", options.replay.capacity);
  replay.read("n_step", options.replay.n_step, {.low = 1, .high = 10'000});
  if (options.replay.n_step > 1 && !has_td_loss(*agent.loss)) {
    replay.fail("n_step",
                "needs a loss that discounts by the steps taken. Derive it from wick::TDLoss.");
  }
  if (options.replay.n_step > 1 && !agent.policy->state_spec().empty())
    replay.fail("n_step", "must be 1 with a recurrent network, which has to see every step.");
  if (std::string device; replay.has("device")) {
    replay.read("device", device);
    options.replay.device = blaming(replay, "device", [&] { return Device(device); });
  }
  bool prioritized = false;
  replay.read("prioritized", prioritized);
  if (options.offline) {
    loop.note_unused("warmup_frames", "in an offline run");
    root.note_unused("exploration", "in an offline run");
  }
  if (bool normalized = false;
      !prioritized && root.section("loss").has("normalize_weights") && has_td_loss(*agent.loss)) {
    root.section("loss").read("normalize_weights", normalized);
    if (normalized)
      root.section("loss").note_unused("normalize_weights", "without replay.prioritized");
  }
  if (!prioritized) return options;
  PriorityOptions& priority = options.replay.priority.emplace();
  replay.read("alpha", priority.alpha, kFraction);
  replay.read_scheduled("beta", priority.beta, options.beta_schedule, total_frames, kFraction);
  replay.read("eps", priority.eps, kNotNegative);
  if (root.edition() > 1) options.priority = Priority::kAbsolute;
  replay.choose("priority", options.priority,
                {{"absolute", Priority::kAbsolute}, {"reported", Priority::kReported}});
  return options;
}

}  // namespace wick::detail
