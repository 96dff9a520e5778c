#include <wick/config/detail/optimizer_config.h>

#include <wick/config/detail/built_in.h>
#include <wick/config/detail/sections.h>

namespace wick::detail {
namespace {

void check_momentum(const Config& section, const SGDOptions& options) {
  if (options.momentum == 0 && options.dampening != 0)
    section.note_unused("dampening", "without momentum");
  if (options.nesterov && (options.momentum == 0 || options.dampening != 0))
    section.fail("nesterov", "needs a positive momentum and no dampening.");
}

/// Its place among the `optimizer_entries`.
size_t optimizer_index(const OptimizerOptions& options) {
  const auto* adam = std::get_if<AdamOptions>(&options);
  return adam && adam->rectified ? std::variant_size_v<OptimizerOptions> : options.index();
}

void read_update(const Config& section, UpdateOptions& update, int64_t total_frames) {
  const std::vector<OptimizerEntry> kinds = optimizer_entries();
  const OptimizerOptions& defaults =
      pick_named(section, kinds, optimizer_index(update.optimizer)).defaults;
  if (optimizer_index(defaults) != optimizer_index(update.optimizer)) update.optimizer = defaults;
  section.read(optimizer_fields(update), {total_frames});
  if (const auto* sgd = std::get_if<SGDOptions>(&update.optimizer)) check_momentum(section, *sgd);
  read_some(section, update, {"max_grad_norm"});
}

}  // namespace

std::vector<OptimizerEntry> optimizer_entries() {
  return {{"adam", "Adam, the default", AdamOptions()},
          {"adamw", "Adam with decoupled weight decay", AdamWOptions()},
          {"rmsprop", "RMSprop", RMSpropOptions()},
          {"sgd", "stochastic gradient descent", SGDOptions()},
          {"radam", "rectified Adam, which warms up by itself", AdamOptions{.rectified = true}}};
}

Fields optimizer_fields(UpdateOptions& update) {
  Fields fields = std::visit([](auto& options) { return options.fields(); }, update.optimizer);
  std::ranges::find(fields, "lr", &Field::name)->schedule = &update.lr_schedule;
  return fields;
}

void read_optimizers(const Config& section, const LossModule& loss, RunOptions& run) {
  read_update(section, run.learner.update, run.total_frames);
  const std::vector<ParameterGroup> groups = loss.parameter_groups();
  if (groups.size() < 2) return;
  for (const ParameterGroup& group : groups) {
    const Config own = section.overrides(group.name);
    UpdateOptions& update = run.learner.groups[group.name] = run.learner.update;
    read_update(own, update, run.total_frames);
    read_some(own, update, {"period"});
    if (optimizer_index(update.optimizer) != optimizer_index(run.learner.update.optimizer) &&
        !own.has("lr") && !update.lr_schedule)
      own.note("name", "starts from its own defaults, and not from optimizer.lr. Set its lr too");
  }
}

}  // namespace wick::detail
