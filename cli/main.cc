#include <wick/cli/main.h>

#include <wick/cli/detail/commands.h>
#include <wick/cli/detail/inputs.h>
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

using detail::Arguments;

CLI::App* add_config(CLI::App* command, Arguments& arguments, const char* overrides) {
  command
      ->add_option("config", arguments.config,
                   "A YAML file, or the name of a recipe, such as ppo_cartpole")
      ->type_name("FILE")
      ->transform(detail::config_or_recipe)
      ->required();
  command->add_option("overrides", arguments.overrides, overrides)
      ->type_name("KEY=VALUE")
      ->allow_extra_args()
      ->expected(0, -1);
  return command;
}

CLI::App* add_folder(CLI::App* command, Arguments& arguments) {
  command->add_option("folder", arguments.folder, "The folder of a run")
      ->type_name("DIR")
      ->required();
  return command;
}

std::string refuse_empty(const std::string& text) {
  return text.empty() ? "the list is empty" : "";
}

/// They need the option `seeds`, if that is given.
void add_placement(CLI::App* command, Arguments& arguments, CLI::Option* seeds = nullptr) {
  CLI::Option* jobs = command
                          ->add_option("--jobs", arguments.jobs,
                                       "Runs at once (default: what the cores or devices allow)")
                          ->type_name("N");
  CLI::Option* devices = command
                             ->add_option("--devices", arguments.devices,
                                          "Devices to spread the runs over, such as cuda:0,cuda:1")
                             ->type_name("LIST");
  if (!seeds) return;
  jobs->needs(seeds);
  devices->needs(seeds);
}

void add_training_commands(CLI::App& app, Arguments& arguments) {
  constexpr const char* kChanges = "Changes to it, such as seed=2 optimizer.lr=3e-4";
  CLI::App* train =
      add_config(app.add_subcommand("train", "Train an agent from a config"), arguments, kChanges);
  train->callback([&] { detail::train_command(arguments); })
      ->add_option("--out", arguments.folder,
                   "A new folder for the run (default: runs/<config name>)")
      ->type_name("DIR");
  CLI::Option* seeds = train
                           ->add_option("--seeds", arguments.seeds,
                                        "Train each of these in DIR/seed_N, such as 1-5 or 1,3,7")
                           ->type_name("LIST")
                           ->check(refuse_empty);
  add_placement(train, arguments, seeds);

  add_config(
      app.add_subcommand("check", "Check a config, and print it with its defaults filled in"),
      arguments, kChanges)
      ->callback([&] { detail::check_command(arguments); });

  CLI::App* resume = add_folder(
      app.add_subcommand("resume", "Continue a run, a set of seeds or a sweep"), arguments);
  resume->callback([&] { detail::resume_command(arguments); })
      ->add_option("overrides", arguments.overrides,
                   "Changes, such as total_frames=2e5 device=cuda")
      ->type_name("KEY=VALUE");
  add_placement(resume, arguments);

  CLI::App* sweep = add_config(
      app.add_subcommand("sweep", "Train a config with many settings, and rank them"), arguments,
      "Values to try, as in loss.gamma=[0.9,0.99]; with --random also ranges, as in "
      "loss.gamma=0.9..1 or optimizer.lr=log:1e-4..1e-2; or plain changes");
  sweep->callback([&] { detail::sweep_command(arguments); })
      ->add_option("--out", arguments.folder, "A new folder for it (default: runs/<config name>)")
      ->type_name("DIR");
  sweep->add_option("--seeds", arguments.seeds, "Train each setting with these, such as 1-3")
      ->type_name("LIST")
      ->check(refuse_empty);
  sweep
      ->add_option("--random", arguments.random,
                   "Draw this many settings, instead of the whole grid")
      ->type_name("N");
  sweep->add_flag("--keep-all", arguments.keep_all, "Do not stop hopeless trials early");
  add_placement(sweep, arguments);
}

constexpr const char* kBestHelp = "Use the best policy of the periodic evaluations, not the last";

CLI::App* add_playback(CLI::App* command, Arguments& arguments, const char* episodes) {
  add_folder(command, arguments)
      ->add_option(
          "overrides", arguments.overrides,
          "Changes to the seed or the environment, such as seed=2 env.max_episode_steps=500")
      ->type_name("KEY=VALUE");
  command->add_option("--episodes", arguments.episodes, episodes)->type_name("N");
  command->add_option("--device", arguments.device, "Where the policy runs (default: cpu)")
      ->type_name("D");
  command->add_flag("--best", arguments.best, kBestHelp);
  command->add_flag("--explore", arguments.explore,
                    "Act as at the end of training, with randomness");
  return command;
}

void add_policy_commands(CLI::App& app, Arguments& arguments) {
  add_playback(app.add_subcommand("eval", "Score a run, or a set of seeds, in fresh environments"),
               arguments, "How many (default: the run's eval.episodes)")
      ->callback([&] { detail::eval_command(arguments); })
      ->add_flag("--json", arguments.json, "Print the result as JSON");

  add_playback(app.add_subcommand("rollout", "Write a policy's episodes as trajectories or a film"),
               arguments, "How many (default: 10, or 1 for a film)")
      ->callback([&] { detail::rollout_command(arguments); })
      ->add_option("--out", arguments.out, "The file to write")
      ->type_name("FILE.npz|.safetensors|.gif|.mp4")
      ->required();

  CLI::App* ship = add_folder(
      app.add_subcommand("export", "Write a run's policy as ONNX or as a C header"), arguments);
  ship->callback([&] { detail::export_command(arguments); });
  ship->add_option("--out", arguments.out, "The file to write")
      ->type_name("FILE.onnx|FILE.h")
      ->required();
  ship->add_option("--prefix", arguments.prefix,
                   "What the header's names start with (default: its own)")
      ->type_name("NAME");
  ship->add_option("--agent", arguments.agent, "Of several agents: the group or the agent to write")
      ->type_name("NAME");
  ship->add_flag("--best", arguments.best, kBestHelp);
}

void add_match_command(CLI::App& app, Arguments& arguments) {
  CLI::App* match =
      app.add_subcommand("match", "Play runs of several agents against each other, and rate them");
  match->callback([&] { detail::match_command(arguments); });
  match
      ->add_option("players", arguments.players,
                   "Two or more runs, or opponents such as random; and changes, such as seed=2")
      ->type_name("DIR")
      ->required();
  match
      ->add_option("--games", arguments.games,
                   "For each pair, shared among the seats (default: 100)")
      ->type_name("N");
  match->add_option("--device", arguments.device, "Where the policies run (default: cpu)")
      ->type_name("D");
  match->add_flag("--best", arguments.best, kBestHelp);
  match->add_flag("--explore", arguments.explore,
                  "Draw each action from the policy, instead of taking its best");
  match->add_flag("--json", arguments.json, "Print the result as JSON");
}

void add_commands(CLI::App& app, Arguments& arguments, detail::PlotArguments& plot) {
  add_training_commands(app, arguments);
  add_policy_commands(app, arguments);
  add_match_command(app, arguments);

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
  const bool trains =
      app.got_subcommand("train") || app.got_subcommand("resume") || app.got_subcommand("sweep");
  if (trains || std::cout.flush()) return;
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
  detail::Arguments arguments{
      .registry = registry, .program = program, .should_stop = detail::stop_requested};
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
