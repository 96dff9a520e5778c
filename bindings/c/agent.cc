#include <wick/bindings/c/boundary.h>
#include <wick/bindings/c/spec.h>
#include <wick/bindings/detail/shown_agent.h>
#include <wick/collectors/detail/recorder.h>
#include <wick/config/detail/warm_start.h>
#include <wick/core/detail/host.h>
#include <wick/distributed/mpi.h>
#include <wick/modules/policy_file.h>

#include <iostream>

/// It has either a run or a loaded policy.
struct wick_agent {
  wick::EnvSpec spec;
  std::unique_ptr<wick::Communicator> ranks = std::make_unique<wick::SingleRank>();
  std::ostream nowhere{nullptr};
  std::optional<wick::detail::ShownAgent> run;
  std::optional<wick::detail::Recorder> loaded;
  wick::TensorDict inputs;  // For the next act or observe.
  bool has_begun = false, has_acted = false;

  wick::EmbeddedAgent& learner() const {
    if (!run)
      throw wick::detail::WrongOrder(
          "a loaded policy only acts. To go on learning, call wick_agent_create and "
          "wick_agent_resume.");
    return run->agent();
  }
};

namespace wick::detail {
namespace {

wick_agent& agent_at(const wick_agent* handle) { return Handles<wick_agent>::at(handle, "agent"); }

EmbeddedOptions options_of(int32_t flags) {
  TORCH_CHECK_VALUE(flags >= 0 && flags < 2 * WICK_QUIET, "flags is ", flags,
                    ", which this version of Wick does not know.");
  const bool on_request = (flags & (WICK_LEARN_ON_REQUEST | WICK_ALL_RANKS)) != 0,
             in_background = (flags & WICK_LEARN_IN_BACKGROUND) != 0;
  TORCH_CHECK_VALUE(!on_request || !in_background,
                    "WICK_LEARN_IN_BACKGROUND cannot be combined with WICK_LEARN_ON_REQUEST or "
                    "WICK_ALL_RANKS.");
  return {.learning = on_request      ? Learning::kOnRequest
                      : in_background ? Learning::kBackground
                                      : Learning::kInline,
          .simulator_resumes = (flags & WICK_SIMULATOR_RESUMES) != 0};
}

const Spec& input_spec(const wick_agent& agent, const Key& key) {
  const Spec* spec = agent.spec.observation.find(key);
  TORCH_CHECK_VALUE(spec, "there is no input named \"", key, "\". The inputs are ",
                    agent.spec.observation.keys(), ".");
  return *spec;
}

template <class T>
void set_input(wick_agent* handle, const char* name, const T* values, int64_t size) {
  wick_agent& agent = agent_at(handle);
  const Key key = given(name, "name");
  const Spec& spec = input_spec(agent, key);
  const std::span numbers = given(values, size, "values");
  TORCH_CHECK_VALUE(size % spec.numel() == 0, "\"", key, "\" has ", spec.numel(),
                    " numbers for each id, and ", size, " is no multiple of that.");
  const torch::Tensor rows =
      host_empty(join_sizes(size / spec.numel(), spec.shape()), c10::CppTypeToScalarType<T>::value);
  std::ranges::copy(numbers, elements<T>(rows).begin());
  // The agent converts one floating type to another as it copies it.
  const bool is_real = c10::isFloatingType(spec.dtype());
  const torch::Tensor cast = std::is_floating_point_v<T> && is_real ? rows : rows.to(spec.dtype());
  TORCH_CHECK_VALUE(
      is_real || spec.dtype() == torch::kBool || cast.to(rows.scalar_type()).equal(rows), "\"", key,
      "\" is of whole numbers, ", spec, ", and some of these values are not.");
  agent.inputs.set(key, cast);
}

c10::IntArrayRef ids_of(const int64_t* ids, int64_t count) {
  const std::span all = given(ids, count, "ids");
  return {all.data(), all.size()};
}

void check_inputs_set(const wick_agent& agent) {
  for (const auto& [key, leaf] : agent.spec.observation) {
    if (!agent.inputs.find(key))
      throw WrongOrder(
          c10::str("the input \"", key,
                   "\" is not set. Set every input anew for each call that reads them."));
  }
}

void act(wick_agent& agent, c10::IntArrayRef ids, std::span<double> actions) {
  const size_t each = agent.spec.action.numel();
  TORCH_CHECK_VALUE(actions.size() == ids.size() * each, "actions has room for ", actions.size(),
                    " numbers, and ", ids.size(), " ids need ", each, " each.");
  if (!ids.empty()) check_inputs_set(agent);
  const torch::Tensor chosen = agent.run ? agent.run->agent().act(ids, agent.inputs)
                                         : agent.loaded->act(ids, agent.inputs, /*frozen=*/true);
  agent.inputs = {};
  agent.has_begun = agent.has_acted = true;
  if (chosen.scalar_type() == torch::kLong) {
    std::ranges::copy(elements<int64_t>(chosen), actions.begin());
  } else {
    std::ranges::copy(elements(chosen.to(torch::kFloat)), actions.begin());
  }
}

void observe(wick_agent& agent, c10::IntArrayRef ids, std::span<const double> rewards,
             std::span<const int32_t> ends) {
  std::vector<Outcome> outcomes;
  outcomes.reserve(ids.size());
  for (size_t i = 0; i < ids.size(); ++i) {
    TORCH_CHECK_VALUE(ends[i] >= WICK_GOES_ON && ends[i] <= WICK_DISCARDED, "ends[", i, "] is ",
                      ends[i],
                      ". Give WICK_GOES_ON, WICK_TERMINATED, WICK_TRUNCATED or WICK_DISCARDED.");
    outcomes.push_back({.reward = rewards[i],
                        .terminated = ends[i] == WICK_TERMINATED,
                        .truncated = ends[i] == WICK_TRUNCATED,
                        .discard = ends[i] == WICK_DISCARDED});
  }
  if (!agent.has_acted)
    throw WrongOrder("nothing has acted yet, so there is no outcome. Call wick_agent_act first.");
  if (!agent.inputs.empty()) check_inputs_set(agent);
  agent.run ? agent.run->agent().observe(ids, outcomes, agent.inputs)
            : agent.loaded->observe(ids, outcomes, agent.inputs);
  agent.inputs = {};
}

EmbeddedAgent& with_folder(const wick_agent& agent) {
  TORCH_CHECK_VALUE(!agent.learner().trainer().options().folder.empty(),
                    "this agent has no folder. Give one to wick_agent_create.");
  return agent.learner();
}

}  // namespace
}  // namespace wick::detail

