#pragma once
#include <string>
#include <vector>

namespace wick::kernels {

/// The instruction set that the kernels run on, such as "AVX2".
std::string instruction_set();

/// Every set that is both compiled in and present, widest first.
std::vector<std::string> instruction_sets();

/// For tests and benchmarks: makes the whole process use one of `instruction_sets()`, or the
/// widest again if `name` is empty.
void force_instruction_set(const std::string& name);

}  // namespace wick::kernels
