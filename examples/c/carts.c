/* A simulator in C that owns its loop. Carts on a rail learn to drive to their goals. An action has
 * two parts, a direction and a speed, and a mask keeps the carts off the buffers. */
#include <wick/c.h>

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { CARTS = 16, TICKS = 20 };
enum { BACK, STAY, FORWARD, DIRECTIONS };

static const char* const config =
    "total_frames: 100_000\n"
    "env: {num_envs: 16}\n"
    "loss: {name: clip_ppo, normalize_advantage: true}\n"
    "estimator: {gamma: 0.9}\n"
    "trainer: {steps: 40, epochs: 4, minibatch_size: 128}\n"
    "optimizer: {lr: {start: 2e-3, end: 0}, max_grad_norm: 0.5}\n";

static void check(wick_status status) {
  if (status == WICK_OK) return;
  fprintf(stderr, "%s\n", wick_last_message());
  exit(1);
}

static double anywhere(void) { return 2.0 * rand() / RAND_MAX - 1; }

static void show(wick_agent* driver, const double* position, const double* goal) {
  uint8_t legal[CARTS][DIRECTIONS];
  for (int i = 0; i < CARTS; ++i) {
    legal[i][BACK] = position[i] > -1;
    legal[i][STAY] = 1;
    legal[i][FORWARD] = position[i] < 1;
  }
  check(wick_agent_set_doubles(driver, "position", position, CARTS));
  check(wick_agent_set_doubles(driver, "goal", goal, CARTS));
  check(wick_agent_set_bytes(driver, "action_mask", legal[0], CARTS * DIRECTIONS));
}

/* One episode of every cart. Returns their mean return. */
static double drive(wick_agent* driver) {
  int64_t ids[CARTS];
  int32_t ends[CARTS];
  double position[CARTS], goal[CARTS], actions[CARTS][2], rewards[CARTS], total = 0;
  for (int i = 0; i < CARTS; ++i) {
    ids[i] = i;
    position[i] = anywhere();
    goal[i] = anywhere();
  }
  for (int tick = 1; tick <= TICKS; ++tick) {
    show(driver, position, goal);
    check(wick_agent_act(driver, ids, CARTS, actions[0], CARTS * 2));
    for (int i = 0; i < CARTS; ++i) {
      position[i] += (actions[i][0] - STAY) * actions[i][1];
      rewards[i] = -fabs(position[i] - goal[i]);
      ends[i] = tick == TICKS ? WICK_TRUNCATED : WICK_GOES_ON;
      total += rewards[i];
    }
    /* The last inputs tell it what the future was worth when time ran out. */
    if (tick == TICKS) show(driver, position, goal);
    check(wick_agent_observe(driver, ids, CARTS, rewards, ends));
  }
  return total / CARTS;
}

int main(int argc, char** argv) {
  const char* folder = argc > 1 ? argv[1] : "runs/carts";
  const int64_t one = 1;
  const double slowest = 0, fastest = 0.2;
  wick_spec* spec;
  check(wick_spec_create(&spec));
  check(wick_spec_add_observation(spec, "position", &one, 1));
  check(wick_spec_add_observation(spec, "goal", &one, 1));
  check(wick_spec_add_choice(spec, "direction", DIRECTIONS));
  check(wick_spec_add_continuous(spec, "speed", &slowest, &fastest, 1));
  check(wick_spec_add_mask(spec));

  /* It learns inside act and observe, and saves and freezes at total_frames. */
  wick_agent* driver;
  check(wick_agent_create(spec, config, folder, 0, &driver));
  for (int32_t frozen = 0; !frozen; check(wick_agent_is_frozen(driver, &frozen))) drive(driver);
  check(wick_agent_destroy(driver));
  check(wick_spec_destroy(spec));

  double total = 0;
  check(wick_agent_load(folder, &driver));
  for (int round = 0; round < 50; ++round) total += drive(driver);
  printf("final return %.2f\n", total / 50);
  check(wick_agent_destroy(driver));
  return 0;
}
