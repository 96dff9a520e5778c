// `wick list`: the names that a config can use, and their keys.
#include <wick/cli/detail/commands.h>
#include <wick/config/detail/document.h>
#include <wick/config/detail/key_groups.h>
#include <wick/config/detail/spelling.h>

#include <iomanip>
#include <iostream>

namespace wick::detail {
namespace {

const std::map<std::string, std::string>& kind_headings() {
  static const std::map<std::string, std::string> headings = {
      {"section", "Sections"},
      {"environment", "Environments (env.name)"},
      {"loss", "Losses (loss.name)"},
      {"network", "Networks (network.name)"},
      {"estimator", "Estimators (estimator.name)"},
      {"optimizer", "Optimizers (optimizer.name)"},
      {"sampler", "Samplers (replay.sampler.name)"},
      {"opponent", "Opponents (self_play.opponents, eval.opponent)"},
      {"hook", "Hooks (hooks.<name>)"}};
  return headings;
}

void print_names(const std::vector<KeyGroup>& groups, const std::string& program) {
  std::string kind;
  std::vector<std::string> sections;
  for (const KeyGroup& group : groups) {
    if (group.kind == "section") {
      if (std::ranges::count(sections, group.name) == 0) sections.push_back(group.name);
      continue;
    }
    if (group.kind != kind)
      std::cout << (kind.empty() ? "" : "\n") << kind_headings().at(group.kind) << '\n';
    kind = group.kind;
    std::cout << "  " << std::left << std::setw(25) << group.name << ' ' << group.summary << '\n';
  }
  std::cout << "\n`" << program
            << " list NAME` gives the keys of any of these, or of a section:\n  "
            << c10::Join(", ", sections) << '\n';
}

void print_keys(const KeyGroup& group) {
  std::cout << group.name << " (" << group.kind << ")" << (group.summary.empty() ? "" : ": ")
            << group.summary << '\n';
  if (group.options.empty()) std::cout << "  It lists no keys of its own.\n";
  for (const OptionInfo& option : group.options) {
    std::cout << "\n  " << group.prefix << option.name << " = " << option.default_value
              << "\n      " << option.help << "\n      Takes " << option.allowed << ".\n";
  }
}

/// Text that Markdown will show as it is, in a table too.
std::string markdown_text(const std::string& text) {
  std::string escaped;
  for (const char c : text) {
    if (std::string_view("|<>*\\$").find(c) != std::string_view::npos) escaped += '\\';
    escaped += c == '\n' ? ' ' : c;
  }
  return escaped;
}

void print_markdown(const std::vector<KeyGroup>& groups) {
  std::cout << "# Config keys\n\nEach table is printed from the field tables by `wick list "
               "--markdown`. For one of them,\n"
               "run `wick list NAME`. A section takes its own keys, and those of the name that it "
               "picks.\n";
  std::string kind;
  for (const KeyGroup& group : groups) {
    if (group.kind != kind)
      std::cout << "\n## " << markdown_text(kind_headings().at(group.kind)) << '\n';
    kind = group.kind;
    std::cout << "\n### `" << group.name << '`' << (group.summary.empty() ? "" : ": ")
              << markdown_text(group.summary) << '\n';
    if (!group.options.empty())
      std::cout << "\n| Key | Default | Takes | Meaning |\n|---|---|---|---|\n";
    for (const OptionInfo& option : group.options) {
      std::cout << "| `" << group.prefix << option.name << "` | "
                << markdown_text(option.default_value) << " | " << markdown_text(option.allowed)
                << " | " << markdown_text(option.help) << " |\n";
    }
  }
}

/// A name that ends in a colon stands for every name that starts with it.
std::vector<KeyGroup> groups_named(const std::vector<KeyGroup>& groups, const std::string& name,
                                   const std::string& program) {
  const std::string wanted = lower_case(name);
  std::vector<KeyGroup> found;
  std::vector<std::string> names;
  for (const KeyGroup& group : groups) {
    const std::string own = lower_case(group.name);
    if (own == wanted || (own.ends_with(':') && (wanted + ":").starts_with(own)))
      found.push_back(group);
    names.push_back(group.name);
  }
  if (!found.empty()) return found;
  const std::optional<std::string> guess = nearest_name(name, names, true);
  throw InputError(c10::str("nothing is named \"", name, "\". ",
                            guess ? "Did you mean \"" + *guess + "\"? " : "", "`", program,
                            " list` shows the names."));
}

}  // namespace

void list_command(const Arguments& arguments) {
  std::vector<KeyGroup> groups = key_groups(arguments.registry);
  if (!arguments.name.empty()) groups = groups_named(groups, arguments.name, arguments.program);
  if (arguments.markdown) return print_markdown(groups);
  if (arguments.name.empty()) return print_names(groups, arguments.program);
  for (const KeyGroup& group : groups) {
    if (&group != groups.data()) std::cout << '\n';
    print_keys(group);
  }
}

}  // namespace wick::detail
