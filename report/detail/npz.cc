#include <wick/report/detail/npz.h>
#include <wick/version.h>

#if WICK_HAS_LIBZIP
#include <zip.h>
#endif

namespace wick::detail {

void check_writes_npz() {
  TORCH_CHECK_VALUE(WICK_HAS_LIBZIP, "A .npz file needs libzip, and Wick was built without it. ",
                    "Write a .safetensors file, or configure with -DWICK_WITH_LIBZIP=ON.");
}

#if WICK_HAS_LIBZIP
namespace {

/// Version 1 of NumPy's format: a header padded to 64 bytes, and then the elements.
std::string npy_bytes(torch::Tensor tensor) {
  if (tensor.scalar_type() == torch::kBFloat16) tensor = tensor.to(torch::kFloat);
  tensor = tensor.cpu().contiguous();
  const char kind = tensor.scalar_type() == torch::kBool ? 'b'
                    : tensor.is_floating_point()         ? 'f'
                    : tensor.is_signed()                 ? 'i'
                                                         : 'u';
  std::string header =
      c10::str("{'descr': '<", kind, tensor.itemsize(), "', 'fortran_order': False, 'shape': (");
  for (const int64_t size : tensor.sizes()) header += c10::str(size, ", ");
  header += ")}";
  constexpr std::string_view kStart("\x93NUMPY\x01\x00", 8);
  header.append(63 - (kStart.size() + 2 + header.size()) % 64, ' ').push_back('\n');

  std::string bytes(kStart);
  bytes += {static_cast<char>(header.size() % 256), static_cast<char>(header.size() / 256)};
  return bytes.append(header).append(static_cast<const char*>(tensor.const_data_ptr()),
                                     tensor.nbytes());
}

}  // namespace

void save_npz(const std::filesystem::path& path, const NamedTensors& tensors) {
  const std::string failure = "Could not write " + path.string();
  std::vector<std::string> arrays;  // The archive reads them only as it is closed.
  arrays.reserve(tensors.size());
  std::unique_ptr<zip_t, void (*)(zip_t*)> archive(
      zip_open(path.c_str(), ZIP_CREATE | ZIP_TRUNCATE, nullptr), zip_discard);
  if (!archive) throw std::runtime_error(failure + ".");
  const auto check = [&](bool worked) {
    if (!worked)
      throw std::runtime_error(c10::str(failure, ": ", zip_strerror(archive.get()), "."));
  };
  for (const auto& [name, tensor] : tensors) {
    const std::string& bytes = arrays.emplace_back(npy_bytes(tensor));
    zip_source_t* source = zip_source_buffer(archive.get(), bytes.data(), bytes.size(), 0);
    const zip_int64_t index =
        zip_file_add(archive.get(), (name + ".npy").c_str(), source, ZIP_FL_ENC_UTF_8);
    if (index < 0) zip_source_free(source);
    constexpr zip_uint32_t kFastest = 1;
    check(index >= 0 &&
          zip_set_file_compression(archive.get(), index, ZIP_CM_DEFLATE, kFastest) == 0);
  }
  check(zip_close(archive.get()) == 0);
  std::ignore = archive.release();
}
#else
void save_npz(const std::filesystem::path& /*path*/, const NamedTensors& /*tensors*/) {
  check_writes_npz();
}
#endif

}  // namespace wick::detail
