// `wick export`
#include <wick/cli/detail/inputs.h>
#include <wick/cli/detail/saved_policy.h>
#include <wick/export/export.h>
#include <wick/modules/detail/members.h>
#include <wick/modules/policy_file.h>

#include <iostream>

namespace wick::detail {
namespace {

std::string as_identifier(std::string name) {
  const auto is_letter = [](char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); };
  std::ranges::replace_if(name, [&](char c) { return !is_letter(c) && (c < '0' || c > '9'); }, '_');
  return !name.empty() && is_letter(name[0]) ? name : "policy" + name;
}

/// The policy that --agent names. It may be left out if there is only one.
Member chosen_member(Policy& policy, const EnvSpec& spec, const std::string& name) {
  TORCH_CHECK_VALUE(spec.agents || name.empty(),
                    "--agent applies only to a run of several agents.");
  const std::vector<Member> members = members_of(policy, spec);
  if (name.empty() && members.size() == 1) return members[0];
  std::string group;
  for (int64_t agent = 0; agent < spec.agents->count(); ++agent) {
    if (spec.agents->name_of(agent) == name)
      group = spec.agents->groups[spec.agents->group_of(agent)].name;
  }
  std::vector<std::string> names;
  for (const Member& member : members) {
    if (member.name == name || member.name == group) return member;
    names.push_back(member.name);
  }
  throw InputError(
      c10::str(name.empty() ? "An export is of one policy" : "No policy is named " + name,
               ", and this run has ", c10::Join(", ", names), ". Name one with --agent."));
}

}  // namespace

void export_command(const Arguments& arguments) {
  const std::filesystem::path out = arguments.out;
  const std::string format = checked_output_format(out, {".onnx", ".h"});
  if (format != ".h" && !arguments.prefix.empty())
    throw InputError("--prefix applies only to a C header.");

  const auto policy = load_run_policy(arguments, arguments.folder);
  as_input([&] {
    const Member member =
        chosen_member(*policy, load_policy_spec(policy_file_of(arguments.folder, arguments.best)),
                      arguments.agent);
    if (format == ".onnx") return export_onnx(out, *member.policy, member.spec);
    export_c_header(
        out, *member.policy, member.spec,
        {arguments.prefix.empty() ? as_identifier(out.stem().string()) : arguments.prefix});
  });
  std::cout << "wrote " << out.string() << '\n';
}

}  // namespace wick::detail
