// Prints the GFLOP/s of fused multiply-adds that never leave the registers: no network can beat it.
#include <algorithm>
#include <array>
#include <chrono>
#include <cstdlib>
#include <iostream>
#include <thread>
#include <vector>

namespace {

#ifdef __AVX512F__
constexpr int kLanes = 16;
#elif defined(__AVX__)
constexpr int kLanes = 8;
#else
constexpr int kLanes = 4;
#endif
using Vector = float __attribute__((vector_size(kLanes * sizeof(float))));

constexpr int kChains = 12;  // More than enough to hide the latency of each.
constexpr long kRounds = 20'000'000;

void multiply_and_add(float seed) {
  std::array<Vector, kChains> sums{};
  for (int i = 0; i < kChains; ++i) sums[i] += seed * static_cast<float>(i);
  const Vector factor = Vector{} + seed, term = Vector{} + (1 - seed);
  for (long round = 0; round < kRounds; ++round) {
#pragma GCC unroll 12
    for (Vector& sum : sums) sum = sum * factor + term;
  }
  Vector total{};
#pragma GCC unroll 12
  for (const Vector& sum : sums) total += sum;
  asm volatile("" : : "m"(total));
}

}  // namespace

int main(int argc, char** argv) {
  const long threads = argc > 1 ? std::max(std::strtol(argv[1], nullptr, 10), 1L) : 1;
  double best = 0;
  for (int trial = 0; trial < 7; ++trial) {
    const auto start = std::chrono::steady_clock::now();
    std::vector<std::thread> workers;
    for (long i = 0; i < threads; ++i)
      workers.emplace_back(multiply_and_add, 0.5F / static_cast<float>(argc));
    for (std::thread& worker : workers) worker.join();
    const std::chrono::duration<double> seconds = std::chrono::steady_clock::now() - start;
    best = std::max(
        best, 2.0 * kLanes * kChains * kRounds * static_cast<double>(threads) / seconds.count());
  }
  std::cout << best / 1e9 << '\n';
}
