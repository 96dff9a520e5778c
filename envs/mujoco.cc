#include <wick/envs/mujoco.h>

#if WICK_HAS_MUJOCO
#include <dlfcn.h>

#include <algorithm>
#include <array>
#include <limits>

// MuJoCo's public log handler is the whole process's. This one is the calling thread's: MuJoCo
// exports it for its Python bindings, but leaves it out of its headers.
// NOLINTNEXTLINE(bugprone-reserved-identifier)
extern "C" mjfLogHandler _mjPRIVATE_setTlsLogHandler(mjfLogHandler handler);

namespace wick {
namespace {

/// While it lives, MuJoCo's errors on this thread are thrown, and nothing goes to MUJOCO_LOG.TXT.
class MujocoErrorScope {
 public:
  MujocoErrorScope() : previous_(_mjPRIVATE_setTlsLogHandler(handle)) {}
  ~MujocoErrorScope() { _mjPRIVATE_setTlsLogHandler(previous_); }
  MujocoErrorScope(const MujocoErrorScope&) = delete;
  MujocoErrorScope& operator=(const MujocoErrorScope&) = delete;

 private:
  static void handle(const mjLogMessage* message) {
    const char* const text = message->subject;
    TORCH_CHECK(message->level != mjLOG_ERROR, "MuJoCo failed: ", text);
    if (message->level != mjLOG_WARNING) return;
    TORCH_WARN_ONCE("MuJoCo's first warning; later ones are not shown: ", text);
  }

