#pragma once
#include <wick/config/config.h>
#include <wick/trainers/trainer.h>

namespace wick::detail {

struct OptimizerEntry {
  std::string name, summary;
  OptimizerOptions defaults;
};
/// In the order of the OptimizerOptions variant.
std::vector<OptimizerEntry> optimizer_entries();

/// The chosen optimizer's table, in which the learning rate may have a schedule.
Fields optimizer_fields(UpdateOptions& update);

/// Reads the `optimizer` section, with overrides for each of the loss's parameter groups.
void read_optimizers(const Config& section, const LossModule& loss, RunOptions& run);

}  // namespace wick::detail
