#pragma once
#include <wick/core/safetensors.h>

namespace wick::detail {

/// One kind of Wick's .safetensors files, and the newest version of it that this build knows.
struct FileFormat {
  const char* kind;
  int version;

  std::map<std::string, std::string> metadata() const;
  /// Reads a file, and refuses another kind or a newer version.
  Safetensors load(const std::filesystem::path& path) const;
};

constexpr FileFormat kPolicyFormat{"policy", 3};
constexpr FileFormat kReplayFormat{"replay", 2};
constexpr FileFormat kCheckpointFormat{"checkpoint", 1};

/// Starts the names of the tensors that version 2 of a replay file adds.
constexpr std::string_view kFramesPrefix = "frames.";
/// The metadata for a replay file of these tensors: the oldest version that has them all.
std::map<std::string, std::string> replay_metadata(const NamedTensors& tensors);

}  // namespace wick::detail
