#include <wick/cli/main.h>

#include <wick/cli/detail/commands.h>
#include <wick/cli/detail/plot_command.h>
#include <wick/config/detail/document.h>
#include <wick/config/detail/spelling.h>
#include <wick/config/registry.h>
#include <wick/core/detail/memory.h>
#include <wick/kernels/instruction_sets.h>
#include <wick/trainers/detail/signals.h>
#include <wick/version.h>

#include <c10/util/Exception.h>
#include <CLI/CLI.hpp>

#include <iostream>

namespace wick {
namespace {

constexpr int kFailure = 1, kBadInput = 2;

void choose_instruction_set() {
  try {
    kernels::force_instruction_set_from_environment();
  } catch (const std::invalid_argument& error) {
    throw detail::InputError(error.what());
  }
}

std::string argument_advice(CLI::App& app, const std::string& unexpected) {
  if (!app.get_subcommands().empty()) {
    const CLI::App& command = *app.get_subcommands()[0];
    if (command.get_option_no_throw("overrides"))
      return "Config keys are set as key=value, such as seed=2.";
    return command.get_name() + " takes no config keys. Its --help lists what it does take.";
  }
  std::vector<std::string> names;
  for (const CLI::App* command : app.get_subcommands([](const CLI::App*) { return true; }))
    names.push_back(command->get_name());
  const auto guess = detail::nearest_name(unexpected, names, true);
  return (guess ? "Did you mean \"" + *guess + "\"? " : "") + "The commands are " +
         c10::Join(", ", names) + ".";
}

void add_commands(CLI::App& app, detail::Arguments& arguments, detail::PlotArguments& plot) {
  const auto add_config = [&](CLI::App* command) {
    command->add_option("config", arguments.config, "A YAML file, such as one in examples/configs")
        ->type_name("FILE")
        ->required();
    command
        ->add_option("overrides", arguments.overrides,
                     "Changes to it, such as seed=2 optimizer.lr=3e-4")
        ->type_name("KEY=VALUE")
        ->allow_extra_args()
        ->expected(0, -1);
    return command;
  };
  CLI::App* train = add_config(app.add_subcommand("train", "Train an agent from a config"));
  train->callback([&] { detail::train_command(arguments); })
      ->add_option("--out", arguments.folder,
                   "A new folder for the run (default: runs/<config name>)")
      ->type_name("DIR");
  add_config(
      app.add_subcommand("check", "Check a config, and print it with its defaults filled in"))
      ->callback([&] { detail::check_command(arguments); });
  const auto add_folder = [&](CLI::App* command) {
    command->add_option("folder", arguments.folder, "The folder of a run")
        ->type_name("DIR")
        ->required();
    return command;
  };
  CLI::App* resume = add_folder(
      app.add_subcommand("resume", "Continue a run, or a set of seeds, from its checkpoint"));
  resume->callback([&] { detail::resume_command(arguments); })
      ->add_option("overrides", arguments.overrides,
                   "Changes, such as total_frames=2e5 device=cuda")
      ->type_name("KEY=VALUE");
  CLI::Option* seeds =
      train
          ->add_option("--seeds", arguments.seeds,
                       "Train each of these in DIR/seed_N, such as 1-5 or 1,3,7")
          ->type_name("LIST")
          ->check([](const std::string& list) { return list.empty() ? "the list is empty" : ""; });
  for (CLI::App* command : {train, resume}) {
    CLI::Option* jobs =
        command
            ->add_option("--jobs", arguments.jobs,
                         "Seeds to run at once (default: what the cores or devices allow)")
            ->type_name("N");
    CLI::Option* devices =
        command
            ->add_option("--devices", arguments.devices,
                         "Devices to spread the seeds over, such as cuda:0,cuda:1")
            ->type_name("LIST");
    if (command != train) continue;
    jobs->needs(seeds);
    devices->needs(seeds);
  }
  CLI::App* eval =
      add_folder(app.add_subcommand("eval", "Score a run's saved policy on fresh environments"));
  eval->callback([&] { detail::eval_command(arguments); });
  eval->add_option("overrides", arguments.overrides,
                   "Changes, such as seed=2 env.max_episode_steps=500")
      ->type_name("KEY=VALUE");
  eval->add_option("--episodes", arguments.episodes, "How many (default: the run's eval.episodes)")
      ->type_name("N");
  eval->add_option("--device", arguments.device, "Where the policy runs (default: cpu)")
      ->type_name("D");
  constexpr const char* kBest = "Use the best policy of the periodic evaluations, not the last";
  eval->add_flag("--best", arguments.best, kBest);

  CLI::App* ship =
      add_folder(app.add_subcommand("export", "Write a run's policy as ONNX or as a C header"));
  ship->callback([&] { detail::export_command(arguments); });
  ship->add_option("--out", arguments.out, "The file to write")
      ->type_name("FILE.onnx|FILE.h")
      ->required();
  ship->add_option("--prefix", arguments.prefix,
                   "What the header's names start with (default: its own)")
      ->type_name("NAME");
  ship->add_flag("--best", arguments.best, kBest);

  CLI::App* draw =
      app.add_subcommand("plot", "Draw learning curves, with the median and spread of seeds");
  draw->callback([&] { detail::plot_command(plot); });
  draw->add_option("folders", plot.folders, "Runs, or folders of runs")
      ->type_name("DIR")
      ->required();
  draw->add_option("--out", plot.out, "The file to write")->type_name("FILE.svg")->required();
  draw->add_option("--metric", plot.metric, "A column of metrics.csv (default: episode_return)")
      ->type_name("NAME");
  draw->add_option("--title", plot.title, "The heading")->type_name("TEXT");

  CLI::App* list =
      app.add_subcommand("list", "List the names that a config can use, or one's options");
  list->callback([&] { detail::list_command(arguments); });
  list->add_option("name", arguments.name, "A loss, environment, section or other name")
      ->type_name("NAME");
  list->add_flag("--markdown", arguments.markdown,
                 "Print every key, or NAME's, as Markdown tables");

  // A shell leaves the ~ in --out=~/runs alone.
  for (CLI::App* command : app.get_subcommands([](const CLI::App*) { return true; })) {
    for (const char* path : {"config", "folder", "folders", "--out"}) {
      if (CLI::Option* option = command->get_option_no_throw(path))
        option->transform(detail::expand_home);
    }
  }
}

/// A run's results are in its folder, but those of the other commands are what they print.
void check_output_written(const CLI::App& app) {
  if (app.got_subcommand("train") || app.got_subcommand("resume") || std::cout.flush()) return;
  throw std::system_error(errno, std::generic_category(), "Could not write to standard output");
}

}  // namespace

int main(int argc, const char* const* argv) { return main(argc, argv, Registry()); }

int main(int argc, const char* const* argv, const Registry& registry) {
  const std::string program =
      argc > 0 ? std::filesystem::path(argv[0]).filename().string() : "wick";
  const auto report = [&](const std::string& message, int status) {
    std::cerr << program << ": " << message << '\n';
    return status;
  };
  CLI::App app("Reinforcement learning on LibTorch.", program);
  detail::Arguments arguments{registry, program};
  detail::PlotArguments plot;
  try {
    detail::restore_signals();
    choose_instruction_set();
    app.set_version_flag("--version", WICK_VERSION);
    app.require_subcommand(0, 1);
    add_commands(app, arguments, plot);
    app.parse(argc, argv);
    check_output_written(app);
    if (!app.get_subcommands().empty()) return 0;
    std::cerr << app.help();
    return kBadInput;
  } catch (const CLI::ParseError& error) {
    if (app.exit(error) == 0) return 0;
    const std::vector<std::string> extra = app.remaining(true);
    if (!extra.empty()) std::cerr << argument_advice(app, extra[0]) << '\n';
    return kBadInput;
  } catch (const detail::InputError& error) {
    return report(error.what(), kBadInput);
  } catch (const c10::Error& error) {
    return report(detail::out_of_memory_text(error).value_or(error.what_without_backtrace()),
                  kFailure);
  } catch (const std::exception& error) {
    return report(detail::out_of_memory_text(error).value_or(error.what()), kFailure);
  }
}

}  // namespace wick
