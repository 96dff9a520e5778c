#include <wick/kernels/instruction_sets.h>

#include <wick/kernels/detail/targets.h>

#include <hwy/targets.h>

#include <algorithm>
#include <cctype>
#include <cstdlib>
#include <stdexcept>

namespace wick::kernels {
namespace {

std::string target_name(int64_t target) {
  if (target == HWY_NEON_WITHOUT_AES) return "NEON";
  return target == HWY_AVX3 ? "AVX-512" : hwy::TargetName(target);
}

bool equal_ignoring_case(const std::string& a, const std::string& b) {
  const auto upper = [](unsigned char letter) { return std::toupper(letter); };
  return std::ranges::equal(a, b, {}, upper, upper);
}

}  // namespace

std::string instruction_set() { return instruction_sets().front(); }

std::vector<std::string> instruction_sets() {
  std::vector<std::string> names;
  for (const int64_t target : hwy::SupportedAndGeneratedTargets()) {
    names.push_back(target_name(target));
  }
  // Asking resets Highway's choice to all that the processor has; narrow it again.
  hwy::GetChosenTarget().DeInit();
  return names;
}

void force_instruction_set(const std::string& name) {
  const int64_t before = hwy::SupportedTargets();
  hwy::SetSupportedTargetsForTest(0);
  if (name.empty()) return;
  std::string present;
  for (const int64_t target : hwy::SupportedAndGeneratedTargets()) {
    if (equal_ignoring_case(name, target_name(target))) {
      hwy::SetSupportedTargetsForTest(target);
      return;
    }
    present += (present.empty() ? "" : ", ") + target_name(target);
  }
  hwy::SetSupportedTargetsForTest(before);
  throw std::invalid_argument("This machine has no instruction set named \"" + name +
                              "\". It has " + present + ".");
}

void force_instruction_set_from_environment() {
  // NOLINTNEXTLINE(concurrency-mt-unsafe): no other thread yet.
  const char* name = std::getenv("WICK_INSTRUCTION_SET");
  if (!name || *name == '\0') return;
  try {
    force_instruction_set(name);
  } catch (const std::invalid_argument& error) {
    throw std::invalid_argument(std::string("WICK_INSTRUCTION_SET: ") + error.what());
  }
}

}  // namespace wick::kernels
