#include <wick/graph/detail/watch.h>

#include <c10/core/AutogradState.h>
#include <c10/util/ScopeExit.h>
#include <torch/library.h>

namespace wick::detail::graph {
namespace {

// LibTorch sets these two keys aside for libraries outside it, and registers nothing on them.
constexpr c10::DispatchKey key_of(Depth depth) {
  return depth == Depth::kCalls ? c10::DispatchKey::DeferredInit : c10::DispatchKey::Fake;
}

thread_local std::array<const Watcher*, 2> watchers{};

template <Depth kDepth>
void pass_to_watcher(const c10::OperatorHandle& op, c10::DispatchKeySet keys,
                     torch::jit::Stack* stack) {
  const c10::impl::ExcludeDispatchKeyGuard outermost_only(key_of(kDepth));
  const auto run = [&] {
    op.redispatchBoxed(keys & c10::DispatchKeySet(c10::DispatchKeySet::FULL_AFTER, key_of(kDepth)),
                       stack);
  };
  const Watcher* watcher = watchers[static_cast<size_t>(kDepth)];
  watcher ? (*watcher)(op, *stack, run) : run();
}

template <Depth kDepth>
bool take_key() {
  if (c10::Dispatcher::singleton().hasBackendFallbackForDispatchKey(key_of(kDepth))) return false;
  static torch::Library library(torch::Library::IMPL, "_", key_of(kDepth), __FILE__, __LINE__);
  library.fallback(torch::CppFunction::makeFromBoxedFunction<&pass_to_watcher<kDepth>>());
  return true;
}

// At start-up, because registering is not safe while other threads run operators.
const bool kHasKeys = take_key<Depth::kCalls>() && take_key<Depth::kKernels>();

}  // namespace

bool can_watch() { return kHasKeys; }

void watch_operators(Depth depth, Watcher watcher, c10::function_ref<void()> body) {
  TORCH_CHECK(can_watch(), "Wick cannot record operators, because another library in this ",
              "program uses LibTorch's Fake or DeferredInit dispatch key.");
  const Watcher*& current = watchers[static_cast<size_t>(depth)];
  const auto restore = c10::make_scope_exit(
      [&current, outer = std::exchange(current, &watcher)] { current = outer; });
  const c10::impl::IncludeDispatchKeyGuard watching(key_of(depth));
  // Otherwise a device's backward pass would run on a thread of its own.
  c10::AutogradState& autograd = c10::AutogradState::get_tls_state();
  const auto threads_again =
      c10::make_scope_exit([&autograd, was = autograd.get_multithreading_enabled()] {
        autograd.set_multithreading_enabled(was);
      });
  autograd.set_multithreading_enabled(false);
  body();
}

Unwatched::Unwatched()
    : ExcludeDispatchKeyGuard(
          c10::DispatchKeySet({key_of(Depth::kCalls), key_of(Depth::kKernels)})) {}

c10::SmallVector<torch::Tensor, 2> tensors_in(const c10::IValue& value) {
  c10::SmallVector<torch::Tensor, 2> tensors;
  if (value.isTensor() && value.toTensor().defined()) tensors.push_back(value.toTensor());
  if (!value.isTensorList() && !value.isOptionalTensorList()) return tensors;
  for (const c10::IValue& element : value.toListRef())
    tensors.push_back(element.isTensor() ? element.toTensor() : torch::Tensor());
  return tensors;
}

}  // namespace wick::detail::graph
