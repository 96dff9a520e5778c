#pragma once
#include <wick/cli/detail/seed_process.h>

#include <c10/util/FunctionRef.h>

#include <memory>

namespace wick::detail {

/// A place for one run at a time.
struct JobSlot {
  std::string device;
  std::unique_ptr<SeedProcess> process;
};

/// As many as the plan asks for, or else as its cores or devices allow, and at most `runs`.
std::vector<JobSlot> job_slots(const SeedPlan& plan, size_t runs);

/// Calls `poll` on each slot in turn, until none has a process. After a stop signal, it has the
/// processes save and end.
void keep_busy(std::vector<JobSlot>& slots, c10::function_ref<void(JobSlot&)> poll);

}  // namespace wick::detail
