#include <wick/core/execution.h>

#include <wick/core/detail/host_op.h>

#include <c10/util/Exception.h>

#include <atomic>
#include <chrono>
#include <thread>
#include <utility>
#include <vector>

namespace wick {
namespace {

thread_local bool fast_path_enabled = true;
thread_local detail::ThreadPool* current_pool = nullptr;

/// Waits until `value` differs from `old`. Tasks are often microseconds long, far less than a
/// sleep and a wake-up, so it spins first, yielding in case the cores are oversubscribed.
void await_change(const std::atomic<uint32_t>& value, uint32_t old) {
  using Clock = std::chrono::steady_clock;
  const auto changed = [&] { return value.load(std::memory_order_acquire) != old; };
  for (const auto start = Clock::now(); Clock::now() - start < std::chrono::milliseconds(2);) {
    for (int spin = 0; spin < 256; ++spin) {
      if (changed()) return;
#if defined(__x86_64__)
      __builtin_ia32_pause();
#endif
    }
    std::this_thread::yield();
  }
  // `wait` may make its last load inside libstdc++, where ThreadSanitizer cannot see it acquire.
  while (!changed()) value.wait(old, std::memory_order_relaxed);
}

}  // namespace

class detail::ThreadPool {
 public:
  explicit ThreadPool(int threads) : workers_(threads - 1) {
    try {
      for (size_t i = 0; i < workers_.size(); ++i) {
        workers_[i].thread = std::thread([this, i] { serve(workers_[i], i + 1); });
      }
    } catch (...) {
      stop();
      throw;
    }
  }
  ~ThreadPool() { stop(); }
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;

  int size() const { return static_cast<int>(workers_.size()) + 1; }

  void run(size_t count, c10::function_ref<void(size_t)> task) {
    job_ = {task, count, std::min(count, workers_.size() + 1), fast_path()};
    for (size_t i = 0; i + 1 < job_.shares; ++i) start(workers_[i]);
    std::exception_ptr error = run_share(0);
    for (size_t i = 0; i + 1 < job_.shares; ++i) {
      Worker& worker = workers_[i];
      await_change(worker.finished, worker.started.load(std::memory_order_relaxed) - 1);
      if (!error) error = worker.error;
    }
    if (error) std::rethrow_exception(error);
  }

 private:
  struct Worker {
    alignas(64) std::atomic<uint32_t> started = 0;
    alignas(64) std::atomic<uint32_t> finished = 0;
    std::exception_ptr error;
    std::thread thread;
  };
  struct Job {
    c10::function_ref<void(size_t)> task;
    size_t count = 0, shares = 0;
    bool fast_path = true;
  };

  static void start(Worker& worker) {
    worker.started.fetch_add(1, std::memory_order_release);
    worker.started.notify_one();
  }

  std::exception_ptr run_share(size_t share) const noexcept {
    try {
      const size_t end = job_.count * (share + 1) / job_.shares;
      for (size_t i = job_.count * share / job_.shares; i < end; ++i) job_.task(i);
    } catch (...) {
      return std::current_exception();
    }
    return nullptr;
  }

  void serve(Worker& worker, size_t share) {
    for (uint32_t round = 0;; ++round) {
      await_change(worker.started, round);
      if (job_.shares == 0) return;
      fast_path_enabled = job_.fast_path;
      worker.error = run_share(share);
      worker.finished.store(round + 1, std::memory_order_release);
      worker.finished.notify_one();
    }
  }

  void stop() {
    job_ = {};
    for (Worker& worker : workers_) {
      start(worker);
      if (worker.thread.joinable()) worker.thread.join();
    }
  }

  Job job_;
  std::vector<Worker> workers_;
};

bool fast_path() { return fast_path_enabled; }

FastPathScope::FastPathScope(bool enabled) : previous_(std::exchange(fast_path_enabled, enabled)) {}
FastPathScope::~FastPathScope() { fast_path_enabled = previous_; }

torch::Tensor live_scalar(std::function<double()> read) {
  const auto run = [read = std::move(read)](const detail::HostArrays& arrays) {
    arrays.out[0] = static_cast<float>(read());
  };
  return detail::run_on_host({"live_scalar", run}, {}, {});
}

ThreadScope::ThreadScope(int threads) : previous_(current_pool) {
  TORCH_CHECK_VALUE(threads >= 1, "The number of threads must be at least 1, found ", threads, ".");
  if (threads > 1) pool_ = std::make_unique<detail::ThreadPool>(threads);
  current_pool = pool_.get();
}

ThreadScope::~ThreadScope() { current_pool = previous_; }

detail::KeptThreads::KeptThreads(int threads)
    : pool_(threads > 1 ? std::make_unique<ThreadPool>(threads) : nullptr) {}

detail::KeptThreads::~KeptThreads() = default;

void detail::KeptThreads::run(c10::function_ref<void()> work) const {
  const ThreadScope restores_the_callers(1);
  current_pool = pool_.get();
  work();
}

int thread_count() { return current_pool ? current_pool->size() : 1; }

void parallel_for(size_t count, c10::function_ref<void(size_t)> task) {
  detail::ThreadPool* const pool = current_pool;
  const ThreadScope serial_inside(1);
  if (!pool || count < 2) {
    for (size_t i = 0; i < count; ++i) task(i);
    return;
  }
  pool->run(count, task);
}

}  // namespace wick