using namespace wick::detail;

wick_status wick_agent_create(const wick_spec* spec, const char* config, const char* folder,
                              int32_t flags, wick_agent** agent) {
  return guarded(__func__, [&] {
    *given(agent, "agent") = nullptr;
    std::unique_ptr<wick_agent> made(new wick_agent{Handles<wick_spec>::at(spec, "spec").whole()});
    const wick::EmbeddedOptions options = options_of(flags);
    const std::string_view text = given(config, "config");
    TORCH_CHECK_VALUE((flags & WICK_CONFIG_IS_PATH) != 0 || text.find(':') != text.npos, "\"", text,
                      "\" is not a config's text. For a file, add the flag WICK_CONFIG_IS_PATH.");
    const wick::Config settings =
        (flags & WICK_CONFIG_IS_PATH) != 0 ? wick::load_config(config) : wick::parse_config(config);
    if ((flags & WICK_ALL_RANKS) != 0) made->ranks = wick::launched_ranks();
    const wick::CommunicatorScope together(*made->ranks);
    made->run.emplace(settings, made->spec, folder ? folder : "", options,
                      (flags & WICK_QUIET) != 0 ? made->nowhere : std::cout);
    *agent = Handles<wick_agent>::add(std::move(made));
  });
}

wick_status wick_agent_load(const char* path, wick_agent** agent) {
  return guarded(__func__, [&] {
    *given(agent, "agent") = nullptr;
    const std::filesystem::path file = policy_file_in(given(path, "path"));
    std::unique_ptr<wick_agent> made(new wick_agent{wick::load_policy_spec(file)});
    TORCH_CHECK_VALUE(!made->spec.agents, path,
                      " is of several agents. Write one's policy as C with wick export --agent.");
    const std::shared_ptr<wick::Policy> policy = wick::Policy::load(file);
    made->loaded.emplace(made->spec, policy, RecorderOptions{.state = policy->state_spec()});
    made->loaded->set_policy(policy);
    *agent = Handles<wick_agent>::add(std::move(made));
  });
}

