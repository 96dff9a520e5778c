#include <wick/wick.h>

#include <algorithm>

struct CartOptions {
  double mass = 1;
  void read(const wick::Config& env) { env.read("mass", mass, wick::kPositive); }
};

// Push a cart to the origin, and hold it there.
class Cart final : public wick::Env {
 public:
  explicit Cart(const CartOptions& options = {}) : mass_(options.mass) {}

  wick::EnvSpec spec() const override {
    return {.observation = wick::Spec::unbounded({2}),
            .action = wick::Spec::bounded({1}, -1.0, 1.0),
            .max_episode_steps = 100};
  }
  void reset(const wick::ResetInput& in, wick::EnvOutput& out) override {
    position_ = in.rng.uniform(-1, 1);
    speed_ = 0;
    out.observe({position_, speed_});
  }
  void step(const wick::StepInput& in, wick::EnvOutput& out) override {
    speed_ += kSeconds * in.action.values()[0] / mass_;
    position_ += kSeconds * speed_;
    out.observe({position_, speed_});
    out.reward = -std::min(position_ * position_, 4.0);
  }

 private:
  static constexpr double kSeconds = 0.1;
  double mass_, position_ = 0, speed_ = 0;
};

int main(int argc, char** argv) {
  if (argc == 1) {  // With no command, test the environment. A fault throws.
    wick::check_env<Cart>();
    return 0;
  }
  wick::Registry registry;
  registry.add_env<Cart, CartOptions>("Cart", "push a cart to the origin");
  return wick::main(argc, argv, registry);
}
