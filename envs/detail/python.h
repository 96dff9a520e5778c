#pragma once
#include <wick/envs/detail/child_process.h>

#include <filesystem>

// Wherever a Python is asked for, "" means $WICK_GYM_PYTHON, or else python3.
namespace wick::detail {

std::string python_program(const std::string& python);

/// Runs `python` with the options' arguments. Throws c10::ValueError if there is no such program.
ChildProcess start_python(const std::string& python, ChildOptions options);

/// The folder of that Python's gymnasium package. It is looked up once, and is not imported.
std::filesystem::path gymnasium_folder(const std::string& python);

}  // namespace wick::detail
