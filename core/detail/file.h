#pragma once
#include <filesystem>
#include <memory>
#include <span>
#include <string_view>

// Files that are written whole or not at all. Failures throw std::system_error, naming the file.
namespace wick::detail {

/// Writes beside `path`, and takes its place only in `commit`. Until then, and after any failure,
/// the old file is untouched. Its permissions stay, and so does a link to it.
class AtomicFile {
 public:
  explicit AtomicFile(std::filesystem::path path);
  ~AtomicFile();
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;

  void append(std::string_view bytes);
  void overwrite(size_t offset, std::string_view bytes);
  /// Syncs the file, renames it, and syncs its folder.
  void commit();

 private:
  std::filesystem::path path_, temporary_;
  int descriptor_;
  size_t size_ = 0;
};

void write_file(const std::filesystem::path& path, std::string_view contents);
/// Waits until what has been written to the file is on the disk.
void sync_file(const std::filesystem::path& path);

/// A file's bytes in memory, paged in as they are read. Writes to them do not reach the file.
struct MappedFile {
  std::shared_ptr<std::byte> data;
  size_t size = 0;
  bool on_disk = false;  // If not, `data` is the only copy.

  /// Frees the memory of these bytes and of those near them, to be paged in again if they are
  /// needed. Whatever was written to them is lost.
  void drop_pages(size_t offset, size_t count) const;
};
MappedFile map_file(const std::filesystem::path& path);

[[noreturn]] void throw_file_error(std::string_view action, const std::filesystem::path& path);

}  // namespace wick::detail
