#pragma once
#include <wick/core/safetensors.h>

namespace wick::detail {

/// One kind of Wick's .safetensors files, and the newest version of it that this build knows.
struct FileFormat {
  const char* kind;
  int version;

  std::map<std::string, std::string> metadata() const;
  /// Reads a file, and refuses another kind, a newer version, or one without its checksum.
  Safetensors load(const std::filesystem::path& path) const;
};

constexpr FileFormat kPolicyFormat{"policy", 1};
constexpr FileFormat kReplayFormat{"replay", 1};
constexpr FileFormat kCheckpointFormat{"checkpoint", 1};

}  // namespace wick::detail
