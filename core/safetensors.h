#pragma once
#include <wick/core/state.h>

#include <filesystem>
#include <map>
#include <span>
#include <string>
#include <vector>

namespace wick {

/// The contents of a .safetensors file, the format that Python's `safetensors` package reads.
struct Safetensors {
  NamedTensors tensors;
  std::map<std::string, std::string> metadata;
};

/// Writes tensors from any device, a piece at a time. The file appears whole or not at all, and
/// the same contents give the same bytes. Returns the checksum that it stores in the metadata.
std::string save_safetensors(const std::filesystem::path& path, const Safetensors& contents);

/// Reads a file into CPU tensors, which are paged in from it as they are used. A damaged file is
/// an error: every size is checked against the file's, and the checksum too if there is one.
Safetensors load_safetensors(const std::filesystem::path& path);

/// The same for a file's bytes, which are copied.
Safetensors parse_safetensors(std::span<const std::byte> bytes);

namespace detail {

/// A promise that nothing has been written to the files' memory that these tensors lie in, nor will
/// be while this lives. Until then, `drop_pages` applies to them.
class ReadOnceScope {
 public:
  explicit ReadOnceScope(const NamedTensors& tensors);
  ~ReadOnceScope();
  ReadOnceScope(const ReadOnceScope&) = delete;
  ReadOnceScope& operator=(const ReadOnceScope&) = delete;

 private:
  std::vector<torch::Tensor> tensors_;
};

/// Frees the memory that reading a tensor, or these rows of one, took. Its values stay the same.
/// It does nothing unless the tensor lies in a file, and a ReadOnceScope has it.
void drop_pages(const torch::Tensor& part);

}  // namespace detail
}  // namespace wick
