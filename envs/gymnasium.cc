#include <wick/envs/gymnasium.h>

#include <wick/core/detail/host.h>
#include <wick/envs/detail/gym_workers.h>
#include <wick/envs/detail/joint_row.h>

namespace wick {
namespace {

std::string_view take_gym_bytes(std::string_view reply, void* target, size_t count) {
  TORCH_CHECK(reply.size() >= count, "A Gymnasium worker's reply is shorter than its specs say.");
  return reply.substr(reply.copy(static_cast<char*>(target), count));
}

}  // namespace

GymEnvs::GymEnvs(const GymOptions& gym, const EnvBatchOptions& options)
    : GymEnvs(std::make_unique<detail::GymWorkers>(gym, options), options.num_envs) {}

GymEnvs::GymEnvs(std::unique_ptr<detail::GymWorkers> workers, int64_t size)
    : HostEnvs(workers->spec(), size), workers_(std::move(workers)) {
  for (const auto& entry : spec().observation) {
    const torch::Tensor& leaf = rows().observation.at(entry.key);
    columns_.emplace_back(detail::bytes(leaf), leaf.nbytes());
  }
  if (!spec().agents) return;
  std::vector<detail::ObservationColumn> columns;
  for (const auto& [key, leaf] : rows().observation)
    columns.push_back(
        {key, leaf.scalar_type(), static_cast<size_t>(leaf.numel() / size), detail::bytes(leaf)});
  for (int64_t row = 0; row < size; ++row)
    joint_rows_.emplace_back(std::make_unique<detail::JointRow>(spec().agents))
        ->place(columns, row);
}

GymEnvs::~GymEnvs() = default;

const std::vector<LeftOutObservation>& GymEnvs::left_out() const { return workers_->left_out(); }

std::shared_ptr<GymEnvs> GymEnvs::replace(const EnvBatchOptions& options) && {
  auto workers = std::make_unique<detail::GymWorkers>(*workers_, options);
  return std::shared_ptr<GymEnvs>(new GymEnvs(std::move(workers), options.num_envs));
}

std::string_view GymEnvs::take_observation(std::string_view reply, size_t row) const {
  for (const std::span<std::byte> column : columns_) {
    const size_t width = column.size() / rows().reward.size();
    reply = take_gym_bytes(reply, column.data() + row * width, width);
  }
  return reply;
}

void GymEnvs::reset_rows(std::span<const bool> mask) {
  workers_->set_progress(progress_, evaluation_);
  std::string_view reply = workers_->reset(mask);
  for (size_t i = 0; i < mask.size(); ++i) {
    if (!mask[i]) continue;
    reply = take_observation(reply, i);
    if (joint_rows_.empty()) continue;
    joint_rows_[i]->begin_episode();
    detail::annotate_errors("Environment", i, [&] { joint_rows_[i]->finish(false); });
  }
}

void GymEnvs::step_rows() {
  const Rows& all = rows();
  for (size_t i = 0; i < joint_rows_.size(); ++i) {
    const size_t width = spec().action.numel();
    const std::span<float> actions = detail::elements(all.action).subspan(i * width, width);
    detail::annotate_errors("Environment", i, [&] { joint_rows_[i]->begin_step(actions); });
    std::ranges::copy(joint_rows_[i]->actions(), actions.begin());
  }
  std::string_view reply = workers_->step({detail::bytes(all.action), all.action.nbytes()});
  for (size_t i = 0; i < all.reward.size(); ++i) {
    reply = take_observation(reply, i);
    reply = take_gym_bytes(reply, &all.reward[i], sizeof(float));
    reply = take_gym_bytes(reply, &all.terminated[i], sizeof(bool));
    reply = take_gym_bytes(reply, &all.truncated[i], sizeof(bool));
    reply = take_gym_bytes(reply, &all.discard[i], sizeof(bool));
    if (!joint_rows_.empty()) {
      detail::annotate_errors("Environment", i, [&] {
        all.reward[i] =
            static_cast<float>(joint_rows_[i]->finish(all.terminated[i] || all.truncated[i]));
      });
    }
    all.raw_reward[i] = all.reward[i];
    if (all.discard[i]) void_row(i);
  }
}

Metrics GymEnvs::take_metrics() {
  detail::add_totals(logged_, workers_->take_totals());
  return detail::metric_means(std::exchange(logged_, {}));
}

Metrics GymEnvs::logged_counts() {
  detail::add_totals(logged_, workers_->take_totals());
  return detail::metric_counts(logged_);
}

Metrics GymEnvs::take_episode_metrics(int64_t env) {
  TORCH_CHECK_VALUE(env >= 0 && env < size(), "There is no environment ", env, ".");
  return workers_->take_episode_metrics(env);
}

void GymEnvs::render(Canvas& canvas) { workers_->draw(canvas); }

void GymEnvs::judge(std::span<const float> achieved, std::span<const float> desired,
                    std::span<GoalOutcome> outcomes) {
  const std::string whole = workers_->judge(achieved, desired);
  std::string_view reply = whole;
  for (GoalOutcome& outcome : outcomes) {
    std::array<float, 2> numbers{};
    reply = take_gym_bytes(reply, numbers.data(), sizeof numbers);
    outcome = {numbers[0], numbers[1] != 0};
  }
}

double GymEnvs::steps_per_second() const { return workers_->steps_per_second(); }

}  // namespace wick
