#include <wick/trainers/agent.h>

#include <wick/modules/detail/stages.h>

namespace wick {

CompositeSpec Agent::memory_spec() const {
  CompositeSpec all = policy->state_spec();
  if (!explorer) return all;
  const CompositeSpec carried = explorer->state_spec();
  for (const auto& network : detail::networks_with_memory(*explorer)) {
    for (const auto& [key, spec] : network->state_spec()) {
      if (carried.find(key)) all.set(key, spec);
    }
  }
  return all;
}

}  // namespace wick
