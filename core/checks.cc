#include <wick/core/checks.h>

#include <wick/core/detail/host_op.h>

#include <map>

namespace wick {
namespace {

struct PendingCheck {
  std::string message;
  torch::Tensor held;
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
  if (condition.is_cpu() && detail::is_recording()) {
    const auto check = [message](const detail::HostArrays& arrays) {
      TORCH_CHECK_VALUE(std::ranges::count(arrays.in, 0.0F) == 0, message);
    };
    detail::run_on_host({.name = "check_all", .run = check, .is_check = true},
                        condition.to(torch::kBool).to(torch::kFloat).contiguous(), {0});
    return;
  }
  const torch::Tensor held = condition.all();
  if (held.is_cpu()) {
    TORCH_CHECK_VALUE(held.item<bool>(), message);
    return;
  }
  for (PendingCheck& check : pending_checks) {
    if (check.message == message && check.held.device() == held.device()) {
      check.held = check.held.logical_and(held);
      return;
    }
  }
  pending_checks.push_back({message, held});
}

void raise_faults() {
  for (const PendingCheck& check : std::exchange(pending_checks, {})) {
    TORCH_CHECK_VALUE(check.held.item<bool>(), check.message);
  }
}

}  // namespace wick
