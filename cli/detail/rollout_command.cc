// `wick rollout`
#include <wick/cli/detail/inputs.h>
#include <wick/cli/detail/progress.h>
#include <wick/cli/detail/saved_policy.h>
#include <wick/collectors/detail/episode_recorder.h>
#include <wick/config/detail/env_recipe.h>
#include <wick/config/detail/spelling.h>
#include <wick/envs/mujoco_renderer.h>
#include <wick/report/detail/film.h>
#include <wick/report/detail/npz.h>

namespace wick::detail {
namespace {

/// Films the start of each episode, every so many steps, and its end.
class Camera final : public EpisodeWatcher {
 public:
  Camera(const EvaluateOptions& options, Renderable& scene, Film& film)
      : EpisodeWatcher(options.episodes, options.cut_after), scene_(scene), film_(film) {}

 private:
  void on_start(const TensorDict& /*observation*/) override { shoot(); }
  void on_step(const HostEnvs::Rows& rows, int64_t length, bool is_cut) override {
    const bool is_last = is_cut || rows.terminated[0] || rows.truncated[0];
    if (is_last || length % film_.steps_per_frame() == 0) shoot();
  }
  void shoot() {
    Canvas canvas;
    scene_.render(canvas);
    film_.add(canvas);
  }

  Renderable& scene_;
  Film& film_;
};

std::shared_ptr<Renderable> scene_of(const Evaluation& evaluation) {
  const std::vector<Renderable*> own = find_envs<Renderable>(*evaluation.envs);
  if (!own.empty()) return {evaluation.envs, own[0]};
#if WICK_HAS_MUJOCO
  const std::vector<MujocoEnv*> robots = find_envs<MujocoEnv>(*evaluation.envs);
  if (!robots.empty()) return std::make_shared<MujocoRenderer>(*robots[0]);
#endif
  throw InputError(evaluation.env_name +
                   " cannot draw itself. Derive it from wick::Renderable too, and give it a "
                   "render(wick::Canvas&); or write its trajectories, as .npz or .safetensors.");
}

bool is_gym_run(const Arguments& arguments) {
  Node config = read_run_config(arguments.folder, arguments.overrides);
  return runs_in_python(config["env"]["name"].text);
}

void report_rollout(const Arguments& arguments, const EpisodeStats& score,
                    const std::string& size) {
  arguments.output << score_text(score) << '\n'
                   << logged_text(score.logged) << "wrote " << size << " to " << arguments.out
                   << '\n';
}

void write_film(const Arguments& arguments, Film::Format format) {
  std::string ffmpeg = working_ffmpeg();
  std::vector<std::string> extra;
  if (is_gym_run(arguments)) extra.emplace_back("env.kwargs.render_mode=rgb_array");
  const Playback playback(arguments, arguments.folder, true, extra);
  const std::shared_ptr<Renderable> scene = scene_of(playback.evaluation());
  Film film(std::move(ffmpeg), arguments.out, format, scene->steps_per_second());
  const EpisodeStats score =
      playback.play(std::make_shared<Camera>(playback.evaluation().options, *scene, film));
  film.finish();
  report_rollout(arguments, score, with_commas(static_cast<double>(film.frames())) + " frames");
}

void write_trajectories(const Arguments& arguments, bool as_npz) {
  if (as_npz) check_writes_npz();
  const auto [arrays, score] = record_trajectories(arguments);
  if (as_npz) {
    save_npz(arguments.out, arrays);
  } else {
    save_safetensors(arguments.out, {arrays});
  }
  report_rollout(arguments, score,
                 with_commas(static_cast<double>(arrays.at("reward").numel())) + " steps");
}

/// The policy and the checkpoint are .safetensors files too.
void check_spares_runs(const std::filesystem::path& out) {
  bool is_wicks = false;
  try {
    is_wicks = exists(out) && load_safetensors(out).metadata.contains("wick.kind");
  } catch (const c10::ValueError&) {
    return;
  }
  if (is_wicks)
    throw InputError("--out: " + out.string() +
                     " holds a policy or a part of a run. Choose another name.");
}

}  // namespace

void rollout_command(const Arguments& given) {
  const std::string format =
      checked_output_format(given.out, {".npz", ".safetensors", ".gif", ".mp4"});
  const bool is_film = format == ".gif" || format == ".mp4";
  if (format == ".safetensors") check_spares_runs(given.out);
  Arguments arguments = given;
  const bool has_count = std::ranges::any_of(
      given.overrides, [](const std::string& each) { return each.starts_with("eval.episodes="); });
  if (arguments.episodes.empty() && !has_count) arguments.episodes = is_film ? "1" : "10";
  as_input([&] {
    if (!is_film) return write_trajectories(arguments, format == ".npz");
    write_film(arguments, format == ".gif" ? Film::Format::kGif : Film::Format::kMp4);
  });
}

}  // namespace wick::detail
