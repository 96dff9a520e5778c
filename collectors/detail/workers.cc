#include <wick/collectors/detail/workers.h>

#include <wick/core/detail/annotate_errors.h>
#include <wick/core/detail/transfer.h>
#include <wick/modules/exploration.h>
#include <wick/modules/group_policy.h>

namespace wick::detail {
namespace {

/// All but the buffers of wrappers that only explore, such as the drift of a noise, which are each
/// worker's own.
std::vector<torch::Tensor> learnt_tensors(const Policy& policy) {
  std::vector<torch::Tensor> tensors;
  const auto add = [&](const std::vector<torch::Tensor>& more) {
    tensors.insert(tensors.end(), more.begin(), more.end());
  };
  if (dynamic_cast<const Lineup*>(&policy) || dynamic_cast<const GroupPolicy*>(&policy)) {
    for (const auto& part : policy.children()) add(learnt_tensors(dynamic_cast<Policy&>(*part)));
    return tensors;
  }
  const auto* wrapper = dynamic_cast<const Exploration*>(&policy);
  add(wrapper ? learnt_tensors(*wrapper->policy()) : parameters_and_buffers(policy));
  if (wrapper && (!policy.parameters(false).empty() || policy.children().size() > 1)) {
    add(policy.parameters(false));
    add(policy.buffers(false));
    for (const auto& child : policy.children()) {
      if (child != wrapper->policy()) add(parameters_and_buffers(*child));
    }
  }
  std::erase_if(tensors, [](const torch::Tensor& tensor) { return !tensor.defined(); });
  return tensors;
}

}  // namespace

WeightSnapshot::WeightSnapshot(const Policy& policy, const std::optional<Device>& device)
    : tensors_(learnt_tensors(policy)) {
  for (torch::Tensor& tensor : tensors_) {
    const bool moves = device && tensor.device() != device->get();
    tensor = moves ? tensor.detach() : tensor.detach().clone();
  }
  if (device) tensors_ = transfer_all(std::move(tensors_), device->get());
}

void WeightSnapshot::copy_into(const Policy& policy) const {
  const torch::NoGradGuard no_grad;
  const std::vector<torch::Tensor> own = learnt_tensors(policy);
  for (size_t i = 0; i < own.size(); ++i) own[i].copy_(tensors_.at(i));
}

std::vector<Workers::Worker> Workers::make_all(
    int64_t count, c10::function_ref<std::unique_ptr<Collector>(int64_t)> make) {
  std::vector<Worker> all(count);
  for (int64_t index = 0; index < count; ++index)
    annotate_errors("Worker", index, [&] { all[index].collector = make(index); });
  return all;
}

Workers::Workers(int64_t count, c10::function_ref<std::unique_ptr<Collector>(int64_t)> make)
    : workers_(make_all(count, make)), spec_(workers_.at(0).collector->spec()) {
  try {
    for (Worker& worker : workers_) worker.thread = std::thread([this, &worker] { serve(worker); });
  } catch (...) {
    shutdown();
    throw;
  }
}

Rollout Workers::roll_out(Collector& collector, const RolloutOrder& order) {
  const FastPathScope gears(order.fast_path);
  order.weights->copy_into(*order.policy);
  collector.frames_ = order.frames;
  collector.set_policy(order.policy);
  if (order.progress) collector.set_run_progress(*order.progress);
  return {collector.collect(), collector.take_episodes(), take_totals(collector)};
}

void Workers::serve(Worker& worker) {
  at::init_num_threads();  // Or the first products would ignore torch::set_num_threads.
  std::unique_lock lock(mutex_);
  while (true) {
    ordered_.wait(lock, [&] { return stopping_ || !worker.orders.empty(); });
    if (stopping_) return;
    const RolloutOrder order = worker.orders.front();
    lock.unlock();
    Rollout rollout;
    std::exception_ptr error;
    try {
      annotate_errors("Worker", &worker - workers_.data(),
                      [&] { rollout = roll_out(*worker.collector, order); });
    } catch (...) {
      error = std::current_exception();
    }
    lock.lock();
    worker.orders.pop_front();
    worker.done.push_back(std::move(rollout));
    if (error && !error_) error_ = error;
    if (error) stopping_ = true;
    delivered_.notify_one();
  }
}

void Workers::ask(int64_t index, RolloutOrder order) {
  const std::scoped_lock lock(mutex_);
  workers_[index].orders.push_back(std::move(order));
  ordered_.notify_all();
}

std::unique_lock<std::mutex> Workers::wait_for_all(bool (*is_ready)(const Worker&)) {
  std::unique_lock lock(mutex_);
  delivered_.wait(lock, [&] { return stopping_ || std::ranges::all_of(workers_, is_ready); });
  if (error_) std::rethrow_exception(error_);
  TORCH_CHECK_VALUE(!stopping_, "This collector has been shut down. Make a new one.");
  return lock;
}

std::vector<Rollout> Workers::take_oldest() {
  const auto lock = wait_for_all([](const Worker& worker) { return !worker.done.empty(); });
  std::vector<Rollout> oldest;
  for (Worker& worker : workers_) {
    oldest.push_back(std::move(worker.done.front()));
    worker.done.pop_front();
  }
  return oldest;
}

std::vector<Collector*> Workers::when_idle() {
  const auto lock = wait_for_all([](const Worker& worker) { return worker.orders.empty(); });
  std::vector<Collector*> collectors(workers_.size());
  std::ranges::transform(workers_, collectors.begin(),
                         [](Worker& worker) { return worker.collector.get(); });
  return collectors;
}

void Workers::shutdown() {
  {
    const std::scoped_lock lock(mutex_);
    stopping_ = true;
  }
  ordered_.notify_all();
  for (Worker& worker : workers_) {
    if (worker.thread.joinable()) worker.thread.join();
  }
}

}  // namespace wick::detail
