/* Calls the C interface wrongly in every way that it can notice. It exits with the number of calls
 * that did not give the expected status and message. Arrays are on the heap at their exact sizes,
 * where AddressSanitizer sees any access beyond them. */
#include <wick/c.h>

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int failures = 0;

static void expect(int line, wick_status found, wick_status wanted, const char* words) {
  if (found == wanted && (wanted == WICK_OK || strstr(wick_last_message(), words))) return;
  printf("line %d: status %d, \"%s\"\n", line, found, wick_last_message());
  ++failures;
}

#define OK(call) expect(__LINE__, call, WICK_OK, "")
#define BAD(call, words) expect(__LINE__, call, WICK_BAD_ARGUMENT, words)
#define EARLY(call, words) expect(__LINE__, call, WICK_WRONG_ORDER, words)
#define TRUE(condition) expect(__LINE__, (condition) ? WICK_OK : WICK_FAILURE, WICK_OK, "")

static const char* const config = "{loss: {name: clip_ppo}, trainer: {steps: 4}}";

static wick_spec* misuse_spec(void) {
  const int64_t three = 3, negative = -1, huge[] = {INT64_MAX, INT64_MAX};
  const double low = -1, high = 1;
  wick_spec* spec;
  wick_agent* agent;
  BAD(wick_spec_create(NULL), "spec is null");
  OK(wick_spec_create(&spec));
  EARLY(wick_agent_create(spec, config, NULL, 0, &agent), "needs an observation");
  BAD(wick_spec_add_observation(NULL, "x", &three, 1), "spec is null");
  BAD(wick_spec_add_observation(spec, NULL, &three, 1), "name is null");
  BAD(wick_spec_add_observation(spec, "x", NULL, 1), "shape is null");
  BAD(wick_spec_add_observation(spec, "x", &three, -1), "size of shape");
  BAD(wick_spec_add_observation(spec, "x", &negative, 1), "positive sizes");
  BAD(wick_spec_add_observation(spec, "x", huge, 2), "2^31");
  BAD(wick_spec_add_image(spec, "eye", 0, 4, 1), "positive sizes");
  OK(wick_spec_add_observation(spec, "x", &three, 1));
  BAD(wick_spec_add_observation(spec, "x", &three, 1), "already");
  OK(wick_spec_add_image(spec, "eye", 1, 1, 1));
  BAD(wick_spec_add_choice(spec, "gear", 0), "wick_spec_add_choice");
  BAD(wick_spec_add_continuous(spec, "push", NULL, &high, 1), "low is null");
  BAD(wick_spec_add_continuous(spec, "push", &high, &low, 1), "wick_spec_add_continuous");
  BAD(wick_spec_add_continuous(spec, "push", &low, &high, 0), "positive");
  OK(wick_spec_add_continuous(spec, "push", &low, &high, 1));
  BAD(wick_spec_add_mask(NULL), "spec is null");
  OK(wick_spec_add_mask(spec));
  BAD(wick_agent_create(spec, config, NULL, 0, &agent), "no choice to mask");
  OK(wick_spec_add_choice(spec, "gear", 2));

  BAD(wick_agent_create(NULL, config, NULL, 0, &agent), "spec is null");
  BAD(wick_agent_create(spec, NULL, NULL, 0, &agent), "config is null");
  BAD(wick_agent_create(spec, config, NULL, 0, NULL), "agent is null");
  BAD(wick_agent_create(spec, config, NULL, 1 << 20, &agent), "flags");
  expect(__LINE__, wick_agent_create(spec, "loss: {name: pppo}", NULL, 0, &agent), WICK_BAD_CONFIG,
         "pppo");
  expect(__LINE__, wick_agent_create(spec, "none.yaml", NULL, WICK_CONFIG_IS_PATH, &agent),
         WICK_BAD_CONFIG, "none.yaml");
  BAD(wick_agent_create(spec, "none.yaml", NULL, 0, &agent), "WICK_CONFIG_IS_PATH");
  TRUE(agent == NULL);
  return spec;
}

/* For two ids. The first may take only gear 1, and the second only gear 0. */
static void show(wick_agent* agent, float x) {
  const float values[6] = {x};
  const uint8_t eye[2] = {0}, legal[4] = {0, 1, 1, 0};
  OK(wick_agent_set_floats(agent, "x", values, 6));
  OK(wick_agent_set_bytes(agent, "eye", eye, 2));
  OK(wick_agent_set_bytes(agent, "action_mask", legal, 4));
}

