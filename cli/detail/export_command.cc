// `wick export`
#include <wick/cli/detail/inputs.h>
#include <wick/cli/detail/saved_policy.h>
#include <wick/export/export.h>
#include <wick/modules/detail/members.h>
#include <wick/modules/policy_file.h>

namespace wick::detail {
namespace {

std::string as_identifier(std::string name) {
  const auto is_letter = [](char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); };
  std::ranges::replace_if(name, [&](char c) { return !is_letter(c) && (c < '0' || c > '9'); }, '_');
  return !name.empty() && is_letter(name[0]) ? name : "policy" + name;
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
        member_named(*policy, load_policy_spec(policy_file_of(arguments.folder, arguments.best)),
                     arguments.agent, "--agent");
    if (format == ".onnx") return export_onnx(out, *member.policy, member.spec);
    export_c_header(
        out, *member.policy, member.spec,
        {arguments.prefix.empty() ? as_identifier(out.stem().string()) : arguments.prefix});
  });
  arguments.output << "wrote " << out.string() << '\n';
}

}  // namespace wick::detail
