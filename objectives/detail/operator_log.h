#pragma once
#include <wick/objectives/loss_module.h>

namespace wick::detail {

/// One call of a LibTorch operator by the loss itself, rather than by another operator.
struct Operation {
  std::string name;
  std::vector<torch::Tensor> inputs, outputs;  // Only dense, defined ones.
  /// Of every tensor that it touched, also through the operators that it called.
  std::vector<std::vector<int64_t>> shapes;
  bool places_input = false;  // It moves its first input to a device, as `x.to(y.device())` does.
  bool grad_mode = false;
  uint64_t nodes_made = 0;  // How many autograd nodes the thread had made before it.
};
using Operations = std::vector<Operation>;

/// Called as each operator begins, which is then the log's last. Its own operators are not logged.
using OperatorHook = std::function<void(const Operations& log)>;

/// `loss.forward(batch)`, with the calling thread's operators added to `log`, even if it throws.
TensorDict logged_forward(LossModule& loss, const TensorDict& batch, Operations& log,
                          const OperatorHook& hook = {});

/// The identity of a tensor's memory, which its views share.
inline const void* storage_id(const torch::Tensor& tensor) {
  return tensor.storage().unsafeGetStorageImpl();
}

/// The operator and the shapes of its inputs: "aten::sub of [7, 1] and [7]".
std::string operation_text(const Operation& operation);

}  // namespace wick::detail
