// Wick's command line with the tasks of W6 and W7, which cost next to nothing to step.
// harness/pixel_tasks.py has the same tasks for the peers.
#include <wick/wick.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <vector>

namespace {

constexpr int64_t kChannels = 4, kFrames = 16, kActions = 6, kEpisodeSteps = 200;
constexpr double kReward = 0.1;

/// Bytes from 1 to 255, each a hash of its index.
std::vector<uint8_t> noise(size_t count) {
  std::vector<uint8_t> pixels(count);
  for (size_t i = 0; i < count; ++i) {
    uint32_t hash = static_cast<uint32_t>(i) * 0x9E3779B1U;
    hash = (hash ^ (hash >> 16U)) * 0x85EBCA6BU;
    pixels[i] = static_cast<uint8_t>(1 + (hash >> 16U) % 255);
  }
  return pixels;
}

/// Shows one of a few frames of noise, at random. Each frame has one action that pays.
template <int64_t kSide>
class Pixels final : public wick::Env {
 public:
  wick::EnvSpec spec() const override {
    return {wick::Spec::bounded({kChannels, kSide, kSide}, 0, 255, torch::kUInt8),
            wick::Spec::categorical(kActions)};
  }

  void reset(const wick::ResetInput& in, wick::EnvOutput& out) override {
    steps_ = 0;
    show_frame(in.rng, out);
  }

  void step(const wick::StepInput& in, wick::EnvOutput& out) override {
    out.reward = in.action.index() == frame_ % kActions ? kReward : 0.0;
    out.terminated = ++steps_ == kEpisodeSteps;
    show_frame(in.rng, out);
  }

 private:
  static constexpr int64_t kFrameBytes = kChannels * kSide * kSide;

  void show_frame(wick::Rng& rng, wick::EnvOutput& out) {
    static const std::vector<uint8_t> frames = noise(kFrames * kFrameBytes);
    frame_ = rng.index(kFrames);
    std::copy_n(frames.begin() + frame_ * kFrameBytes, kFrameBytes,
                out.observation<uint8_t>().begin());
  }

  int64_t frame_ = 0, steps_ = 0;
};

}  // namespace

int main(int argc, char** argv) {
  wick::Registry registry;
  registry.add_env<Pixels<10>>("Pixels10", "4 × 10 × 10 bytes of noise; 6 actions");
  registry.add_env<Pixels<84>>("Pixels84", "4 × 84 × 84 bytes of noise; 6 actions");
  return wick::main(argc, argv, registry);
}
