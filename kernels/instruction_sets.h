#pragma once
#include <string>
#include <vector>

namespace wick::kernels {

/// The instruction set that the kernels run on, such as "AVX2".
std::string instruction_set();

/// Every set that is both compiled in and present, widest first; or only the one that is forced.
std::vector<std::string> instruction_sets();

/// For programs, before they start threads: makes the whole process use this set, named in any
/// letter case, or the widest again if `name` is empty. If the machine lacks it, this throws
/// std::invalid_argument and changes nothing.
void force_instruction_set(const std::string& name);

/// Forces the set that WICK_INSTRUCTION_SET names, if it names one.
void force_instruction_set_from_environment();

}  // namespace wick::kernels
