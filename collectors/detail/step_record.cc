#include <wick/collectors/detail/step_record.h>

#include <wick/core/detail/host.h>
#include <wick/kernels/elementwise.h>

namespace wick::detail {

void check_finite(const TensorDict& steps, int64_t frames_before) {
  const int64_t envs = steps.batch_size()[0], length = steps.numel() / envs;
  for (const auto& [key, leaf] : steps) {
    if (!leaf.is_floating_point()) continue;
    if (is_plain_float(leaf) && kernels::all_finite(elements(leaf))) continue;
    const torch::Tensor bad = leaf.isfinite().reshape({envs, length, -1}).all(-1).logical_not();
    const torch::Tensor places = bad.cpu().t().nonzero();  // Earliest first.
    if (places.numel() == 0) continue;
    const auto time = places[0][0].item<int64_t>(), env = places[0][1].item<int64_t>();
    const bool from_policy = key.levels().back() == "action" || key == "recurrent_state";
    TORCH_CHECK_VALUE(false, "\"", key, "\" is not finite in environment ", env, " at frame ",
                      frames_before + time * envs + env + 1, " (its step ",
                      frames_before / envs + time + 1, "). ",
                      from_policy ? "The policy has diverged: try a lower learning rate."
                                  : "Fix the environment, or have it discard such episodes.");
  }
}

}  // namespace wick::detail
