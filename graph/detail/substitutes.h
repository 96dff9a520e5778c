#pragma once
#include <wick/graph/detail/watch.h>

namespace wick::detail::graph {

/// A watcher of calls. A few common operators, or their derivatives, call item(), write through
/// pointers on the CPU, or hide a write to a buffer. It runs the same mathematics without that in
/// their place.
void run_or_substitute(const c10::OperatorHandle& op, torch::jit::Stack& stack,
                       c10::function_ref<void()> run);

/// Whether what an operator calls in turn is only a part of its work.
inline bool works_through_pointers(const c10::OperatorHandle& op) {
  return op.operator_name().name.ends_with("quantile");
}

}  // namespace wick::detail::graph
