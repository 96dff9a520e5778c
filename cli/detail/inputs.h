#pragma once
// Reading the files that a command names.
#include <wick/config/detail/document.h>

#include <c10/util/Exception.h>

namespace wick::detail {

Node read_config(const std::filesystem::path& path, const std::vector<std::string>& overrides);
/// The same for one that Wick wrote, which keeps its edition.
Node read_saved_config(const std::filesystem::path& path,
                       const std::vector<std::string>& overrides);
Node read_run_config(const std::filesystem::path& folder,
                     const std::vector<std::string>& overrides);

/// Runs `read`, in which the library's errors are about files or devices that the user named.
template <class Read>
auto as_input(Read read) {
  try {
    return read();
  } catch (const c10::ValueError& error) {
    throw InputError(error.msg());
  }
}

}  // namespace wick::detail