static void misuse_loop(wick_agent* agent) {
  int64_t* ids = calloc(2, sizeof *ids);
  double *actions = calloc(4, sizeof *actions), *rewards = calloc(2, sizeof *rewards);
  int32_t* ends = calloc(2, sizeof *ends);
  ids[1] = 7;

  EARLY(wick_agent_observe(agent, ids, 2, rewards, ends), "wick_agent_act first");
  EARLY(wick_agent_act(agent, ids, 2, actions, 4), "\"x\" is not set");
  BAD(wick_agent_set_doubles(NULL, "x", actions, 3), "agent is null");
  BAD(wick_agent_set_doubles(agent, NULL, actions, 3), "name is null");
  BAD(wick_agent_set_doubles(agent, "x", NULL, 3), "values is null");
  BAD(wick_agent_set_doubles(agent, "x", actions, -3), "size of values");
  BAD(wick_agent_set_doubles(agent, "x", actions, 4), "no multiple");
  BAD(wick_agent_set_doubles(agent, "y", actions, 3), "no input named");
  rewards[0] = 0.7;
  BAD(wick_agent_set_doubles(agent, "eye", rewards, 2), "whole numbers");
  show(agent, NAN);
  BAD(wick_agent_act(agent, ids, 2, actions, 4), "not finite");
  show(agent, 0);
  BAD(wick_agent_act(agent, NULL, 2, actions, 4), "ids is null");
  BAD(wick_agent_act(agent, ids, 2, NULL, 4), "actions is null");
  BAD(wick_agent_act(agent, ids, -2, actions, 4), "size of ids");
  BAD(wick_agent_act(agent, ids, 2, actions + 1, 3), "room for 3");
  BAD(wick_agent_act(agent, ids, 1, actions, 2), "one row for each id");
  OK(wick_agent_act(agent, ids, 2, actions, 4));
  TRUE(actions[1] == 1 && actions[3] == 0 && fabs(actions[0]) <= 1 && fabs(actions[2]) <= 1);
  EARLY(wick_agent_act(agent, ids, 2, actions, 4), "is not set");
  OK(wick_agent_act(agent, NULL, 0, NULL, 0));

  BAD(wick_agent_observe(agent, ids, 2, NULL, ends), "rewards is null");
  BAD(wick_agent_observe(agent, ids, 2, rewards, NULL), "ends is null");
  ends[1] = 9;
  BAD(wick_agent_observe(agent, ids, 2, rewards, ends), "ends[1] is 9");
  ends[0] = ends[1] = WICK_TERMINATED;
  rewards[0] = 3;
  OK(wick_agent_observe(agent, ids, 2, rewards, ends));
  ids[1] = 0;
  BAD(wick_agent_observe(agent, ids, 2, rewards, ends), "named twice");
  free(ids);
  free(actions);
  free(rewards);
  free(ends);
}

int main(void) {
  wick_spec *spec = misuse_spec(), *later;
  wick_agent* agent;
  int64_t number;
  double value;
  TRUE(wick_c_version() == WICK_C_VERSION && strlen(wick_version()) >= 5);

  OK(wick_agent_create(spec, config, NULL, WICK_QUIET, &agent));
  BAD(wick_agent_save(agent), "no folder");
  OK(wick_agent_destroy(agent));

  OK(wick_agent_create(spec, config, "run", WICK_QUIET, &agent));
  BAD(wick_agent_resume(agent), "must exist");
  misuse_loop(agent);
  EARLY(wick_agent_resume(agent), "has begun");
  OK(wick_agent_learn(agent));
  OK(wick_agent_save(agent));
  OK(wick_agent_metric(agent, "episode_return", &value));
  TRUE(value == 1.5);
  BAD(wick_agent_metric(agent, "frames", NULL), "value is null");
  BAD(wick_agent_frames(agent, NULL), "frames is null");
  BAD(wick_agent_is_frozen(agent, NULL), "frozen is null");
  BAD(wick_agent_is_ready(agent, NULL), "ready is null");
  BAD(wick_agent_learn((wick_agent*)spec), "never created");
  OK(wick_agent_destroy(agent));
  BAD(wick_agent_learn(agent), "was destroyed");
  BAD(wick_agent_destroy(agent), "was destroyed");
  OK(wick_agent_destroy(NULL));

  OK(wick_agent_create(spec, config, "run", WICK_QUIET, &agent));
  BAD(wick_agent_learn(agent), "resume");
  OK(wick_agent_resume(agent));
  OK(wick_agent_frames(agent, &number));
  TRUE(number == 2);
  OK(wick_agent_destroy(agent));
  OK(wick_spec_destroy(spec));
  OK(wick_spec_create(&later));
  BAD(wick_spec_add_mask(spec), "was destroyed");

  OK(wick_spec_destroy(later));

  BAD(wick_agent_load(NULL, &agent), "path is null");
  expect(__LINE__, wick_agent_load("nowhere", &agent), WICK_FAILURE, "nowhere");
  OK(wick_agent_load("run", &agent));
  OK(wick_agent_size(agent, "action", &number));
  TRUE(number == 2);
  misuse_loop(agent);
  EARLY(wick_agent_learn(agent), "only acts");
  EARLY(wick_agent_save(agent), "only acts");
  OK(wick_agent_destroy(agent));
  return failures;
}
