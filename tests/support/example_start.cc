// Linked into the tests' copies of the examples, so that WICK_INSTRUCTION_SET reaches them too.
#include <wick/kernels/instruction_sets.h>

namespace {

[[gnu::constructor]] void before_main() { wick::kernels::force_instruction_set_from_environment(); }

}  // namespace
