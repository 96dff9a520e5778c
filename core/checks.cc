#include <wick/core/checks.h>

#include <wick/core/detail/host_op.h>
#include <wick/core/detail/transfer.h>

#include <algorithm>

namespace wick {
namespace {

struct PendingCheck {
  std::string message;
  torch::Tensor held;
  bool is_shared = false;  // With a plan, which goes on writing to it.
  torch::Tensor read;      // A copy on the host, if it has not changed since.
};
thread_local std::vector<PendingCheck> pending_checks;

}  // namespace

const torch::Tensor& required(const TensorDict& batch, const Key& key, std::string_view writer) {
  const torch::Tensor* value = batch.find(key);
  TORCH_CHECK_VALUE(value, "Expected key \"", key, "\", found only ", batch.keys(), ". Run ",
                    writer, " first, or set the key's name in the options.");
  return *value;
}

torch::Tensor per_step(const TensorDict& batch, const Key& key, std::string_view writer) {
  const torch::Tensor& stored = required(batch, key, writer);
  const bool column = stored.dim() == batch.dim() + 1 && stored.size(-1) == 1;
  TORCH_CHECK_VALUE(column || stored.dim() == batch.dim(), "Key \"", key, "\": expected shape ",
                    batch.batch_size(), ", found ", stored.sizes(), ". Store one value per step.");
  const torch::Tensor value = column ? stored.squeeze(-1) : stored;
  return value.requires_grad() ? value.detach() : value;
}

void check_same_shape(std::string_view operation, std::initializer_list<torch::Tensor> tensors) {
  for (const torch::Tensor& tensor : tensors) {
    TORCH_CHECK_VALUE(tensor.sizes() == tensors.begin()->sizes(), operation,
                      ": the arguments need one shape, found ", tensors.begin()->sizes(), " and ",
                      tensor.sizes(), ". Read per-step values with wick::per_step.");
  }
}

void check_device(const TensorDict& batch, torch::Device device) {
  for (const auto& [key, value] : batch) {
    TORCH_CHECK_VALUE(value.device() == device, "Key \"", key, "\" is on ", value.device(),
                      ", but the weights are on ", device, ". Move the batch with to(\"", device,
                      "\").");
  }
}

void check_all(const torch::Tensor& condition, const std::string& message) {
  if (detail::is_recording()) {
    const auto check = [message](const detail::HostArrays& arrays) {
      TORCH_CHECK_VALUE(std::ranges::count(arrays.in, 0.0F) == 0, message);
    };
    const detail::HostOp op{.name = "check_all", .run = check, .is_check = true, .fault = message};
    if (!condition.is_cpu()) return detail::record_check(op, condition.all());
    detail::run_on_host(op, condition.to(torch::kBool).to(torch::kFloat).contiguous(), {0});
    return;
  }
  const torch::Tensor held = condition.all();
  if (held.is_cpu()) {
    TORCH_CHECK_VALUE(held.item<bool>(), message);
    return;
  }
  for (PendingCheck& check : pending_checks) {
    if (!check.is_shared && check.message == message && check.held.device() == held.device()) {
      check = {message, check.held.logical_and(held)};
      return;
    }
  }
  pending_checks.push_back({message, held});
}

void raise_faults() {
  const auto is_unread = [](const PendingCheck& check) { return !check.read.defined(); };
  if (std::ranges::any_of(pending_checks, is_unread)) detail::download_with_flags({});
  std::optional<std::string> first;
  for (const PendingCheck& check : std::exchange(pending_checks, {})) {
    if (check.read.item<bool>()) continue;
    if (check.is_shared) check.held.fill_(true);
    if (!first) first = check.message;
  }
  TORCH_CHECK_VALUE(!first, *first);
}

void detail::watch_flag(const torch::Tensor& held, const std::string& message) {
  for (PendingCheck& check : pending_checks) {
    if (check.held.is_same(held)) return check.read.reset();
  }
  pending_checks.push_back({message, held, true});
}

TensorDict detail::download_with_flags(const TensorDict& tensors) {
  if (pending_checks.empty()) return tensors.to(Device());
  std::vector<torch::Tensor> all;
  all.reserve(pending_checks.size());
  for (const PendingCheck& check : pending_checks) all.push_back(check.held);
  for (const auto& [key, leaf] : tensors) all.push_back(leaf);
  all = transfer_all(std::move(all), torch::kCPU);
  auto next = all.begin();
  for (PendingCheck& check : pending_checks) check.read = *next++;
  return tensors.apply([&](const torch::Tensor& /*leaf*/) { return *next++; });
}

}  // namespace wick
