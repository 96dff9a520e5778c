#pragma once
// Seeing the LibTorch operators that a thread runs.
#include <ATen/core/dispatch/Dispatcher.h>
#include <torch/types.h>

namespace wick::detail::graph {

enum class Depth {
  kCalls,    // Above autograd: operators as the code calls them, such as `linear`.
  kKernels,  // Below it: what those and their derivatives come to, such as `addmm`.
};

/// Finds an operator's arguments on top of the stack, and must leave its results in their place, as
/// `run` does. It does not see the operators that it, or that one, runs.
using Watcher = c10::function_ref<void(const c10::OperatorHandle& op, torch::jit::Stack& stack,
                                       c10::function_ref<void()> run)>;

/// False if another library has taken the dispatch keys that watching needs.
bool can_watch();

/// Runs `body`, and gives `watcher` each operator, with those of a backward pass.
void watch_operators(Depth depth, Watcher watcher, c10::function_ref<void()> body);

/// While it lives, no watcher sees this thread's operators.
struct Unwatched : c10::impl::ExcludeDispatchKeyGuard {
  Unwatched();
};

/// The tensors in an argument or a result: itself, or the elements of a list. A list's empty
/// elements are undefined tensors.
c10::SmallVector<torch::Tensor, 2> tensors_in(const c10::IValue& value);

}  // namespace wick::detail::graph
