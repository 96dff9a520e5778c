#pragma once
#include <wick/config/config.h>
#include <wick/trainers/trainer.h>

namespace wick::detail {

/// Reads the `optimizer` section, with overrides for each of the loss's parameter groups.
void read_optimizers(const Config& section, const LossModule& loss, RunOptions& run);

}  // namespace wick::detail
