#pragma once
#include <wick/core/state.h>

#include <array>
#include <bit>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

namespace wick {

/// A random stream (xoshiro256++, Blackman and Vigna 2021). It runs on the host, so a seed gives
/// the same numbers on every device, and it never touches LibTorch's global generator.
class Rng final : public Stateful {
 public:
  explicit Rng(uint64_t seed = 0);
  /// One of the seed's independent streams, found by hashing: Rng(seed, "env", 3).
  Rng(uint64_t seed, std::string_view purpose, uint64_t index = 0);

  uint64_t bits() {
    auto& [a, b, c, d] = words_;
    const uint64_t result = std::rotl(a + d, 23) + a, shifted = b << 17;
    c ^= a;
    d ^= b;
    b ^= c;
    a ^= d;
    c ^= shifted;
    d = std::rotl(d, 45);
    return result;
  }
  /// In [0, 1).
  double uniform() { return static_cast<double>(bits() >> 11) * 0x1p-53; }
  double uniform(double low, double high) { return low + (high - low) * uniform(); }
  /// In [0, count).
  int64_t index(int64_t count);
  double normal();

  /// In (0, 1), so that a logarithm is safe.
  void fill_uniform(std::span<float> out);
  void fill_normal(std::span<float> out);
  void shuffle(std::span<int64_t> items);

  void expose(State& state) override;
  bool operator==(const Rng& other) const { return words_ == other.words_; }

 private:
  std::array<uint64_t, 4> words_{};
};

/// A seed for one part of a run, unrelated to the seed of any other part or run.
uint64_t derive_seed(uint64_t seed, std::string_view purpose, uint64_t index = 0);

/// A number or a tensor, as the parameter of a sampler.
class Operand {
 public:
  Operand(double number) : number_(number) {}                    // NOLINT(*-explicit-*)
  Operand(torch::Tensor tensor) : tensor_(std::move(tensor)) {}  // NOLINT(*-explicit-*)

  /// Undefined for a number.
  const torch::Tensor& tensor() const { return tensor_; }
  /// Nothing for a tensor.
  std::optional<double> number() const {
    return tensor_.defined() ? std::nullopt : std::optional(number_);
  }
  torch::Tensor to(const torch::TensorOptions& options) const;

 private:
  double number_ = 0;
  torch::Tensor tensor_;
};

/// Samplers. The result follows the tensor operands in device and floating type; with none, it is
/// float32 on the default device. Its shape is `size`, or else the operands' broadcast shape.
torch::Tensor normal(const Operand& mean, const Operand& std, Rng& rng);
torch::Tensor normal(const Operand& mean, const Operand& std, c10::IntArrayRef size, Rng& rng);
torch::Tensor uniform(const Operand& low, const Operand& high, Rng& rng);
torch::Tensor uniform(const Operand& low, const Operand& high, c10::IntArrayRef size, Rng& rng);

/// Standard draws with the shape, device and floating type of `like`.
torch::Tensor normal_like(const torch::Tensor& like, Rng& rng);
torch::Tensor uniform_like(const torch::Tensor& like, Rng& rng);

}  // namespace wick
