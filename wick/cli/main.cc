#include <wick/cli/main.h>

#include <wick/cli/detail/commands.h>
#include <wick/cli/detail/document.h>
#include <wick/cli/detail/spelling.h>
#include <wick/version.h>

#include <c10/util/Exception.h>
#include <CLI/CLI.hpp>

#include <iostream>

namespace wick {
namespace {

constexpr int kFailure = 1, kBadInput = 2;

int report(const char* message, int status) {
  std::cerr << "wick: " << message << '\n';
  return status;
}

std::string argument_advice(CLI::App& app, const std::string& unexpected) {
  if (!app.get_subcommands().empty()) return "Config keys are set as key=value, such as seed=2.";
  std::vector<std::string> names;
  for (const CLI::App* command : app.get_subcommands([](const CLI::App*) { return true; }))
    names.push_back(command->get_name());
  const auto guess = detail::nearest_name(unexpected, names, true);
  return (guess ? "Did you mean \"" + *guess + "\"? " : "") + "The commands are " +
         c10::Join(", ", names) + ".";
}

void add_commands(CLI::App& app, detail::Arguments& arguments) {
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
  add_config(app.add_subcommand("train", "Train an agent from a config"))
      ->callback([&] { detail::train_command(arguments); })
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
  add_folder(app.add_subcommand("resume", "Continue a run from its checkpoint"))
      ->callback([&] { detail::resume_command(arguments); })
      ->add_option("overrides", arguments.overrides,
                   "Changes, such as total_frames=2e5 device=cuda")
      ->type_name("KEY=VALUE");
  CLI::App* eval =
      add_folder(app.add_subcommand("eval", "Score a run's saved policy on fresh environments"));
  eval->callback([&] { detail::eval_command(arguments); });
  eval->add_option("--episodes", arguments.episodes, "How many (default: the run's eval.episodes)")
      ->type_name("N");
  eval->add_option("--device", arguments.device, "Where the policy runs (default: cpu)")
      ->type_name("D");
  app.add_subcommand("list", "List the names that a config can use")
      ->callback(detail::list_command);
}

}  // namespace

int main(int argc, const char* const* argv) {
  CLI::App app("Reinforcement learning on LibTorch.", "wick");
  detail::Arguments arguments;
  try {
    app.set_version_flag("--version", WICK_VERSION);
    app.require_subcommand(0, 1);
    add_commands(app, arguments);
    app.parse(argc, argv);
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
    return report(error.what_without_backtrace(), kFailure);
  } catch (const std::bad_alloc&) {
    return report("Out of memory. Choose smaller networks, batches or buffers.", kFailure);
  } catch (const std::exception& error) {
    return report(error.what(), kFailure);
  }
}

}  // namespace wick
