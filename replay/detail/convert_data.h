#pragma once
#include <wick/core/safetensors.h>

#include <optional>

namespace wick::detail {

/// The folder with Minari's own files, if `path` is such a data set or one of those files.
std::optional<std::filesystem::path> minari_folder(const std::filesystem::path& path);

/// The arrays of a .npz file, a CSV file or a Minari data set, as convert_data.py gives them.
/// Nothing for a path of another kind.
std::optional<Safetensors> convert_data(const std::filesystem::path& path,
                                        const std::string& python);

}  // namespace wick::detail
