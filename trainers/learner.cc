#include <wick/core/communicator.h>
#include <wick/trainers/detail/across_ranks.h>
#include <wick/trainers/learner.h>

#include <wick/core/checks.h>
#include <wick/core/detail/host.h>
#include <wick/objectives/detail/loss_terms.h>

#include <algorithm>
#include <cmath>

namespace wick {
namespace {
constexpr const char* kDivergenceAdvice =
    " Try a lower learning rate, max_grad_norm, or smaller rewards and observations.";

std::vector<torch::Tensor> batch_statistics_in(const LossModule& loss) {
  const auto learns_them = [](const Module& module) {
    return module.is_training() && !module.batch_statistics().empty();
  };
  std::vector<torch::Tensor> all;
  for (const auto& module : find_modules(loss, learns_them))
    std::ranges::copy(module->batch_statistics(), std::back_inserter(all));
  return all;
}

}  // namespace

Learner::Learner(std::shared_ptr<LossModule> loss, const LearnerOptions& options)
    : loss_(std::move(loss)), schedules_(options.schedules) {
  TORCH_CHECK_VALUE(loss_, "A learner needs a loss.");
  const std::vector<ParameterGroup> declared = loss_->parameter_groups();
  std::vector<torch::Tensor> grouped;
  for (const ParameterGroup& group : declared) {
    const auto own = options.groups.find(group.name);
    const UpdateOptions& update = own == options.groups.end() ? options.update : own->second;
    groups_.push_back(
        {group.name, make_optimizer(group.parameters, update.optimizer), update,
         update.period.value_or(group.period),
         Key::literal(declared.size() == 1 ? "grad_norm" : "grad_norm/" + group.name)});
    TORCH_CHECK_VALUE(groups_.back().period > 0, "The period of \"", group.name,
                      "\" must be positive.");
    std::ranges::copy(groups_.back().optimizer->parameters(), std::back_inserter(grouped));
  }
  TORCH_CHECK_VALUE(unique_tensors(grouped).size() == grouped.size(),
                    "A parameter is in two of the groups [", c10::Join(", ", group_names()),
                    "], and would step twice. Keep it in one.");
  for (const auto& [name, update] : options.groups) group_named(name);
  set_frames(0);
}

void Learner::set_frames(int64_t frames) {
  frames_ = frames;
  for (const Group& group : groups_) {
    if (group.options.lr_schedule) group.optimizer->set_lr((*group.options.lr_schedule)(frames));
  }
  for (const auto& [name, schedule] : schedules_) loss_->set_coefficient(name, schedule(frames));
}

std::vector<std::string> Learner::group_names() const {
  std::vector<std::string> names;
  for (const Group& group : groups_) names.push_back(group.name);
  return names;
}

const Learner::Group& Learner::group_named(std::string_view name) const {
  const auto found = std::ranges::find(groups_, name, &Group::name);
  TORCH_CHECK_VALUE(found != groups_.end(), "The loss has no parameter group \"", name,
                    "\", only [", c10::Join(", ", group_names()), "].");
  return *found;
}

Optimizer& Learner::optimizer(std::string_view group) const {
  return *group_named(group).optimizer;
}

double Learner::lr(std::string_view group) const {
  return optimizer(group.empty() && !groups_.empty() ? groups_.front().name : group).lr();
}

void Learner::set_lr(double lr, std::string_view group) {
  const std::vector<std::string> names =
      group.empty() ? group_names() : std::vector{std::string(group)};
  for (const std::string& name : names) {
    TORCH_CHECK_VALUE(!group_named(name).options.lr_schedule, "The learning rate of \"", name,
                      "\" has a schedule, which would undo set_lr. Give optimizer.lr one number.");
  }
  for (const std::string& name : names) optimizer(name).set_lr(lr);
}

bool Learner::has_annealed(int64_t frames) const {
  return !groups_.empty() && std::ranges::all_of(groups_, [&](const Group& group) {
    const std::optional<Schedule>& lr = group.options.lr_schedule;
    return lr && lr->end == 0 && frames >= lr->frames;
  });
}

TensorDict Learner::update(const TensorDict& batch) {
  const auto is_due = [&](const Group& group) { return (updates_ + 1) % group.period == 0; };
  const bool has_peers = communicator().size() > 1;
  std::vector<torch::Tensor> delayed, averaged;
  for (const Group& group : groups_) {
    group.optimizer->zero_grad();
    const std::vector<torch::Tensor>& parameters = group.optimizer->parameters();
    if (!is_due(group)) {
      delayed.insert(delayed.end(), parameters.begin(), parameters.end());
    } else if (has_peers) {
      averaged.insert(averaged.end(), parameters.begin(), parameters.end());
    }
  }
  TensorDict terms;
  {
    const FreezeScope skip_their_gradients(delayed);
    terms = loss_->backward(batch);
  }
  means_over_ranks_ = has_peers ? detail::average_over_ranks(averaged, terms) : TensorDict();
  if (has_peers) detail::average_in_place(batch_statistics_in(*loss_));
  const TensorDict& agreed = has_peers ? means_over_ranks_ : terms;
  for (const auto& [key, term] : agreed) record(key, term);
  add_on_device();  // A term may be a parameter, which is about to change.
  for (const Group& group : groups_) {
    if (!is_due(group)) continue;
    if (const auto limit = group.options.max_grad_norm) {
      record(group.norm_key, clip_grad_norm(group.optimizer->parameters(), *limit));
    }
    group.optimizer->step();
  }
  add_on_device();
  ++updates_;
  loss_->after_update(agreed);
  return terms;
}

void Learner::record(const Key& key, const torch::Tensor& term) {
  auto total = std::ranges::find(totals_, key, &Total::key);
  if (total == totals_.end()) total = totals_.insert(total, Total{key, detail::is_loss_term(key)});
  total->count += 1;
  if (!term.is_cpu()) {
    if (!total->on_device.defined()) total->on_device = term.new_zeros({}, torch::kFloat);
    const bool is_mean = term.dim() == 0 && term.scalar_type() == torch::kFloat;
    device_totals_.push_back(total->on_device);
    device_terms_.push_back(is_mean ? term : term.mean(torch::kFloat));
    return;
  }
  double mean = 0;
  if (detail::is_plain_float(term)) {
    for (const float value : detail::elements(term)) mean += value;
    mean /= static_cast<double>(term.numel());
  } else {
    mean = term.mean(torch::kDouble).item<double>();
  }
  TORCH_CHECK_VALUE(!total->is_loss || std::isfinite(mean), "\"", key, "\" is ", mean,
                    " at update ", updates_ + 1, ", frame ", frames_, ".", kDivergenceAdvice);
  total->on_host += mean;
}

void Learner::add_on_device() {
  if (device_terms_.empty()) return;
  at::_foreach_add_(std::exchange(device_totals_, {}), std::exchange(device_terms_, {}));
}

Metrics Learner::take_metrics() {
  raise_faults();
  Metrics metrics;
  for (const Total& total : std::exchange(totals_, {})) {
    const double sum =
        total.on_host + (total.on_device.defined() ? total.on_device.item<double>() : 0);
    TORCH_CHECK_VALUE(!total.is_loss || std::isfinite(sum), "\"", total.key,
                      "\" was not finite in one of the ", total.count, " updates up to update ",
                      updates_, ", frame ", frames_, ".", kDivergenceAdvice);
    metrics[total.key.str()] = sum / total.count;
  }
  for (const Group& group : groups_) {
    TORCH_CHECK_VALUE(
        group.optimizer->moments_are_finite().item<bool>(),
        "A gradient was so large that the optimizer's moments are not finite by update ", updates_,
        ", frame ", frames_, ", and weights have stopped moving.", kDivergenceAdvice);
  }
  for (const Group& group : groups_) {
    metrics[groups_.size() == 1 ? "lr" : "lr/" + group.name] = group.optimizer->lr();
  }
  for (const auto& [name, schedule] : schedules_) metrics[name] = schedule(frames_);
  return metrics;
}

void Learner::expose(State& state) {
  state.add("updates", updates_);
  state.add("loss", *loss_);
  for (const Group& group : groups_) state.add("optimizer." + group.name, *group.optimizer);
}

}  // namespace wick
