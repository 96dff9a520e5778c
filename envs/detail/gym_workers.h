#pragma once
#include <wick/envs/detail/gym_channel.h>
#include <wick/envs/gymnasium.h>

namespace wick::detail {

/// The processes that share a batch of Gymnasium environments.
class GymWorkers {
 public:
  GymWorkers(const GymOptions& gym, const EnvBatchOptions& options);
  /// Takes over the processes of `other`, which cannot be used afterwards.
  GymWorkers(GymWorkers& other, const EnvBatchOptions& options);
  ~GymWorkers();

  const EnvSpec& spec() const { return *spec_; }
  const std::vector<LeftOutObservation>& left_out() const { return left_out_; }

  /// These return the replies in the order of the environments, valid until the next call.
  std::string_view reset(std::span<const bool> mask);
  std::string_view step(std::span<const std::byte> actions);
  /// For the episodes that start from now on.
  void set_progress(const RunProgress& progress, bool evaluation);
  /// Of the numbers in `info`.
  MetricTotals take_totals();
  Metrics take_episode_metrics(size_t env);
  /// The first environment.
  void draw(Canvas& canvas);
  /// A reward and a flag for each pair of goals, as floats.
  std::string judge(std::span<const float> achieved, std::span<const float> desired);
  double steps_per_second() const { return steps_per_second_; }

 private:
  void make(const EnvBatchOptions& options);
  /// Sends each process its share of `rows`, and gathers the replies.
  std::string_view exchange(GymChannel::Request request, std::span<const std::byte> rows);
  /// Sends each of these the same message, and returns their replies.
  std::vector<std::string> ask(const std::vector<GymChannel*>& asked, GymChannel::Request request,
                               const std::string& payload = {});
  std::vector<GymChannel*> all_processes();
  void begin_request();
  void receive(GymChannel& process);

  GymOptions gym_;
  size_t size_;
  std::vector<std::unique_ptr<GymChannel>> processes_;
  std::optional<EnvSpec> spec_;
  std::vector<LeftOutObservation> left_out_;
  std::string replies_;
  bool failed_ = false;
  bool reads_progress_ = false;
  double steps_per_second_ = 30;
  std::string told_;  // The latest progress that the processes have.
};

}  // namespace wick::detail
