// The commands of the program, as calls.
#include <wick/bindings/python/native/native.h>

#include <wick/cli/detail/inputs.h>
#include <wick/cli/detail/one_run.h>
#include <wick/cli/detail/saved_policy.h>
#include <wick/config/detail/built_in.h>
#include <wick/envs/detail/gym_channel.h>
#include <wick/report/detail/metrics_csv.h>

#include <ATen/Parallel.h>

namespace wick::python {
namespace {

using Path = std::filesystem::path;

/// A Worker in this interpreter. It does the work as it is sent.
class HostedWorker final : public detail::GymChannel {
 public:
  explicit HostedWorker(nb::object worker) : worker_(std::move(worker)) {}
  ~HostedWorker() override {
    const nb::gil_scoped_acquire gil;
    worker_.reset();
  }

  void send(Request request, std::string_view payload) override {
    const nb::gil_scoped_acquire gil;
    const nb::object answer =
        worker_.attr("answer")(nb::bytes(&request, 1), nb::bytes(payload.data(), payload.size()));
    const auto [kind, reply] = nb::cast<std::pair<nb::bytes, nb::bytes>>(answer);
    kind_ = kind.c_str()[0];
    reply_.assign(reply.c_str(), reply.size());
  }

  void receive(std::string& out, c10::function_ref<void()> /*idle*/) override {
    check_reply(kind_, reply_);
    out += reply_;
  }

  void hang_up() override {
    const nb::gil_scoped_acquire gil;
    try {
      worker_.attr("close")();
    } catch (nb::python_error& error) {
      error.discard_as_unraisable(worker_);
    }
  }

 private:
  nb::object worker_;
  char kind_ = 0;
  std::string reply_;
};

/// One command, for a wick._caller.Caller, which has what would be on its command line.
class Command {
 public:
  explicit Command(nb::object caller)
      : caller_(std::move(caller)),
        printer_([this](const std::string& text) {
          const nb::gil_scoped_acquire gil;
          caller_.attr("write")(text_of(text));
        }),
        arguments{.registry = registry_,
                  .output = printer_,
                  .should_stop = [this] { return should_stop(); },
                  .overrides = nb::cast<std::vector<std::string>>(caller_.attr("overrides")),
                  .folder = nb::cast<Path>(caller_.attr("folder"))} {
    if (!nb::cast<bool>(caller_.attr("has_env"))) return;
    detail::add_hosted_envs(registry_, [this] {
      const nb::gil_scoped_acquire gil;
      return std::make_unique<HostedWorker>(caller_.attr("make_worker")());
    });
  }
  ~Command() {
    printer_.flush();
    if (at::get_num_threads() != torchs_threads_) at::set_num_threads(torchs_threads_);
  }
  Command(const Command&) = delete;
  Command& operator=(const Command&) = delete;

  Summary train(const detail::Recipe& recipe, bool resume) {
    Trainer& trainer = *recipe.trainer;
    {
      const nb::gil_scoped_acquire gil;
      caller_.attr("folder") = trainer.options().folder;
    }
    try {
      return detail::run_recipe(arguments, recipe, resume, [this](const Metrics& row) {
        const nb::gil_scoped_acquire gil;
        stops_ = nb::cast<bool>(caller_.attr("on_row")(row)) || stops_;
      });
    } catch (const std::exception&) {
      if (has_env_failed()) try_to_save(trainer);
      throw;
    }
  }

 private:
  /// Python also handles its signals here. Another thread may hold the GIL, so it seldom asks.
  bool should_stop() {
    const auto now = std::chrono::steady_clock::now();
    if (stops_ || now < next_question_) return stops_;
    next_question_ = now + std::chrono::milliseconds(100);
    const nb::gil_scoped_acquire gil;
    return stops_ = nb::cast<bool>(caller_.attr("should_stop")());
  }

  bool has_env_failed() const {
    const nb::gil_scoped_acquire gil;
    return !caller_.attr("host").attr("error").is_none();
  }

