#include <wick/modules/detail/noisy_layers.h>

#include <algorithm>

namespace wick::detail {
namespace {

void collect_noisy(const torch::nn::Module& module, std::vector<NoisyLinear*>& found) {
  for (const auto& child : module.children()) {
    auto* layer = dynamic_cast<NoisyLinear*>(child.get());
    if (!layer) {
      collect_noisy(*child, found);
    } else if (std::ranges::count(found, layer) == 0) {
      found.push_back(layer);
    }
  }
}

}  // namespace

std::vector<NoisyLinear*> noisy_layers(const torch::nn::Module& root) {
  std::vector<NoisyLinear*> found;
  collect_noisy(root, found);
  return found;
}

}  // namespace wick::detail
