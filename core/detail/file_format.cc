#include <wick/core/detail/file_format.h>

#include <algorithm>
#include <charconv>

namespace wick::detail {

std::map<std::string, std::string> FileFormat::metadata() const {
  // Python's tools look for "format" to know whose tensors these are.
  return {{"format", "pt"}, {"wick.kind", kind}, {"wick.version", std::to_string(version)}};
}

Safetensors FileFormat::load(const std::filesystem::path& path) const {
  Safetensors file = load_safetensors(path);
  const std::string &found = file.metadata["wick.kind"], &digits = file.metadata["wick.version"];
  // A replay file's tensors say all that there is to know of it.
  if (found.empty() && std::string_view(kind) == kReplayFormat.kind &&
      file.tensors.contains("ends"))
    return file;
  TORCH_CHECK_VALUE(
      !found.empty(), path.string(), " is not a Wick ", kind,
      " file: it has none of Wick's metadata, which Python's save_file drops unless it is given "
      "`metadata`. If it was one, save it again with all the original's metadata except "
      "\"wick.crc32c\".",
      std::string_view(kind) == kPolicyFormat.kind ? " As it is, init.from can load it." : "");
  TORCH_CHECK_VALUE(found == kind, path.string(), " is not a Wick ", kind, " file, but a ", found,
                    ".");
  int saved = 0;
  std::from_chars(digits.data(), digits.data() + digits.size(), saved);
  TORCH_CHECK_VALUE(saved <= version, path.string(), " has format version ", saved,
                    ", and this Wick reads up to version ", version, ". Use a newer Wick.");
  TORCH_CHECK_VALUE(saved >= 1, path.string(),
                    " has no version in its metadata. Save it again with the original's "
                    "\"wick.version\", or restore it from a copy.");
  return file;
}

std::map<std::string, std::string> replay_metadata(const NamedTensors& tensors) {
  const bool has_frames = std::ranges::any_of(
      tensors, [](const auto& entry) { return entry.first.starts_with(kFramesPrefix); });
  return FileFormat{kReplayFormat.kind, has_frames ? 2 : 1}.metadata();
}

}  // namespace wick::detail
