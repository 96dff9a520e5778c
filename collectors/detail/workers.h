#pragma once
#include <wick/collectors/collector.h>

#include <condition_variable>
#include <mutex>
#include <thread>

namespace wick::detail {

/// Copies of what a policy has learnt. Nothing writes to them, so any thread may read them.
class WeightSnapshot {
 public:
  /// On `device`, or else each beside its original.
  WeightSnapshot(const Policy& policy, const std::optional<Device>& device);
  /// Writes them into a clone of that policy. What its exploration keeps is left alone.
  void copy_into(const Policy& policy) const;

 private:
  std::vector<torch::Tensor> tensors_;
};

struct RolloutOrder {
  std::shared_ptr<Policy> policy;  // The worker's own.
  std::shared_ptr<const WeightSnapshot> weights;
  int64_t frames;  // Of all the workers, before this rollout.
  bool fast_path;
  std::optional<RunProgress> progress;
};

struct Rollout {
  TensorDict batch;
  std::vector<Episode> episodes;
  MetricTotals logged;
};

/// Threads that each run a collector, one rollout for each order and in turn. The first exception
/// stops them all, and every later call throws it.
class Workers {
 public:
  Workers(int64_t count, c10::function_ref<std::unique_ptr<Collector>(int64_t index)> make);
  ~Workers() { shutdown(); }
  Workers(const Workers&) = delete;
  Workers& operator=(const Workers&) = delete;

  const EnvSpec& spec() const { return spec_; }
  void ask(int64_t index, RolloutOrder order);
  /// Waits for each worker's oldest rollout.
  std::vector<Rollout> take_oldest();
  /// Waits until every order is done. The collectors are then the caller's, until the next one.
  std::vector<Collector*> when_idle();
  void shutdown();

 private:
  struct Worker {
    std::unique_ptr<Collector> collector;
    std::deque<RolloutOrder> orders;  // The first stays until its rollout is done.
    std::deque<Rollout> done;
    std::thread thread;
  };
  static std::vector<Worker> make_all(int64_t count,
                                      c10::function_ref<std::unique_ptr<Collector>(int64_t)> make);
  static Rollout roll_out(Collector& collector, const RolloutOrder& order);
  void serve(Worker& worker);
  std::unique_lock<std::mutex> wait_for_all(bool (*is_ready)(const Worker&));

  std::vector<Worker> workers_;
  EnvSpec spec_;
  std::mutex mutex_;
  std::condition_variable ordered_, delivered_;
  std::exception_ptr error_;
  bool stopping_ = false;
};

}  // namespace wick::detail