wick_status wick_agent_destroy(wick_agent* agent) {
  return guarded(__func__, [&] {
    if (agent) Handles<wick_agent>::take(agent, "agent");
  });
}

wick_status wick_agent_size(wick_agent* agent, const char* name, int64_t* size) {
  return guarded(__func__, [&] {
    const wick_agent& own = agent_at(agent);
    const wick::Key key = given(name, "name");
    *given(size, "size") = (key == "action" ? own.spec.action : input_spec(own, key)).numel();
  });
}

wick_status wick_agent_set_floats(wick_agent* agent, const char* name, const float* values,
                                  int64_t size) {
  return guarded(__func__, [&] { set_input(agent, name, values, size); });
}

wick_status wick_agent_set_doubles(wick_agent* agent, const char* name, const double* values,
                                   int64_t size) {
  return guarded(__func__, [&] { set_input(agent, name, values, size); });
}

wick_status wick_agent_set_bytes(wick_agent* agent, const char* name, const uint8_t* values,
                                 int64_t size) {
  return guarded(__func__, [&] { set_input(agent, name, values, size); });
}

wick_status wick_agent_act(wick_agent* agent, const int64_t* ids, int64_t count, double* actions,
                           int64_t actions_size) {
  return guarded(__func__, [&] {
    act(agent_at(agent), ids_of(ids, count), given(actions, actions_size, "actions"));
  });
}

wick_status wick_agent_observe(wick_agent* agent, const int64_t* ids, int64_t count,
                               const double* rewards, const int32_t* ends) {
  return guarded(__func__, [&] {
    observe(agent_at(agent), ids_of(ids, count), given(rewards, count, "rewards"),
            given(ends, count, "ends"));
  });
}

wick_status wick_agent_learn(wick_agent* agent) {
  return guarded(__func__, [&] {
    wick_agent& own = agent_at(agent);
    own.learner().learn();
    own.has_begun = true;
  });
}

wick_status wick_agent_save(wick_agent* agent) {
  return guarded(__func__, [&] {
    wick_agent& own = agent_at(agent);
    with_folder(own).save();
    own.has_begun = true;
  });
}

wick_status wick_agent_resume(wick_agent* agent) {
  return guarded(__func__, [&] {
    wick_agent& own = agent_at(agent);
    if (own.has_begun)
      throw WrongOrder("the run has begun. Resume straight after wick_agent_create.");
    with_folder(own).resume();
    own.has_begun = own.has_acted = true;
  });
}

wick_status wick_agent_set_frozen(wick_agent* agent, int32_t frozen) {
  return guarded(__func__, [&] { agent_at(agent).learner().set_frozen(frozen != 0); });
}

wick_status wick_agent_is_frozen(wick_agent* agent, int32_t* frozen) {
  return guarded(__func__, [&] {
    const wick_agent& own = agent_at(agent);
    *given(frozen, "frozen") = !own.run || own.learner().is_frozen() ? 1 : 0;
  });
}

wick_status wick_agent_is_ready(wick_agent* agent, int32_t* ready) {
  return guarded(__func__,
                 [&] { *given(ready, "ready") = agent_at(agent).learner().is_ready() ? 1 : 0; });
}

wick_status wick_agent_frames(wick_agent* agent, int64_t* frames) {
  return guarded(__func__,
                 [&] { *given(frames, "frames") = agent_at(agent).learner().trainer().frames(); });
}

wick_status wick_agent_metric(wick_agent* agent, const char* name, double* value) {
  return guarded(__func__, [&] {
    const wick_agent& own = agent_at(agent);
    const wick::Metrics latest = own.run ? own.run->latest() : wick::Metrics();
    const auto found = latest.find(given(name, "name"));
    *given(value, "value") = found == latest.end() ? NAN : found->second;
  });
}
