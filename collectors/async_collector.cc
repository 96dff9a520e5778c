#include <wick/collectors/async_collector.h>
#include <wick/core/execution.h>

#include <wick/collectors/detail/workers.h>
#include <wick/core/communicator.h>

namespace wick {
namespace {

/// The workers' batches, one above the other. Only some may have "discarded".
TensorDict join_workers(std::vector<TensorDict> batches) {
  const auto has_discards = [](const TensorDict& batch) { return batch.contains("discarded"); };
  if (std::ranges::any_of(batches, has_discards)) {
    for (TensorDict& batch : batches) {
      if (!has_discards(batch)) batch.set("discarded", torch::zeros_like(batch.at("is_init")));
    }
  }
  return batches.size() == 1 ? batches[0] : cat(batches);
}

}  // namespace

AsyncCollector::AsyncCollector(const EnvBatchFactory& make, std::shared_ptr<Policy> policy,
                               const AsyncCollectorOptions& options)
    : options_(options) {
  const int64_t workers = options.workers;
  TORCH_CHECK_VALUE(workers > 0 && options.max_lag >= 0,
                    "An AsyncCollector needs workers > 0 and max_lag ≥ 0, found ", workers, " and ",
                    options.max_lag, ".");
  TORCH_CHECK_VALUE(options.envs.num_envs > 0 && options.envs.num_envs % workers == 0,
                    options.envs.num_envs, " environments cannot be shared equally among ", workers,
                    " workers. Make num_envs a multiple of that.");
  set_policy(std::move(policy));
  workers_ = std::make_unique<detail::Workers>(workers, [&](int64_t index) {
    EnvBatchOptions own = options.envs;
    own.num_envs /= workers;
    own.seed = derive_seed(own.seed, "worker", index);
    auto envs = make(own);
    TORCH_CHECK_VALUE(envs && envs->size() == own.num_envs, "The factory must make the ",
                      own.num_envs, " environments that it is asked for.");
    return std::make_unique<Collector>(
        std::move(envs), copies_[index],
        CollectorOptions{
            .steps = options.steps, .seed = own.seed, .storage_device = options.storage_device});
  });
}

AsyncCollector::~AsyncCollector() = default;

void AsyncCollector::shutdown() { workers_->shutdown(); }

const EnvSpec& AsyncCollector::spec() const { return workers_->spec(); }

void AsyncCollector::set_policy(std::shared_ptr<Policy> policy) {
  TORCH_CHECK_VALUE(policy, "A collector needs a policy.");
  if (policy == policy_ && policy->compile_setting() == copies_[0]->compile_setting()) return;
  std::vector<std::shared_ptr<Policy>> copies(options_.workers);
  for (auto& copy : copies) {
    copy = wick::clone(policy);
    if (options_.device) copy->to(options_.device->get());
  }
  copies_ = std::move(copies);
  policy_ = std::move(policy);
}

void AsyncCollector::ask_for_batch() {
  const auto weights = std::make_shared<const detail::WeightSnapshot>(*policy_, options_.device);
  for (int64_t index = 0; index < options_.workers; ++index)
    workers_->ask(index, {copies_[index], weights, frames_ + asked_ * options_.steps * num_envs(),
                          fast_path(), progress_});
  ++asked_;
}

TensorDict AsyncCollector::collect() {
  while (asked_ <= options_.max_lag) ask_for_batch();
  std::vector<TensorDict> batches;
  int64_t first_env = 0;
  for (detail::Rollout& rollout : workers_->take_oldest()) {
    for (Episode episode : rollout.episodes) {
      episode.env += first_env;
      episodes_.add(episode);
    }
    detail::add_totals(metrics_, rollout.logged);
    first_env += batches.emplace_back(std::move(rollout.batch)).batch_size()[0];
  }
  --asked_;
  frames_ += options_.steps * num_envs();
  policy_->set_frames(frames_ * communicator().size());
  return join_workers(std::move(batches));
}

Metrics AsyncCollector::take_metrics() { return detail::metric_means(std::exchange(metrics_, {})); }

void AsyncCollector::restart() {
  for (; asked_ > 0; --asked_) workers_->take_oldest();
  for (Collector* collector : workers_->when_idle()) collector->restart();
}

void AsyncCollector::expose(State& state) {
  state.add("frames", frames_);
  int index = 0;
  for (Collector* collector : workers_->when_idle())
    state.add(c10::str("worker", index++), *collector);
}

}  // namespace wick
