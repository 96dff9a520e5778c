#include <wick/core/detail/file.h>

#include <c10/util/ScopeExit.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <system_error>

namespace wick::detail {

void throw_file_error(std::string_view action, const std::filesystem::path& path) {
  const int cause = errno;
  throw std::system_error(cause, std::generic_category(),
                          "Could not " + std::string(action) + " " + path.string());
}

AtomicFile::AtomicFile(std::filesystem::path path)
    : path_(is_symlink(path) ? weakly_canonical(path) : std::move(path)),
      temporary_(path_.string() + ".tmp") {
  unlink(temporary_.c_str());  // It may be a link to another file.
  descriptor_ = open(temporary_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
  if (descriptor_ < 0) throw_file_error("write", path_);
  if (struct stat old = {}; stat(path_.c_str(), &old) == 0) fchmod(descriptor_, old.st_mode & 0777);
}

AtomicFile::~AtomicFile() {
  close(descriptor_);
  if (!temporary_.empty()) unlink(temporary_.c_str());
}

void AtomicFile::append(std::string_view bytes) {
  overwrite(size_, bytes);
  size_ += bytes.size();
}

void AtomicFile::overwrite(size_t offset, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written =
        pwrite(descriptor_, bytes.data(), bytes.size(), static_cast<off_t>(offset));
    if (written < 0 && errno == EINTR) continue;
    if (written < 0) throw_file_error("write", path_);
    bytes.remove_prefix(written);
    offset += written;
  }
}

void AtomicFile::commit() {
  if (fsync(descriptor_) != 0 || rename(temporary_.c_str(), path_.c_str()) != 0) {
    throw_file_error("write", path_);
  }
  temporary_.clear();
  // Some file systems cannot sync a folder; the file itself is whole either way.
  const int folder = open(absolute(path_).parent_path().c_str(), O_RDONLY | O_CLOEXEC);
  if (folder < 0) return;
  fsync(folder);
  close(folder);
}

void write_file(const std::filesystem::path& path, std::string_view contents) {
  AtomicFile file(path);
  file.append(contents);
  file.commit();
}

void sync_file(const std::filesystem::path& path) {
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) throw_file_error("write", path);
  const auto closer = c10::make_scope_exit([descriptor] { close(descriptor); });
  if (fsync(descriptor) != 0) throw_file_error("write", path);
}

MappedFile map_file(const std::filesystem::path& path) {
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (descriptor < 0) throw_file_error("read", path);
  const auto closer = c10::make_scope_exit([descriptor] { close(descriptor); });
  std::error_code error;
  const size_t size = file_size(path, error);
  if (error) throw std::system_error(error, "Could not read " + path.string());
  if (size == 0) return {};
  void* data =
      mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_NORESERVE, descriptor, 0);
  if (data == MAP_FAILED) throw_file_error("read", path);
  return {{static_cast<std::byte*>(data), [size](std::byte* start) { munmap(start, size); }},
          size,
          true};
}

void MappedFile::drop_pages(size_t offset, size_t count) const {
  if (!on_disk) return;
  // Reading one page may bring in its neighbours, as far as the edges of a huge page.
  constexpr size_t kBlock = 2 << 20;
  const size_t skew = reinterpret_cast<uintptr_t>(data.get()) % kBlock;
  const size_t begin = std::max((skew + offset) / kBlock * kBlock, skew) - skew;
  const size_t end = std::min((skew + offset + count + kBlock - 1) / kBlock * kBlock - skew, size);
  madvise(data.get() + begin, end - begin, MADV_DONTNEED);
}

}  // namespace wick::detail