  mjfLogHandler previous_;
};

/// Loads the plugins that came with the MuJoCo library in use. Returns what to tell of it when a
/// model's plugin is missing.
std::string load_bundled_plugins() {
  Dl_info library{};
  if (dladdr(mj_versionString(), &library) == 0) return "MuJoCo's own plugins were not found.";
  std::error_code absent;
  const std::filesystem::path home =
      std::filesystem::weakly_canonical(library.dli_fname, absent).parent_path();
  // As laid out by MuJoCo's releases and conda, by a build from source, and by Python's package.
  for (const auto& folder :
       {home.parent_path() / "bin/mujoco_plugin", home / "mujoco_plugin", home / "plugin"}) {
    if (!is_directory(folder, absent)) continue;
    std::string report = "MuJoCo's own plugins are in " + folder.string() + ".";
    for (const auto& entry : std::filesystem::directory_iterator(folder, absent)) {
      if (entry.path().extension() == ".so" && !dlopen(entry.path().c_str(), RTLD_NOW))
        report += " One did not load: " + entry.path().filename().string() + ".";
    }
    return report;
  }
  return "MuJoCo's own plugins are not installed in " +
         (home.parent_path() / "bin/mujoco_plugin").string() + ".";
}

std::string plugin_advice(const std::string& report) {
  std::vector<std::string> names;
  for (int slot = 0; slot < mjp_pluginCount(); ++slot)
    names.emplace_back(mjp_getPluginAtSlot(slot)->name);
  std::ranges::sort(names);
  return c10::str("\nThe plugins are [", c10::Join(", ", names), "]. ", report,
                  " Put any other library there, or call mj_loadPluginLibrary first.");
}

/// mj_loadXML would do both steps, but it keeps the parsed model in a global.
mjModel* try_mjcf(decltype(&mj_parseXML) parse, const std::string& source, std::string& problem) {
  const MujocoErrorScope errors;
  std::array<char, 1024> text{};
  const std::unique_ptr<mjSpec, void (*)(mjSpec*)> parsed(
      parse(source.c_str(), nullptr, text.data(), static_cast<int>(text.size())), mj_deleteSpec);
  mjModel* const model = parsed ? mj_compile(parsed.get(), nullptr) : nullptr;
  if (!model) problem = parsed ? mjs_getError(parsed.get()) : text.data();
  return model;
}

std::shared_ptr<mjModel> compile_mjcf(decltype(&mj_parseXML) parse, const std::string& source,
                                      const std::string& title) {
  std::string problem;
  if (mjModel* const model = try_mjcf(parse, source, problem)) return {model, mj_deleteModel};
  // Not sooner: a program may have registered its own copies, and MuJoCo refuses a second.
  static const std::string report = load_bundled_plugins();
  mjModel* const model = try_mjcf(parse, source, problem);
  const bool lacks_plugin =
      problem.find("plugin") != std::string::npos && problem.find("not found") != std::string::npos;
  TORCH_CHECK_VALUE(model, "MuJoCo cannot load ", title, ": ", problem,
                    lacks_plugin ? plugin_advice(report) : "");
  return {model, mj_deleteModel};
}

Spec control_spec(const mjModel& model) {
  TORCH_CHECK_VALUE(model.nu > 0,
                    "The MuJoCo model has no actuators. Add some, or override spec() and act().");
  constexpr float kUnlimited = std::numeric_limits<float>::infinity();
  std::vector<float> low(model.nu, -kUnlimited), high(model.nu, kUnlimited);
  for (int64_t i = 0; i < model.nu; ++i) {
    if (!model.actuator_ctrllimited[i]) continue;
    low[i] = static_cast<float>(model.actuator_ctrlrange[2 * i]);
    high[i] = static_cast<float>(model.actuator_ctrlrange[2 * i + 1]);
  }
  return Spec::bounded({model.nu}, std::move(low), std::move(high));
}

bool has_warned(const mjData& data, std::initializer_list<mjtWarning> kinds) {
  return std::ranges::any_of(kinds, [&](mjtWarning kind) { return data.warning[kind].number > 0; });
}

}  // namespace

std::shared_ptr<mjModel> load_mjcf(const std::filesystem::path& path) {
  std::error_code unreadable;
  TORCH_CHECK_VALUE(std::filesystem::is_regular_file(path, unreadable), "There is no file \"",
                    path.string(), "\". Give the path of an MJCF model.");
  return compile_mjcf(mj_parseXML, path.string(), path.string());
}

std::shared_ptr<mjModel> parse_mjcf(const std::string& text) {
  return compile_mjcf(mj_parseXMLString, text, "the model");
}

MujocoEnv::MujocoEnv(std::shared_ptr<const mjModel> model, const MujocoOptions& options)
    : model_(std::move(model)), options_(options), data_(nullptr, mj_deleteData) {
  TORCH_CHECK_VALUE(model_, "The MuJoCo model is null. Make one with load_mjcf.");
  TORCH_CHECK_VALUE(options.frame_skip > 0, "frame_skip must be positive, found ",
                    options.frame_skip, ".");
  TORCH_CHECK_VALUE((model_->opt.enableflags & mjENBL_SLEEP) == 0,
                    "The MuJoCo model lets bodies sleep, which its saved state does not cover. "
                    "Remove the flag sleep=\"enable\".");
  const MujocoErrorScope errors;
  data_.reset(mj_makeData(model_.get()));
  TORCH_CHECK(data_, "MuJoCo could not allocate the simulation's data.");
}

EnvSpec MujocoEnv::spec() const {
  Spec action = control_spec(*model_);
  return {.observation = Spec::unbounded({model_->nq + model_->nv}),
          .action = std::move(action),
          .max_episode_steps = options_.max_episode_steps};
}

void MujocoEnv::reset(const ResetInput& in, EnvOutput& out) {
  const MujocoErrorScope errors;
  mj_resetData(model_.get(), data_.get());
  start(in);
  mj_forward(model_.get(), data_.get());
  observe(out);
}

void MujocoEnv::step(const StepInput& in, EnvOutput& out) {
  const MujocoErrorScope errors;
  act(in);
  out.discard = !simulate();
  if (out.discard) return;
  observe(out);
  score(in, out);
}

bool MujocoEnv::simulate() {
  for (int64_t i = 0; i < options_.frame_skip; ++i) mj_step(model_.get(), data_.get());
  // mj_step checks the state that it starts from, but not the one that it leaves.
  mj_checkPos(model_.get(), data_.get());
  mj_checkVel(model_.get(), data_.get());
  if (has_warned(*data_, {mjWARN_BADQPOS, mjWARN_BADQVEL, mjWARN_BADQACC, mjWARN_BADCTRL}))
    return false;
  TORCH_CHECK(!has_warned(*data_, {mjWARN_CONTACTFULL, mjWARN_CNSTRFULL}),
              "MuJoCo ran out of memory and dropped contacts or constraints. Raise "
              "<size memory=\"...\"/> in the model.");
  return true;
}

void MujocoEnv::act(const StepInput& in) {
  const std::span<const float> action = in.action.values();
  TORCH_CHECK_VALUE(std::ssize(action) == model_->nu, "The action has ", action.size(),
                    " numbers, and the model has ", model_->nu, " controls. Override act().");
  std::ranges::copy(action, data_->ctrl);
}

void MujocoEnv::observe(EnvOutput& out) {
  const std::span<float> row = out.observation();
  TORCH_CHECK_VALUE(std::ssize(row) == model_->nq + model_->nv, "The observation has ", row.size(),
                    " numbers, and qpos and qvel have ", model_->nq + model_->nv,
                    ". Override observe().");
  std::ranges::copy(qpos(), row.begin());
  std::ranges::copy(qvel(), row.begin() + model_->nq);
}

void MujocoEnv::expose(State& state) {
  const int64_t size = mj_stateSize(model_.get(), mjSTATE_INTEGRATION);
  const auto save = [this, size] {
    const torch::Tensor numbers = torch::empty({size}, torch::kDouble);
    mj_getState(model_.get(), data_.get(), numbers.data_ptr<double>(), mjSTATE_INTEGRATION);
    return NamedTensors{{"state", numbers}};
  };
  const auto prepare = [this, size](const NamedTensors& saved) -> std::function<void()> {
    TORCH_CHECK_VALUE(
        saved.size() == 1 && saved.contains("state") && saved.at("state").numel() == size,
        "The saved state does not have this MuJoCo model's ", size,
        " numbers. It was saved from another model or version of MuJoCo.");
    const torch::Tensor numbers = saved.at("state").cpu().to(torch::kDouble).contiguous();
    return [this, numbers] {
      const MujocoErrorScope errors;
      mj_resetData(model_.get(), data_.get());  // Forgets the warnings of an earlier episode.
      mj_setState(model_.get(), data_.get(), numbers.data_ptr<double>(), mjSTATE_INTEGRATION);
    };
  };
  state.add_custom("mujoco", {save, prepare});
}

}  // namespace wick
#endif
