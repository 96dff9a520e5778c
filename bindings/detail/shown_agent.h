#pragma once
#include <wick/cli/detail/progress.h>
#include <wick/config/agent_setup.h>

#include <mutex>

namespace wick::detail {

/// An EmbeddedAgent from a config, which shows its run as `wick train` does. Its batches are for
/// env.num_envs ids.
class ShownAgent {
 public:
  ShownAgent(const Config& config, const EnvSpec& spec, const std::filesystem::path& folder,
             EmbeddedOptions options, std::ostream& out) {
    AgentSetup setup = make_agent(config, spec);
    setup.run.folder = folder;
    options.agents = setup.num_envs;
    progress_.emplace(setup.run.total_frames, out);
    std::vector<std::string> notes = setup.notes;
    if (!setup.clip_actions && !spec.action.low().empty())
      notes.emplace_back("env.clip_actions has no effect here: actions are always clipped");
    agent_ = make_embedded_agent(spec, std::move(setup), options);
    if (communicator().rank() > 0) return;

    for (const std::string& note : notes) progress_->note("note: " + note);
    agent_->trainer().on_note = [this](const std::string& line) { progress_->note(line); };
    agent_->trainer().on_log = [this](const Metrics& row) {
      progress_->show(row);
      const std::scoped_lock lock(mutex_);
      for (const auto& [name, value] : row) latest_[name] = value;
    };
  }

  EmbeddedAgent& agent() const { return *agent_; }
  /// The latest value of each column of the log.
  Metrics latest() const {
    const std::scoped_lock lock(mutex_);
    return latest_;
  }

 private:
  std::optional<Progress> progress_;
  mutable std::mutex mutex_;  // A background thread may write the log.
  Metrics latest_;
  std::unique_ptr<EmbeddedAgent> agent_;
};

}  // namespace wick::detail
