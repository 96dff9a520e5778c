#include <wick/envs/detail/gym_workers.h>

#include <wick/envs/detail/gym_process.h>
#include <wick/envs/detail/gym_specs.h>

#include <sched.h>

#include <algorithm>

namespace wick::detail {
namespace {

size_t gym_worker_count(const GymOptions& gym, const EnvBatchOptions& options) {
  TORCH_CHECK_VALUE(options.num_envs > 0, "num_envs must be positive, found ", options.num_envs,
                    ".");
  TORCH_CHECK_VALUE(gym.processes >= 0, "processes cannot be negative, found ", gym.processes,
                    ". Use 0 for one on each core.");
  if (gym.connect) return 1;
  cpu_set_t cores;
  const int64_t usable = sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : 1;
  return std::min(gym.processes > 0 ? gym.processes : usable, options.num_envs);
}

std::string gym_settings(const GymOptions& gym, const EnvBatchOptions& options,
                         const GymChannel& process) {
  nlohmann::json settings = {{"id", gym.id},         {"kwargs", gym.kwargs},
                             {"module", gym.module}, {"first", process.first()},
                             {"atari", nullptr},     {"max_episode_steps", nullptr}};
  settings["exact"] = gym.exact_spaces;
  settings["pettingzoo"] = gym.pettingzoo;
  settings["teams"] = gym.teams;
  if (options.max_episode_steps) settings["max_episode_steps"] = *options.max_episode_steps;
  if (gym.atari) {
    settings["atari"] = {{"noop_max", gym.atari->noop_max},
                         {"frame_skip", gym.atari->frame_skip},
                         {"screen_size", gym.atari->screen_size},
                         {"grayscale_obs", gym.atari->grayscale_obs},
                         {"grayscale_newaxis", gym.atari->grayscale_newaxis},
                         {"scale_obs", gym.atari->scale_obs}};
  }
  // 31 bits, because many environments hand their seed to a generator that takes no more.
  for (size_t i = 0; i < process.count(); ++i)
    settings["seeds"].push_back(derive_seed(options.seed, "env", process.first() + i) >> 33);
  return settings.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

}  // namespace

GymWorkers::GymWorkers(const GymOptions& gym, const EnvBatchOptions& options)
    : gym_(gym), size_(options.num_envs) {
  make(options);
}

GymWorkers::GymWorkers(GymWorkers& other, const EnvBatchOptions& options)
    : gym_(other.gym_), size_(options.num_envs), processes_(std::exchange(other.processes_, {})) {
  other.failed_ = true;
  make(options);
}

void GymWorkers::make(const EnvBatchOptions& options) {
  const size_t workers = gym_worker_count(gym_, options);
  while (processes_.size() > workers) processes_.pop_back();
  while (processes_.size() < workers)
    processes_.push_back(gym_.connect ? gym_.connect() : std::make_unique<GymProcess>(gym_.python));
  for (size_t i = 0; const auto& process : processes_) {
    const size_t first = i * size_ / workers, end = ++i * size_ / workers;
    process->assign(first, end - first);
    process->send(GymChannel::Request::kMake, gym_settings(gym_, options, *process));
  }
  for (const auto& process : processes_) {
    replies_.clear();
    receive(*process);
    const nlohmann::json envs = nlohmann::json::parse(replies_);
    for (const nlohmann::json& env : envs) {
      const EnvSpec own = gym_env_spec(env);
      if (!spec_) {
        spec_ = own;
        reads_progress_ = env.at("reads_progress");
        steps_per_second_ = env.at("steps_per_second");
        for (const nlohmann::json& entry : env.at("left_out"))
          left_out_.push_back({gym_key(entry), entry.at("space"), entry.at("is_text")});
        for (const nlohmann::json& loss : env.at("inexact")) {
          TORCH_WARN(gym_.id, ": ", loss.get<std::string>(),
                     " To change that, set GymOptions::exact_spaces, or edition: 2 in a new run.");
        }
      }
      TORCH_CHECK_VALUE(own.observation == spec_->observation && own.action == spec_->action,
                        "Every ", gym_.id, " of a batch needs the same spaces, found ",
                        spec_->observation, " with ", spec_->action, ", and ", own.observation,
                        " with ", own.action, ".");
    }
  }
}

GymWorkers::~GymWorkers() {
  using Clock = std::chrono::steady_clock;
  for (const auto& process : processes_) process->hang_up();
  // Time to close the environments. Whatever then remains is killed.
  const auto deadline = Clock::now() + std::chrono::seconds(failed_ ? 1 : 5);
  for (const auto& process : processes_) {
    process->wait_until_gone(
        std::chrono::duration_cast<std::chrono::milliseconds>(deadline - Clock::now()));
  }
}

void GymWorkers::receive(GymChannel& process) {
  // A slow worker must not hide the end of another. Nor does an end always close the socket: a
  // child of the worker may hold it.
  process.receive(replies_, [this] {
    for (const auto& other : processes_) other->check_running();
  });
}

void GymWorkers::begin_request() {
  if (failed_) throw std::runtime_error("These Gymnasium environments have failed. Make new ones.");
  failed_ = true;  // Until every reply is in.
}

std::vector<GymChannel*> GymWorkers::all_processes() {
  std::vector<GymChannel*> all;
  for (const auto& process : processes_) all.push_back(process.get());
  return all;
}

std::vector<std::string> GymWorkers::ask(const std::vector<GymChannel*>& asked,
                                         GymChannel::Request request, const std::string& payload) {
  begin_request();
  for (GymChannel* process : asked) process->send(request, payload);
  std::vector<std::string> replies;
  for (GymChannel* process : asked) {
    replies_.clear();
    receive(*process);
    replies.push_back(replies_);
  }
  failed_ = false;
  return replies;
}

std::string_view GymWorkers::exchange(GymChannel::Request request,
                                      std::span<const std::byte> rows) {
  begin_request();
  const std::string_view all(reinterpret_cast<const char*>(rows.data()), rows.size());
  const size_t width = rows.size() / size_;
  std::vector<GymChannel*> asked;
  for (const auto& process : processes_) {
    const std::string_view share = all.substr(process->first() * width, process->count() * width);
    if (request == GymChannel::Request::kReset && share.find('\1') == std::string_view::npos)
      continue;
    process->send(request, share);
    asked.push_back(process.get());
  }
  replies_.clear();
  for (GymChannel* process : asked) receive(*process);
  failed_ = false;
  return replies_;
}

std::string_view GymWorkers::reset(std::span<const bool> mask) {
  return exchange(GymChannel::Request::kReset, std::as_bytes(mask));
}

std::string_view GymWorkers::step(std::span<const std::byte> actions) {
  return exchange(GymChannel::Request::kStep, actions);
}

void GymWorkers::set_progress(const RunProgress& progress, bool evaluation) {
  const double fraction = evaluation ? 1 : progress.fraction;
  const std::string message = nlohmann::json{
      {"fraction", reads_progress_ ? fraction : 0},
      // So that a resumed run does not meet the episodes that it began with.
      {"resumed_at", told_.empty() && !evaluation ? progress.fraction : 0},
      {"settings", progress.settings},
      {"evaluation", evaluation}}.dump();
  if (std::exchange(told_, message) != message)
    ask(all_processes(), GymChannel::Request::kProgress, message);
}

MetricTotals GymWorkers::take_totals() {
  MetricTotals totals;
  if (failed_) return {};
  for (const std::string& reply : ask(all_processes(), GymChannel::Request::kTotals)) {
    const nlohmann::json own = nlohmann::json::parse(reply);
    for (const auto& [name, total] : own.items()) totals[name].add({total.at(0), total.at(1)});
  }
  return totals;
}

Metrics GymWorkers::take_episode_metrics(size_t env) {
  GymChannel& process = **std::ranges::find_if(
      processes_, [&](const auto& each) { return env < each->first() + each->count(); });
  const std::string index = std::to_string(env - process.first());
  return nlohmann::json::parse(ask({&process}, GymChannel::Request::kEpisode, index)[0]);
}

std::string GymWorkers::judge(std::span<const float> achieved, std::span<const float> desired) {
  std::string goals;
  for (const std::span<const float> each : {achieved, desired})
    goals.append(reinterpret_cast<const char*>(each.data()), each.size_bytes());
  return ask({processes_.front().get()}, GymChannel::Request::kJudge, goals)[0];
}

void GymWorkers::draw(Canvas& canvas) {
  const std::string reply = ask({processes_.front().get()}, GymChannel::Request::kDraw)[0];
  std::array<int64_t, 2> size{};
  const size_t header = reply.copy(reinterpret_cast<char*>(size.data()), sizeof size);
  const std::span bytes(reinterpret_cast<const uint8_t*>(reply.data()), reply.size());
  canvas.image(bytes.subspan(header), size[1], size[0]);
}

}  // namespace wick::detail
