#include <wick/core/random.h>

#include <wick/core/detail/host.h>
#include <wick/core/detail/host_op.h>
#include <wick/core/device.h>

#include <ATen/ExpandUtils.h>

#include <cmath>

namespace wick {
namespace {

constexpr uint64_t kGoldenRatio = 0x9e3779b97f4a7c15;

/// SplitMix64's output function: a bijection in which every bit affects every other.
uint64_t mix(uint64_t x) {
  x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9;
  x = (x ^ (x >> 27)) * 0x94d049bb133111eb;
  return x ^ (x >> 31);
}

/// The midpoint of one of 2²³ equal parts of (0, 1).
float open_unit(uint32_t bits) { return (static_cast<float>(bits >> 9) + 0.5F) * 0x1p-23F; }

/// Random bits as a number in [0, count).
int64_t scaled(uint64_t bits, int64_t count) {
  return static_cast<int64_t>((static_cast<__uint128_t>(bits) * static_cast<uint64_t>(count)) >>
                              64);
}

using Fill = void (Rng::*)(std::span<float>);

torch::Tensor draw(Fill fill, c10::IntArrayRef size, const torch::TensorOptions& options,
                   Rng& rng) {
  const auto run = [fill](const detail::HostArrays& arrays) { (arrays.rng->*fill)(arrays.out); };
  const torch::Tensor host =
      detail::run_on_host({fill == &Rng::fill_normal ? "normal" : "uniform", run, &rng}, {}, size);
  const torch::Tensor there = to_device(host, options.device());
  return options.dtype() == torch::kFloat ? there : there.to(options.dtype());
}

torch::TensorOptions floating_options(const torch::Tensor& like) {
  return like.is_floating_point() ? like.options() : like.options().dtype(torch::kFloat);
}

torch::TensorOptions sample_options(const Operand& a, const Operand& b) {
  const torch::Tensor &x = a.tensor(), &y = b.tensor();
  if (!x.defined() && !y.defined()) return default_options().dtype(torch::kFloat);
  if (!x.defined() || !y.defined()) return floating_options(x.defined() ? x : y);
  // As in LibTorch, a lone number on the CPU may meet a tensor on any device.
  const auto is_number = [](const torch::Tensor& t) { return t.dim() == 0 && t.is_cpu(); };
  TORCH_CHECK_VALUE(x.device() == y.device() || is_number(x) || is_number(y),
                    "A sampler's operands are on ", x.device(), " and ", y.device(),
                    ". Move one of them.");
  const torch::Dtype dtype = torch::result_type(x, y);
  return torch::device(is_number(x) ? y.device() : x.device())
      .dtype(c10::isFloatingType(dtype) ? dtype : torch::kFloat);
}

c10::DimVector sample_size(const Operand& a, const Operand& b) {
  const auto sizes = [](const torch::Tensor& t) {
    return t.defined() ? t.sizes() : c10::IntArrayRef();
  };
  return at::infer_size_dimvector(sizes(a.tensor()), sizes(b.tensor()));
}

torch::Tensor draw_for(Fill fill, const Operand& a, const Operand& b, c10::IntArrayRef size,
                       Rng& rng) {
  const c10::DimVector own = sample_size(a, b);
  TORCH_CHECK_VALUE(at::is_expandable_to(c10::IntArrayRef(own), size),
                    "A sampler's operands have shape ", c10::IntArrayRef(own),
                    ", which does not expand to the size ", size, ".");
  return draw(fill, size, sample_options(a, b), rng);
}

}  // namespace

uint64_t derive_seed(uint64_t seed, std::string_view purpose, uint64_t index) {
  uint64_t hash = mix(seed + kGoldenRatio);
  for (const char c : purpose) hash = mix(hash + kGoldenRatio + static_cast<unsigned char>(c));
  return mix(mix(hash + kGoldenRatio) + index);
}

Rng::Rng(uint64_t seed) {
  for (uint64_t& word : words_) word = mix(seed += kGoldenRatio);
}

Rng::Rng(uint64_t seed, std::string_view purpose, uint64_t index)
    : Rng(derive_seed(seed, purpose, index)) {}

int64_t Rng::index(int64_t count) {
  TORCH_CHECK_VALUE(count > 0, "Rng::index needs a positive count, found ", count, ".");
  return scaled(bits(), count);
}

double Rng::normal() {
  float value = 0;
  fill_normal({&value, 1});
  return value;
}

void Rng::fill_uniform(std::span<float> out) {
  for (float& value : out) value = open_unit(bits() >> 32);
}

// Marsaglia's polar method: a point in the unit disc gives two independent draws.
void Rng::fill_normal(std::span<float> out) {
  for (size_t i = 0; i < out.size();) {
    const uint64_t pair = bits();
    const float x = 2 * open_unit(pair >> 32) - 1, y = 2 * open_unit(pair) - 1;
    const float radius_squared = x * x + y * y;
    if (radius_squared >= 1) continue;
    const float scale = std::sqrt(-2 * std::log(radius_squared) / radius_squared);
    out[i++] = x * scale;
    if (i < out.size()) out[i++] = y * scale;
  }
}

void Rng::shuffle(std::span<int64_t> items) {
  for (auto last = std::ssize(items); last > 1; --last)
    std::swap(items[last - 1], items[scaled(bits(), last)]);
}

void Rng::expose(State& state) {
  std::span<int64_t> words(reinterpret_cast<int64_t*>(words_.data()), words_.size());
  state.add("", words);
}

torch::Tensor Operand::to(const torch::TensorOptions& options) const {
  if (!tensor_.defined()) return torch::full({}, number_, options);
  return (options.has_device() ? to_device(tensor_, options.device()) : tensor_).to(options);
}

torch::Tensor normal(const Operand& mean, const Operand& std, c10::IntArrayRef size, Rng& rng) {
  const torch::Tensor noise = draw_for(&Rng::fill_normal, mean, std, size, rng);
  return mean.to(noise.options()) + std.to(noise.options()) * noise;
}

torch::Tensor uniform(const Operand& low, const Operand& high, c10::IntArrayRef size, Rng& rng) {
  const torch::Tensor noise = draw_for(&Rng::fill_uniform, low, high, size, rng);
  const torch::Tensor start = low.to(noise.options());
  return start + (high.to(noise.options()) - start) * noise;
}

torch::Tensor normal(const Operand& mean, const Operand& std, Rng& rng) {
  return normal(mean, std, sample_size(mean, std), rng);
}

torch::Tensor uniform(const Operand& low, const Operand& high, Rng& rng) {
  return uniform(low, high, sample_size(low, high), rng);
}

torch::Tensor normal_like(const torch::Tensor& like, Rng& rng) {
  return draw(&Rng::fill_normal, like.sizes(), floating_options(like), rng);
}

torch::Tensor uniform_like(const torch::Tensor& like, Rng& rng) {
  return draw(&Rng::fill_uniform, like.sizes(), floating_options(like), rng);
}

}  // namespace wick
