#include <wick/modules/policy.h>

#include <wick/core/detail/host_op.h>
#include <wick/graph/detail/compiler.h>

namespace wick {

std::optional<TensorDict> detail::act_by_plan(Policy& policy, const TensorDict& step) {
  if (!policy.plans_ || torch::GradMode::is_enabled() || is_recording()) return std::nullopt;
  TensorDict result;
  policy.plans_->use([&](graph::Compiler& compiler) {
    result = compiler.call({.batch = step,
                            .function = [&](const TensorDict& rows) { return policy.act(rows); },
                            .any_rows = true},
                           [] { return TensorDict(); });
  });
  return result.empty() ? std::nullopt : std::optional(std::move(result));
}

}  // namespace wick
