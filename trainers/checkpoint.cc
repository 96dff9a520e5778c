#include <wick/trainers/checkpoint.h>

#include <wick/core/detail/file_format.h>

#include <nlohmann/json.hpp>

#include <charconv>

namespace wick {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kReplayPrefix = "replay.";

struct Part {
  std::string prefix, file, crc32c;
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Part, prefix, file, crc32c)

std::vector<Part> parts_of(const Safetensors& main, const fs::path& path) {
  const auto listed = main.metadata.find("wick.parts");
  std::vector<Part> parts;
  try {
    if (listed != main.metadata.end()) nlohmann::json::parse(listed->second).get_to(parts);
  } catch (const nlohmann::json::exception&) {
    TORCH_CHECK_VALUE(false, path.string(), " is damaged: its list of parts is malformed.");
  }
  for (const Part& part : parts) {
    TORCH_CHECK_VALUE(fs::path(part.file).filename() == part.file, path.string(),
                      " names a part outside its folder.");
  }
  return parts;
}

/// The parts that lie beside `path`, finished or not, each with its number.
std::vector<std::pair<int64_t, fs::path>> parts_on_disk(const fs::path& path) {
  const std::string start = path.stem().string() + "." + std::string(kReplayPrefix);
  std::vector<std::pair<int64_t, fs::path>> found;
  std::error_code no_folder;  // Writing will say so.
  for (const auto& entry : fs::directory_iterator(absolute(path).parent_path(), no_folder)) {
    const std::string name = entry.path().filename().string();
    if (!name.starts_with(start)) continue;
    int64_t number = 0;
    const std::string_view rest =
        std::from_chars(name.data() + start.size(), name.data() + name.size(), number).ptr;
    if (number > 0 && (rest == ".safetensors" || rest == ".safetensors.tmp"))
      found.emplace_back(number, entry.path());
  }
  return found;
}

}  // namespace

std::string save_checkpoint(const fs::path& path, Safetensors contents) {
  Safetensors replay;
  std::erase_if(contents.tensors, [&](const auto& entry) {
    return entry.first.starts_with(kReplayPrefix) &&
           replay.tensors.emplace(entry.first.substr(kReplayPrefix.size()), entry.second).second;
  });
  replay.metadata = detail::replay_metadata(replay.tensors);

  // A new part gets a number that no old one has, so the old checkpoint keeps its own.
  const auto old_parts = parts_on_disk(path);
  const int64_t number = old_parts.empty() ? 1 : std::ranges::max(old_parts).first + 1;
  const std::string name =
      c10::str(path.stem().string(), ".", kReplayPrefix, number, ".safetensors");
  std::vector<Part> parts;
  if (!replay.tensors.empty()) {
    parts.push_back(
        {std::string(kReplayPrefix), name, save_safetensors(path.parent_path() / name, replay)});
  }
  for (auto& [key, value] : detail::kCheckpointFormat.metadata()) contents.metadata[key] = value;
  contents.metadata["wick.parts"] = nlohmann::json(parts).dump();

  std::error_code already_gone;
  std::string checksum;
  try {
    checksum = save_safetensors(path, contents);
  } catch (...) {
    fs::remove(path.parent_path() / name, already_gone);
    throw;
  }
  for (const auto& [old_number, file] : old_parts) fs::remove(file, already_gone);
  return checksum;
}

Safetensors load_checkpoint(const fs::path& path, const Device& device) {
  Safetensors contents = detail::kCheckpointFormat.load(path);
  for (const Part& part : parts_of(contents, path)) {
    const fs::path file = path.parent_path() / part.file;
    TORCH_CHECK_VALUE(exists(file), path.string(), " needs its part ", part.file,
                      ", which is missing. Copy the whole folder.");
    const Safetensors more = detail::kReplayFormat.load(file);
    // A part without a checksum has been edited on purpose.
    const auto checksum = more.metadata.find("wick.crc32c");
    TORCH_CHECK_VALUE(checksum == more.metadata.end() || checksum->second == part.crc32c,
                      file.string(), " is not the part that ", path.string(),
                      " was saved with: their checksums differ.");
    for (const auto& [name, tensor] : more.tensors) contents.tensors[part.prefix + name] = tensor;
  }
  for (auto& [name, tensor] : contents.tensors) tensor = tensor.to(device.get());
  return contents;
}

std::optional<fs::path> checkpoint_replay(const fs::path& path) {
  for (const Part& part : parts_of(detail::kCheckpointFormat.load(path), path)) {
    if (part.prefix == kReplayPrefix) return path.parent_path() / part.file;
  }
  return std::nullopt;
}

}  // namespace wick
