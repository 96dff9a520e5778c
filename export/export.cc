#include <wick/export/export.h>
#include <wick/version.h>

#include <wick/core/detail/file.h>
#include <wick/export/detail/c_text.h>
#include <wick/export/detail/c_writer.h>
#include <wick/export/detail/onnx_writer.h>
#include <wick/export/detail/policy_graph.h>

#include <set>

namespace wick {

#if WICK_HAS_ONNX
void export_onnx(const std::filesystem::path& path, const Policy& policy, const EnvSpec& spec) {
  const detail::ir::Graph graph = detail::ir::policy_graph(policy, spec);
  std::set<std::string> names;
  for (const detail::ir::Port& port : graph.ports()) {
    TORCH_CHECK_VALUE(names.insert(port.name).second, "An ONNX model needs a name for each input ",
                      "and output, and two are called \"", port.name, "\". Rename one key.");
  }
  detail::write_file(path, detail::ir::onnx_model(graph));
}
#else
void export_onnx(const std::filesystem::path& /*path*/, const Policy& /*policy*/,
                 const EnvSpec& /*spec*/) {
  TORCH_CHECK_VALUE(false, "This Wick was built without ONNX. Install libonnx and build again, ",
                    "or export a C header.");
}
#endif

void export_c_header(const std::filesystem::path& path, const Policy& policy, const EnvSpec& spec,
                     const CHeaderOptions& options) {
  TORCH_CHECK_VALUE(detail::ir::is_c_identifier(options.prefix), "The prefix \"", options.prefix,
                    "\" is not a C identifier. Use ASCII letters, digits and underscores, and do ",
                    "not begin with a digit.");
  for (size_t i = 0; i < spec.action.counts().size(); ++i) {
    const int64_t start = spec.action.starts()[i];
    TORCH_CHECK_VALUE(start > INT32_MIN && start + spec.action.counts()[i] <= INT32_MAX,
                      "A C header gives each choice as an int, which cannot hold ", spec.action,
                      ". Export it to ONNX.");
  }
  const detail::ir::Graph graph = detail::ir::policy_graph(policy, spec);

  detail::write_file(path, detail::ir::c_header(graph, options.prefix));
}

}  // namespace wick
