// W3 in a simulator that owns the loop, through the C++ interface or with FROM_C through the C one.
// It takes the config and the run's folder.
#ifdef FROM_C
#include <wick/c.h>
#else
#include <wick/wick.h>
#endif

#include <array>
#include <cmath>
#include <iostream>
#include <random>

namespace {

constexpr int64_t kCarts = 4;
constexpr std::array<int64_t, kCarts> kIds = {0, 1, 2, 3};
using States = std::array<float, kCarts * 4>;
template <class T>
using ForEach = std::array<T, kCarts>;
enum End : int32_t { kGoesOn, kTerminated, kTruncated };

#ifdef FROM_C
class Pilot {
 public:
  Pilot(const char* config, const char* folder) {
    const int64_t size = 4;
    wick_spec* spec = nullptr;
    check(wick_spec_create(&spec));
    check(wick_spec_add_observation(spec, "observation", &size, 1));
    check(wick_spec_add_choice(spec, "push", 2));
    check(wick_agent_create(spec, config, folder, WICK_CONFIG_IS_PATH | WICK_QUIET, &agent_));
  }

  ForEach<double> act(States& states) {
    ForEach<double> actions{};
    check(wick_agent_set_floats(agent_, "observation", states.data(), std::ssize(states)));
    check(wick_agent_act(agent_, kIds.data(), kCarts, actions.data(), kCarts));
    return actions;
  }
  void observe(States& states, const ForEach<int32_t>& ends) {
    constexpr ForEach<double> kRewards = {1, 1, 1, 1};
    check(wick_agent_set_floats(agent_, "observation", states.data(), std::ssize(states)));
    check(wick_agent_observe(agent_, kIds.data(), kCarts, kRewards.data(), ends.data()));
  }
  bool is_frozen() {
    int32_t frozen = 0;
    check(wick_agent_is_frozen(agent_, &frozen));
    return frozen != 0;
  }

 private:
  static void check(wick_status status) {
    if (status != WICK_OK) throw std::runtime_error(wick_last_message());
  }
  wick_agent* agent_ = nullptr;
};
#else
class Pilot {
 public:
  Pilot(const char* config, const char* folder) {
    const wick::EnvSpec spec{wick::Spec::unbounded({4}), wick::Spec::categorical(2)};
    wick::AgentSetup setup = wick::make_agent(wick::load_config(config), spec);
    setup.run.folder = folder;
    agent_ = wick::make_embedded_agent(spec, std::move(setup), {.agents = kCarts});
  }

  ForEach<double> act(States& states) {
    const torch::Tensor chosen = agent_->act(kIds, view(states));
    ForEach<double> actions{};
    std::copy_n(chosen.data_ptr<int64_t>(), kCarts, actions.begin());
    return actions;
  }
  void observe(States& states, const ForEach<int32_t>& ends) {
    ForEach<wick::Outcome> outcomes;
    for (const int64_t i : kIds)
      outcomes[i] = {
          .reward = 1, .terminated = ends[i] == kTerminated, .truncated = ends[i] == kTruncated};
    agent_->observe(kIds, outcomes, wick::TensorDict{{"observation", view(states)}});
  }
  bool is_frozen() { return agent_->is_frozen(); }

 private:
  static torch::Tensor view(States& states) { return torch::from_blob(states.data(), {kCarts, 4}); }
  std::unique_ptr<wick::EmbeddedAgent> agent_;
};
#endif

/// One step of CartPole. Returns whether the pole has fallen, or the cart has left the track.
bool push(float* state, double action) {
  const float x = state[0], speed = state[1], angle = state[2], spin = state[3];
  const float sine = std::sin(angle), cosine = std::cos(angle);
  const float pull = ((action == 1 ? 10.0F : -10.0F) + 0.05F * spin * spin * sine) / 1.1F;
  const float turn = (9.8F * sine - cosine * pull) / (2.0F / 3 - cosine * cosine / 22);
  state[0] = x + 0.02F * speed;
  state[1] = speed + 0.02F * (pull - turn * cosine / 22);
  state[2] = angle + 0.02F * spin;
  state[3] = spin + 0.02F * turn;
  return std::abs(state[0]) > 2.4F || std::abs(state[2]) > 0.2094F;
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 3) {
    std::cerr << "usage: " << argv[0] << " CONFIG FOLDER\n";
    return 2;
  }
  Pilot pilot(argv[1], argv[2]);
  std::minstd_rand
      random;  // NOLINT(bugprone-random-generator-seed): both programs must draw alike.
  std::uniform_real_distribution<float> start(-0.05F, 0.05F);
  States states{};
  ForEach<int32_t> ends{}, lengths{};
  while (!pilot.is_frozen()) {
    const ForEach<double> actions = pilot.act(states);
    for (const int64_t i : kIds) {
      const bool is_late = ++lengths[i] == 500;
      ends[i] = push(&states[4 * i], actions[i]) ? kTerminated : is_late ? kTruncated : kGoesOn;
    }
    pilot.observe(states, ends);
    for (const int64_t i : kIds) {
      if (ends[i] == kGoesOn) continue;
      lengths[i] = 0;
      for (int64_t j = 0; j < 4; ++j) states[4 * i + j] = start(random);
    }
  }
}
