#include <wick/config/detail/optimizer_config.h>

#include <wick/config/detail/built_in.h>

namespace wick::detail {
namespace {

template <class Options>  // Adam's or AdamW's
void read_constants(const Config& section, Options& options) {
  section.read("beta1", options.beta1, kUnderOne);
  section.read("beta2", options.beta2, kUnderOne);
  section.read("eps", options.eps, kPositive);
  section.read("amsgrad", options.amsgrad);
}

void read_constants(const Config& section, RMSpropOptions& options) {
  section.read("alpha", options.alpha, kUnderOne);
  section.read("eps", options.eps, kPositive);
  section.read("momentum", options.momentum, kUnderOne);
  section.read("centered", options.centered);
}

void read_constants(const Config& section, SGDOptions& options) {
  section.read("momentum", options.momentum, kUnderOne);
  section.read("dampening", options.dampening, kUnderOne);
  section.read("nesterov", options.nesterov);
  if (options.momentum == 0 && options.dampening != 0)
    section.note_unused("dampening", "without momentum");
  if (options.nesterov && (options.momentum == 0 || options.dampening != 0)) {
    section.fail("nesterov", "needs a positive momentum and no dampening.");
  }
}

void read_update(const Config& section, UpdateOptions& update, int64_t total_frames) {
  const std::array<OptimizerOptions, 4> defaults = {AdamOptions(), AdamWOptions(), RMSpropOptions(),
                                                    SGDOptions()};
  const size_t kind = section.pick("name", kOptimizerNames, update.optimizer.index());
  if (kind != update.optimizer.index()) update.optimizer = defaults.at(kind);
  std::visit(
      [&](auto& options) {
        section.read_scheduled("lr", options.lr, update.lr_schedule, total_frames, kNotNegative);
        read_constants(section, options);
        section.read("weight_decay", options.weight_decay, kNotNegative);
      },
      update.optimizer);
  section.read("max_grad_norm", update.max_grad_norm, kPositive);
}

}  // namespace

void read_optimizers(const Config& section, const LossModule& loss, RunOptions& run) {
  read_update(section, run.learner.update, run.total_frames);
  const std::vector<ParameterGroup> groups = loss.parameter_groups();
  if (groups.size() < 2) return;
  for (const ParameterGroup& group : groups) {
    const Config own = section.overrides(group.name);
    UpdateOptions& update = run.learner.groups[group.name] = run.learner.update;
    read_update(own, update, run.total_frames);
    own.read("period", update.period);
  }
}

}  // namespace wick::detail
