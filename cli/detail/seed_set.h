#pragma once
// Several seeds of one recipe, each in a process and a folder of its own.
#include <wick/cli/detail/commands.h>

#include <filesystem>

namespace wick::detail {

void train_seeds(const Arguments& arguments, const std::filesystem::path& folder);
bool is_seed_set(const std::filesystem::path& folder);
/// Finishes the seeds that have not finished.
void resume_seeds(const Arguments& arguments);

}  // namespace wick::detail
