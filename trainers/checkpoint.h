#pragma once
#include <wick/core/device.h>
#include <wick/core/safetensors.h>

#include <optional>

// Checkpoints: a main file, and parts beside it for what is large. See docs/reference/files.md.
namespace wick {

/// Writes `contents` to `path`, with the tensors under "replay." in a part of their own. The main
/// file is replaced last, so after a failure or a kill the previous checkpoint is still whole.
/// Returns the main file's checksum.
std::string save_checkpoint(const std::filesystem::path& path, Safetensors contents);

/// Reads a checkpoint and its parts, verifying every one. Give its tensors to `load_state_dict`,
/// which copies each to wherever its destination lives. They are on `device`; on the CPU they are
/// paged in from the files, and so need little memory.
Safetensors load_checkpoint(const std::filesystem::path& path, const Device& device = {});

/// The file that holds a checkpoint's replay buffer, if it has one. ReplayBuffer can read it.
std::optional<std::filesystem::path> checkpoint_replay(const std::filesystem::path& path);

}  // namespace wick
