#include <wick/envs/multi_agent_env.h>

#include <wick/core/checks.h>
#include <wick/envs/detail/joint_row.h>

#include <cstring>

namespace wick {
namespace {

class StatefulJointEnv final : public JointEnv, public Stateful {
 public:
  explicit StatefulJointEnv(std::unique_ptr<MultiAgentEnv> env) : JointEnv(std::move(env)) {}
  void expose(State& state) override { dynamic_cast<Stateful&>(env()).expose(state); }
};

}  // namespace

bool MultiAgentInput::acts(int64_t agent) const { return row_.agent(agent).acted; }

Action MultiAgentInput::action(int64_t agent) const { return row_.action(agent); }

void AgentOutput::observe(std::initializer_list<double> values) {
  detail::annotate_errors("Agent", name_, [&] { row_.observe(values); });
  is_observed_ = true;
}

void AgentOutput::observe(std::span<const float> values) {
  const std::span<float> own = observation(first_key_);
  TORCH_CHECK_VALUE(values.size() == own.size(), "Agent ", name_, ": The environment gave ",
                    values.size(), " numbers for \"", first_key_, "\", and its spec has ",
                    own.size(), ".");
  std::ranges::copy(values, own.begin());
}

AgentOutput& MultiAgentOutput::operator[](int64_t agent) {
  TORCH_CHECK_VALUE(agent >= 0 && agent < std::ssize(agents_), "There is no agent ", agent,
                    ": they are numbered from 0 to ", agents_.size() - 1, ".");
  return agents_[agent];
}

void MultiAgentOutput::reward_all(double reward) {
  for (AgentOutput& agent : agents_) agent.reward += reward;
}

std::unique_ptr<Env> JointEnv::of(std::unique_ptr<MultiAgentEnv> env) {
  if (dynamic_cast<Stateful*>(env.get())) return std::make_unique<StatefulJointEnv>(std::move(env));
  return std::unique_ptr<Env>(new JointEnv(std::move(env)));
}

JointEnv::JointEnv(std::unique_ptr<MultiAgentEnv> env)
    : env_(not_null(std::move(env), "The environment factory returned null.")),
      spec_(env_->spec().joint()),
      row_(std::make_unique<detail::JointRow>(spec_.agents)) {}

JointEnv::~JointEnv() = default;

MultiAgentOutput JointEnv::open(EnvOutput& out) {
  agents_.clear();
  for (const detail::JointRow::Agent& agent : row_->agents()) {
    std::ranges::fill(agent.mask, false);
    agents_.emplace_back(EnvOutput(agent.columns, agent.place, out.metrics_), agent.name,
                         agent.columns.front().key);
  }
  return {out, agents_};
}

void JointEnv::close(const MultiAgentOutput& given, EnvOutput& out) {
  auto own = agents_.begin();
  for (const detail::JointRow::Agent& agent : row_->agents()) {
    *agent.observed = own->is_observed_;
    *agent.acts = own->is_observed_ && !own->waits;
    *agent.reward = static_cast<float>(own->reward);
    *agent.terminated = own->terminated;
    *agent.truncated = own->truncated;
    ++own;
  }
  if (spec_.agents->state && !given.has_state_) {
    TORCH_CHECK_VALUE(given.terminated || given.discard,
                      "The spec has a state, and the environment did not write it. Fill in "
                      "out.state() in every reset and step.");
    const detail::ObservationColumn& state = out.columns_.back();
    const size_t size = state.count * c10::elementSize(state.dtype);
    std::memset(state.data + out.row_ * size, 0, size);
  }
  out.terminated = given.terminated;
  out.truncated = given.truncated;
  out.discard = given.discard;
  out.reward = row_->finish(given.terminated || given.truncated || given.discard);
}

void JointEnv::reset(const ResetInput& in, EnvOutput& out) {
  row_->place(out.columns_, out.row_);
  row_->begin_episode();
  MultiAgentOutput given = open(out);
  env_->reset(in, given);
  close(given, out);
}

void JointEnv::step(const StepInput& in, EnvOutput& out) {
  row_->place(out.columns_, out.row_);
  row_->begin_step(in.action.values());
  MultiAgentOutput given = open(out);
  env_->step({in, *row_}, given);
  close(given, out);
}

}  // namespace wick
