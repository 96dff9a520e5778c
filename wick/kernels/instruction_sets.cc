#include <wick/kernels/instruction_sets.h>

#include <wick/kernels/detail/targets.h>

#include <hwy/targets.h>

#include <stdexcept>

namespace wick::kernels {

std::string instruction_set() { return instruction_sets().front(); }

std::vector<std::string> instruction_sets() {
  std::vector<std::string> names;
  for (const int64_t target : hwy::SupportedAndGeneratedTargets()) {
    names.emplace_back(hwy::TargetName(target));
  }
  // Asking resets Highway's choice to all that the processor has; narrow it again.
  hwy::GetChosenTarget().DeInit();
  return names;
}

void force_instruction_set(const std::string& name) {
  hwy::SetSupportedTargetsForTest(0);
  if (name.empty()) return;
  for (const int64_t target : hwy::SupportedAndGeneratedTargets()) {
    if (name == hwy::TargetName(target)) {
      hwy::SetSupportedTargetsForTest(target);
      return;
    }
  }
  throw std::invalid_argument("This machine has no instruction set named " + name + ".");
}

}  // namespace wick::kernels
