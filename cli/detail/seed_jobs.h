#pragma once
#include <wick/cli/detail/seed_results.h>

namespace wick::detail {

/// Runs the seeds that have not finished, several at a time, and prints a line as each starts and
/// ends. After a stop signal, it starts no more and waits for the rest to save.
SeedErrors run_seed_jobs(const SeedPlan& plan);

}  // namespace wick::detail
