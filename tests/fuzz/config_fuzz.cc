#include <wick/config/config.h>
#include <wick/config/detail/document.h>

#include <cstdint>

namespace wick::detail {
namespace {

/// Reads a key of every kind, and returns the resolved config.
std::string resolve(Node document) {
  const Config root(std::move(document));
  int64_t frames = 100;
  bool fast = true;
  std::string device = "cpu";
  std::vector<int64_t> hidden = {64};
  double lr = 1e-3;
  std::optional<double> norm;
  std::optional<int64_t> size;
  std::optional<Schedule> schedule;
  root.read("total_frames", frames);
  root.read("fast_path", fast);
  root.read("device", device);
  root.section("network").overrides("actor").read("hidden", hidden);
  root.section("network").read("hidden", hidden);
  root.section("trainer").read("minibatch_size", size);
  root.section("optimizer").read_scheduled("lr", lr, schedule, frames, kNotNegative);
  root.section("optimizer").read("max_grad_norm", norm, kPositive);
  root.section("loss").pick("name", {"clip_ppo", "a2c", "sac"});
  return to_yaml(root.finish());
}

}  // namespace
}  // namespace wick::detail

// Any text gives a config or an InputError. What follows a byte 1 is an override.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace wick::detail;
  const std::string_view text(reinterpret_cast<const char*>(data), size);
  const size_t split = text.find('\1');
  try {
    Node document = parse_document(text.substr(0, split), "fuzz.yaml");
    if (split != std::string_view::npos)
      apply_override(document, std::string(text.substr(split + 1)));
    resolve(std::move(document));
  } catch (const InputError&) {  // NOLINT(bugprone-empty-catch)
  }
  return 0;
}
