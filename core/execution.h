#pragma once
#include <c10/util/FunctionRef.h>

#include <torch/types.h>
#include <functional>
#include <memory>

// How work runs: in which gear, and on how many threads. Both are settings of the calling thread.
namespace wick {

namespace detail {
class ThreadPool;
}

/// The three ways in which the same mathematics runs; see docs/architecture.md.
enum class Gear {
  kReference = 1,  // LibTorch operators and autograd.
  kFused = 2,      // An MLP is one autograd node over Wick's kernels.
  kDirect = 3,     // A plan of a whole loss runs without autograd: on kernels, or as a CUDA graph.
};

/// Whether gears 2 and 3 may be used where they apply. At first, true.
bool fast_path();

class FastPathScope {
 public:
  explicit FastPathScope(bool enabled);
  ~FastPathScope();
  FastPathScope(const FastPathScope&) = delete;
  FastPathScope& operator=(const FastPathScope&) = delete;

 private:
  bool previous_;
};

/// A number from C++, as a float on the CPU that a plan reads afresh at each call. The plan keeps
/// `read`, so it may capture the module, but no local variable.
torch::Tensor live_scalar(std::function<double()> read);

/// While it lives, Wick's kernels and environments may use this many threads, the caller's
/// included. LibTorch's operators have a setting of their own, torch::set_num_threads.
class ThreadScope {
 public:
  explicit ThreadScope(int threads);
  ~ThreadScope();
  ThreadScope(const ThreadScope&) = delete;
  ThreadScope& operator=(const ThreadScope&) = delete;

 private:
  std::unique_ptr<detail::ThreadPool> pool_;
  detail::ThreadPool* previous_;
};

namespace detail {

/// Threads that outlast each piece of work, for a caller that comes back often.
class KeptThreads {
 public:
  explicit KeptThreads(int threads);
  ~KeptThreads();
  KeptThreads(const KeptThreads&) = delete;
  KeptThreads& operator=(const KeptThreads&) = delete;

  /// Runs `work` as in a ThreadScope. Any thread may call it, but only one at a time.
  void run(c10::function_ref<void()> work) const;

 private:
  std::unique_ptr<ThreadPool> pool_;
};

}  // namespace detail

/// The threads of the innermost ThreadScope; 1 without one, and inside a task.
int thread_count();

/// Runs task(0) to task(count - 1) and waits for them. Each thread takes a fixed run of
/// neighbouring tasks. If some throw, the caller gets the exception of the first.
void parallel_for(size_t count, c10::function_ref<void(size_t)> task);

}  // namespace wick
