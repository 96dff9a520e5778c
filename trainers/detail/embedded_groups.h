#pragma once
#include <wick/collectors/detail/group_recorders.h>
#include <wick/trainers/detail/groups.h>

namespace wick::detail {

/// The run of an EmbeddedAgent that has groups. An iteration trains each one whose batch is full,
/// or if none is, each that has any steps.
class EmbeddedGroups final : public Trainer {
 public:
  EmbeddedGroups(Environments envs, std::shared_ptr<GroupRecorders> recorders, Agent joint,
                 const std::vector<GroupAgent>& groups, const RunOptions& run)
      : Trainer(std::move(envs), std::move(joint),
                {.steps = 1, .updates_normalizers = false, .name = "embedded groups"},
                joint_options(run)),
        recorders_(std::move(recorders)) {
    for (size_t i = 0; i < groups.size(); ++i)
      trainers_.push_back(
          add_group_trainer(*this, groups[i], recorders_->groups()[i].recorder, run));
  }

 private:
  void iterate() override {
    const bool takes_any = !recorders_->has_full_batch();
    for (size_t i = 0; i < trainers_.size(); ++i) {
      const GroupRecorders::Group& group = recorders_->groups()[i];
      if (group.recorder->waiting() < (takes_any ? 1 : group.batch_frames)) continue;
      trainers_[i]->advance();
      recorders_->share_frames();
    }
    collect();
    // The next games start before the next iteration does.
    for (const auto& [name, hook] : agent().hooks.named) hook->before_batch(*this);
  }

  std::shared_ptr<GroupRecorders> recorders_;
  std::vector<std::unique_ptr<Trainer>> trainers_;
};

}  // namespace wick::detail
