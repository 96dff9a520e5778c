#include <wick/modules/linear.h>

#include <wick/core/checks.h>

#include <cmath>

namespace wick {
namespace {

torch::Tensor orthogonal(int64_t rows, int64_t cols, Rng& rng) {
  const torch::Tensor tall = normal(0.0, 1.0, {std::max(rows, cols), std::min(rows, cols)}, rng);
  const auto [q, r] = torch::linalg_qr(tall.to(torch::kDouble));
  // The signs make the result uniform over orthogonal matrices (Mezzadri 2007).
  const torch::Tensor basis = (q * r.diagonal().sign()).to(torch::kFloat);
  return (rows < cols ? basis.t() : basis).clone(torch::MemoryFormat::Contiguous);
}

std::pair<torch::Tensor, torch::Tensor> draw_layer(int64_t in, int64_t out, Rng& rng, Init init,
                                                   double gain) {
  TORCH_CHECK_VALUE(in > 0 && out > 0, "A layer needs positive sizes, found ", in, " inputs and ",
                    out, " outputs.");

  const torch::Device device = default_device();
  const DeviceScope host(torch::kCPU);
  if (init == Init::kOrthogonal) {
    return {(gain * orthogonal(out, in, rng)).to(device), torch::zeros({out}).to(device)};
  }
  const double bound = gain / std::sqrt(static_cast<double>(in));
  return {uniform(-bound, bound, {out, in}, rng).to(device),
          uniform(-bound, bound, {out}, rng).to(device)};
}

}  // namespace

Linear::Linear(int64_t in, int64_t out, Rng& rng, Init init, double gain)
    : Linear(draw_layer(in, out, rng, init, gain)) {}

Linear::Linear(const torch::Tensor& weight, const torch::Tensor& bias) {
  TORCH_CHECK_VALUE(
      weight.dim() == 2 && weight.numel() > 0 && bias.dim() == 1 && bias.size(0) == weight.size(0),
      "Linear needs a weight [out, in] and a bias [out], found ", weight.sizes(), " and ",
      bias.sizes(), ".");
  weight_ = register_parameter("weight", weight);
  bias_ = register_parameter("bias", bias);
}

torch::Tensor Linear::forward(const torch::Tensor& input) const {
  const auto [weight, bias] = effective();
  return torch::linear(input, weight, bias);
}

std::shared_ptr<Module> Linear::rebuild(Cloner& cloner) const {
  return std::make_shared<Linear>(cloner(weight_), cloner(bias_));
}

}  // namespace wick