  /// An environment fails between updates, so the weights are whole.
  void try_to_save(Trainer& trainer) {
    try {
      trainer.save();
      printer_ << "saved at frame " << trainer.frames() << '\n';
    } catch (const std::exception&) {
      printer_ << "the run could not be saved, so it resumes from its last checkpoint\n";
    }
  }

  nb::object caller_;
  Registry registry_;
  Printer printer_;
  int torchs_threads_ = at::get_num_threads();
  std::chrono::steady_clock::time_point next_question_;
  bool stops_ = false;

 public:
  detail::Arguments arguments;
};

nb::dict score_of(const EpisodeStats& score) {
  nb::dict all;
  all["returns"] = score.returns;
  all["return_mean"] = score.return_mean;
  all["return_std"] = score.return_std;
  all["length_mean"] = score.length_mean;
  all["episodes_cut"] = score.cut;
  all["logged"] = score.logged;
  return all;
}

nb::dict summary_of(const Summary& summary) {
  nb::dict all;
  all["frames"] = summary.frames;
  all["updates"] = summary.updates;
  all["train_seconds"] = summary.train_seconds;
  all["stopped"] = summary.stopped;
  all["best_return"] = summary.best_return;
  all["score"] = score_of(summary.evaluation);
  return all;
}

/// The config is the file `name`, unless there is a `text`.
nb::dict train(nb::object caller, const Path& name, const std::optional<std::string>& text) {
  Command command(std::move(caller));
  command.arguments.config = name;
  return summary_of(without_gil([&] {
    const detail::Node document = detail::with_overrides(
        text ? detail::parse_document(*text, "config") : detail::load_document(name),
        command.arguments.overrides);
    const detail::NewFolder folder(command.arguments);
    return command.train(detail::recipe_to_start(command.arguments, document, folder.path()),
                         false);
  }));
}

nb::dict resume(nb::object caller) {
  Command command(std::move(caller));
  return summary_of(without_gil(
      [&] { return command.train(detail::recipe_to_resume(command.arguments), true); }));
}

void set_playback(detail::Arguments& arguments, bool best, bool explore,
                  const std::string& device) {
  arguments.best = best;
  arguments.explore = explore;
  arguments.device = device;
}

nb::dict evaluate(nb::object caller, bool best, bool explore, const std::string& device) {
  Command command(std::move(caller));
  set_playback(command.arguments, best, explore, device);
  return score_of(without_gil(
      [&] { return detail::Playback(command.arguments, command.arguments.folder).play(); }));
}

nb::dict record(nb::object caller, bool best, bool explore, const std::string& device) {
  Command command(std::move(caller));
  set_playback(command.arguments, best, explore, device);
  nb::dict arrays;
  for (const auto& [name, tensor] :
       without_gil([&] { return detail::record_trajectories(command.arguments).first; }))
    arrays[name.c_str()] = to_numpy(tensor);
  return arrays;
}

void rollout(nb::object caller, const Path& out, bool best, bool explore,
             const std::string& device) {
  Command command(std::move(caller));
  set_playback(command.arguments, best, explore, device);
  command.arguments.out = out;
  without_gil([&] { detail::rollout_command(command.arguments); });
}

void export_policy(nb::object caller, const Path& out, bool best, const std::string& agent,
                   const std::string& prefix) {
  Command command(std::move(caller));
  command.arguments.out = out;
  command.arguments.best = best;
  command.arguments.agent = agent;
  command.arguments.prefix = prefix;
  without_gil([&] { detail::export_command(command.arguments); });
}

std::vector<Metrics> read_metrics(const Path& file) {
  std::vector<Metrics> rows;
  detail::read_metrics_csv(file, [&](const Metrics& row) { rows.push_back(row); });
  return rows;
}

}  // namespace

void add_runs(nb::module_& module) {
  module.def("train", train, nb::arg(), nb::arg(), nb::arg().none())
      .def("resume", resume)
      .def("evaluate", evaluate)
      .def("record", record)
      .def("rollout", rollout)
      .def("export", export_policy)
      .def("read_metrics", read_metrics);
}

}  // namespace wick::python
