#include <wick/modules/detail/dropout.h>

#include <wick/core/detail/host_op.h>
#include <wick/core/random.h>

#include <ATen/CPUGeneratorImpl.h>

namespace wick::detail {
namespace {

uint64_t seed_from_libtorch() {
  at::Generator generator = at::detail::getDefaultCPUGenerator();
  const std::scoped_lock lock(generator.mutex());
  return generator.get<at::CPUGeneratorImpl>()->random64();
}

void fill_dropout_mask(std::span<float> mask, double share) {
  Rng rng(seed_from_libtorch());
  const auto kept = static_cast<float>(1 / (1 - share));
  if (share > 0.1) {
    rng.fill_uniform(mask);
    for (float& value : mask) value = value < share ? 0 : kept;
    return;
  }
  // The gaps between the dropped elements are geometric.
  const double scale = 1 / std::log1p(-share);
  const auto gap = [&] {
    return static_cast<size_t>(std::min(scale * std::log(1 - rng.uniform()), 1e15));
  };
  std::ranges::fill(mask, kept);
  for (size_t place = gap(); place < mask.size(); place += 1 + gap()) mask[place] = 0;
}

}  // namespace

torch::Tensor dropout(const torch::Tensor& x, double share) {
  if (!x.is_cpu()) return torch::dropout(x, share, /*train=*/true);
  const auto run = [share](const HostArrays& arrays) { fill_dropout_mask(arrays.out, share); };
  const HostOp draw{.name = "dropout", .run = run, .uses_generator = true};
  return x * run_on_host(draw, {}, x.sizes()).to(x.scalar_type());
}

}  // namespace wick::detail
