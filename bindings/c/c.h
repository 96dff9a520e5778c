/* Wick for C99, and for any language that can call it: an agent inside a simulator that owns the
 * loop. Link the CMake target wick::c, which is libwick_c.so. docs/how-to/c.md has an example.
 *
 * Wick copies whatever it is given. Every size counts elements, not bytes. Use a handle from one
 * thread at a time. */
#ifndef WICK_C_H
#define WICK_C_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* It rises when functions are added. None is ever changed or removed. */
#define WICK_C_VERSION 1

/* NOLINTBEGIN(modernize-use-using) */
typedef struct wick_spec wick_spec;
typedef struct wick_agent wick_agent;

typedef enum wick_status {
  WICK_OK = 0,
  WICK_BAD_ARGUMENT = 1, /* Such as a null pointer, a wrong size or a destroyed handle. */
  WICK_BAD_CONFIG = 2,
  WICK_WRONG_ORDER = 3,
  WICK_FAILURE = 4 /* Anything else, such as a full disk. */
} wick_status;
/* NOLINTEND(modernize-use-using) */

/* The library's WICK_C_VERSION, and Wick's release, such as "0.2.0". */
int32_t wick_c_version(void);
const char* wick_version(void);
/* Why this thread's latest failed call failed. It is valid until the next one fails. */
const char* wick_last_message(void);

/* What one agent observes and does. */

wick_status wick_spec_create(wick_spec** spec);
/* Real numbers, with `rank` dimensions. Name a lone one "observation". */
wick_status wick_spec_add_observation(wick_spec* spec, const char* name, const int64_t* shape,
                                      int64_t rank);
/* Bytes, with the channels of a pixel side by side. */
wick_status wick_spec_add_image(wick_spec* spec, const char* name, int64_t rows, int64_t columns,
                                int64_t channels);
/* The parts of the action lie end to end, in the order in which they are added. A choice is one
 * whole number, from 0 to count - 1. Bounds may be infinite. */
wick_status wick_spec_add_choice(wick_spec* spec, const char* name, int64_t count);
wick_status wick_spec_add_continuous(wick_spec* spec, const char* name, const double* low,
                                     const double* high, int64_t size);
/* The input "action_mask": for each value of each choice, whether it is legal. */
wick_status wick_spec_add_mask(wick_spec* spec);
/* Null is allowed, as for free(). */
wick_status wick_spec_destroy(wick_spec* spec);

/* Making an agent. */

enum {
  WICK_CONFIG_IS_PATH = 1,      /* The config is the path of a YAML file, and not its text. */
  WICK_LEARN_ON_REQUEST = 2,    /* It learns only in wick_agent_learn, */
  WICK_LEARN_IN_BACKGROUND = 4, /* or on a thread of its own, instead of in act and observe. */
  WICK_SIMULATOR_RESUMES = 8,   /* The simulator saves with it, so episodes go on in a resume. */
  WICK_ALL_RANKS = 16,          /* It learns with all of MPI_COMM_WORLD, and only on request. */
  WICK_QUIET = 32               /* It prints no progress or notes. */
};

/* The run's files go to `folder`, or nowhere if that is null or empty. `flags` is 0 or a sum of
 * those above. The config's env.num_envs is the usual number of ids. */
wick_status wick_agent_create(const wick_spec* spec, const char* config, const char* folder,
                              int32_t flags, wick_agent** agent);
/* A saved policy, from a run's folder or a policy file, as an agent that is always frozen. */
wick_status wick_agent_load(const char* path, wick_agent** agent);
/* It does not save. Null is allowed. */
wick_status wick_agent_destroy(wick_agent* agent);
/* How many numbers each id has of an input, or of "action". */
wick_status wick_agent_size(wick_agent* agent, const char* name, int64_t* size);

/* The loop. Set each input, with one row for each id; the next act or observe uses them up. */

wick_status wick_agent_set_floats(wick_agent* agent, const char* name, const float* values,
                                  int64_t size);
wick_status wick_agent_set_doubles(wick_agent* agent, const char* name, const double* values,
                                   int64_t size);
wick_status wick_agent_set_bytes(wick_agent* agent, const char* name, const uint8_t* values,
                                 int64_t size);

/* Writes one row of `actions` for each of the `count` ids. An id that is new, or whose episode has
 * ended, starts an episode. */
wick_status wick_agent_act(wick_agent* agent, const int64_t* ids, int64_t count, double* actions,
                           int64_t actions_size);

enum {
  WICK_GOES_ON = 0,
  WICK_TERMINATED = 1, /* No further reward can follow. */
  WICK_TRUNCATED = 2,  /* Its future still has value. Set the inputs first, to say what. */
  WICK_DISCARDED = 3   /* The simulation has failed, so the episode is not learnt from. */
};

/* Gives each id a reward for its latest action, and one of those four ends. */
wick_status wick_agent_observe(wick_agent* agent, const int64_t* ids, int64_t count,
                               const double* rewards, const int32_t* ends);
/* Learns from the steps that are waiting. With WICK_ALL_RANKS every rank must call it, and likewise
 * save and resume. */
wick_status wick_agent_learn(wick_agent* agent);
/* Writes a checkpoint and the policy to the folder. */
wick_status wick_agent_save(wick_agent* agent);
/* Takes up the run in the folder. Call it before the agent first acts. */
wick_status wick_agent_resume(wick_agent* agent);

/* While frozen, it acts without randomness and learns nothing. It freezes at total_frames. */
wick_status wick_agent_set_frozen(wick_agent* agent, int32_t frozen);
wick_status wick_agent_is_frozen(wick_agent* agent, int32_t* frozen);
/* Whether a full batch is waiting. */
wick_status wick_agent_is_ready(wick_agent* agent, int32_t* ready);
/* The steps that it has learnt from. */
wick_status wick_agent_frames(wick_agent* agent, int64_t* frames);
/* The latest value in a column of the log, such as "episode_return". NaN if there is none yet, and
 * on any rank but the first. */
wick_status wick_agent_metric(wick_agent* agent, const char* name, double* value);

#ifdef __cplusplus
}
#endif
#endif
