#include <wick/core/safetensors.h>

#include <wick/core/detail/file.h>
#include <wick/core/detail/host.h>

#include <c10/util/safe_numerics.h>
#include <crc32c/crc32c.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <bit>

namespace wick {
namespace {

static_assert(std::endian::native == std::endian::little, "safetensors is little-endian");

using nlohmann::json;

constexpr std::pair<std::string_view, torch::Dtype> kFileTypes[] = {
    {"F64", torch::kDouble},
    {"F32", torch::kFloat},
    {"F16", torch::kHalf},
    {"BF16", torch::kBFloat16},
    {"I64", torch::kLong},
    {"I32", torch::kInt},
    {"I16", torch::kShort},
    {"I8", torch::kChar},
    {"U64", torch::kUInt64},
    {"U32", torch::kUInt32},
    {"U16", torch::kUInt16},
    {"U8", torch::kByte},
    {"BOOL", torch::kBool},
    {"F8_E4M3", torch::kFloat8_e4m3fn},
    {"F8_E5M2", torch::kFloat8_e5m2},
    {"F8_E4M3FNUZ", torch::kFloat8_e4m3fnuz},
    {"F8_E5M2FNUZ", torch::kFloat8_e5m2fnuz},
    {"F8_E8M0", torch::kFloat8_e8m0fnu}};
constexpr std::string_view kUnreadableTypes[] = {"C64", "F4", "F6_E2M3", "F6_E3M2"};
constexpr size_t kMaxHeaderBytes = 100'000'000;  // The format's own limit.
constexpr size_t kPieceBytes = 4 << 20;

// The checksum is the CRC-32C of the whole file, taken with its own eight digits as zeros.
constexpr const char* kChecksumKey = "wick.crc32c";
constexpr std::string_view kChecksumLabel = R"("wick.crc32c":")";
constexpr std::string_view kBlankChecksum = "00000000";

/// Why a well-formed file cannot be used, and the fix, in words that follow its name.
class Refusal : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// What a tensor that lies in a file keeps alive.
struct FileView {
  detail::MappedFile file;
  int read_once_scopes = 0;
};

void delete_file_view(void* view) { delete static_cast<FileView*>(view); }

/// Null for any other tensor.
FileView* file_view_of(const torch::Tensor& tensor) {
  return tensor.has_storage() ? tensor.storage().data_ptr().cast_context<FileView>(delete_file_view)
                              : nullptr;
}

uint32_t extend_crc(uint32_t crc, std::string_view bytes) {
  return crc32c::Extend(crc, reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size());
}

std::string crc_digits(uint32_t crc) {
  std::string digits(kBlankChecksum);
  for (char& digit : digits) digit = "0123456789abcdef"[(crc = std::rotl(crc, 4)) & 15];
  return digits;
}

/// Hands over a tensor's bytes in order, copying no more than a piece at a time.
void stream_tensor(const torch::Tensor& tensor,
                   const std::function<void(std::string_view)>& write) {
  if (tensor.numel() == 0) return;
  if (detail::is_plain(tensor)) {
    write({static_cast<const char*>(tensor.const_data_ptr()), tensor.nbytes()});
  } else if (tensor.nbytes() <= kPieceBytes) {
    stream_tensor(detail::host_empty(tensor.sizes(), tensor.scalar_type()).copy_(tensor), write);
  } else if (tensor.size(0) == 1) {
    stream_tensor(tensor[0], write);
  } else {
    for (const torch::Tensor& half : tensor.chunk(2)) stream_tensor(half, write);
  }
}

void verify_checksum(const detail::MappedFile& file, std::string_view header,
                     const std::string& stored) {
  const size_t label = header.find(kChecksumLabel), digits = label + kChecksumLabel.size();
  if (label != std::string_view::npos && digits + kBlankChecksum.size() < header.size()) {
    uint32_t crc = extend_crc(extend_crc(0, header.substr(0, digits)), kBlankChecksum);
    for (size_t at = digits + kBlankChecksum.size(); at < file.size; at += kPieceBytes) {
      const size_t count = std::min(kPieceBytes, file.size - at);
      crc = extend_crc(crc, {reinterpret_cast<const char*>(file.data.get()) + at, count});
      file.drop_pages(at, count);
    }
    if (crc_digits(crc) == stored) return;
  }
  // Python's package starts each entry with its type, and Wick with its offsets.
  const bool saved_elsewhere = header.find(R"({"dtype":)") != std::string_view::npos;
  throw Refusal(
      c10::str("has changed since Wick wrote it: its contents do not match its checksum. If that "
               "was on purpose, save it again with all its metadata except \"",
               kChecksumKey, "\". If not, ",
               saved_elsewhere ? "" : "it is damaged: ", "restore it from a copy."));
}

uint64_t header_number(const json& value) {
  TORCH_CHECK_VALUE(value.is_number_unsigned() && value.get<uint64_t>() <= INT64_MAX,
                    "its header has a size that is not a count");
  return value.get<uint64_t>();
}

struct Placement {
  uint64_t begin, end;
  std::string name;
  torch::Dtype dtype;
  std::vector<int64_t> shape;
};

Placement read_placement(const std::string& name, const json& entry) {
  const auto type_name = entry.at("dtype").get<std::string>();
  const auto* type =
      std::ranges::find(kFileTypes, type_name, [](const auto& t) { return t.first; });
  if (std::ranges::count(kUnreadableTypes, std::string_view(type_name)) > 0) {
    throw Refusal(c10::str("holds \"", name, "\" as ", type_name,
                           ", a type that Wick does not read. Save it as float32."));
  }
  TORCH_CHECK_VALUE(type != std::end(kFileTypes), "\"", name, "\" has the unknown type ",
                    type_name);
  const json &offsets = entry.at("data_offsets"), &shape = entry.at("shape");
  TORCH_CHECK_VALUE(offsets.size() == 2 && shape.is_array() && shape.size() <= 32, "\"", name,
                    "\" has a malformed shape or offsets");
  Placement place{
      header_number(offsets.at(0)), header_number(offsets.at(1)), name, type->second, {}};
  uint64_t extent = c10::elementSize(place.dtype);  // The bytes, were no size zero.
  for (const json& size : shape) {
    place.shape.push_back(static_cast<int64_t>(header_number(size)));
    TORCH_CHECK_VALUE(
        !c10::mul_overflows(extent, std::max<uint64_t>(place.shape.back(), 1), &extent) &&
            extent <= INT64_MAX,
        "\"", name, "\" has an impossible shape");
  }
  const uint64_t bytes = std::ranges::count(place.shape, 0) > 0 ? 0 : extent;
  TORCH_CHECK_VALUE(place.begin <= place.end && place.end - place.begin == bytes, "the shape of \"",
                    name, "\" does not match its offsets");
  return place;
}

torch::Tensor view_tensor(const detail::MappedFile& file, size_t start, const Placement& place) {
  const size_t bytes = place.end - place.begin;
  std::byte* const data = file.data.get() + start + place.begin;
  TORCH_CHECK_VALUE(
      place.dtype != torch::kBool ||
          std::all_of(data, data + bytes, [](std::byte b) { return b <= std::byte{1}; }),
      "\"", place.name, "\" has a flag that is neither 0 nor 1");
  if (place.dtype == torch::kBool) file.drop_pages(start + place.begin, bytes);
  if (bytes > 0 && reinterpret_cast<uintptr_t>(data) % c10::elementSize(place.dtype) == 0) {
    return at::for_blob(data, place.shape)
        .context(new FileView{file}, delete_file_view)
        .options(torch::dtype(place.dtype))
        .make_tensor();
  }
  torch::Tensor copy = detail::host_empty(place.shape, place.dtype);
  std::copy_n(data, bytes, detail::bytes(copy));
  return copy;
}

/// The parser's callback could check this, but takes time quadratic in the number of tensors.
void check_depth(std::string_view header) {
  int64_t depth = 0;
  bool in_string = false;
  for (size_t i = 0; i < header.size(); ++i) {
    const char c = header[i];
    if (c == '"') in_string = !in_string;
    if (in_string && c == '\\') ++i;
    if (!in_string && (c == '[' || c == '{')) ++depth;
    if (!in_string && (c == ']' || c == '}')) --depth;
    TORCH_CHECK_VALUE(depth <= 8, "its header is nested too deeply");
  }
}

Safetensors read_contents(const detail::MappedFile& file) {
  const std::string_view text(reinterpret_cast<const char*>(file.data.get()), file.size);
  uint64_t header_size = 0;
  TORCH_CHECK_VALUE(file.size >= sizeof header_size, "it is too short to have a header");
  std::memcpy(&header_size, text.data(), sizeof header_size);
  TORCH_CHECK_VALUE(header_size <= std::min(kMaxHeaderBytes, file.size - sizeof header_size),
                    "its header claims ", header_size, " bytes, and the file has ", file.size);
  const size_t start = sizeof header_size + header_size;
  check_depth(text.substr(sizeof header_size, header_size));
  const json header = json::parse(text.substr(sizeof header_size, header_size));
  TORCH_CHECK_VALUE(header.is_object(), "its header is not a JSON object");

  Safetensors contents;
  std::vector<Placement> places;
  for (const auto& [name, entry] : header.items()) {
    if (name == "__metadata__") {
      if (!entry.is_null()) entry.get_to(contents.metadata);
    } else {
      places.push_back(read_placement(name, entry));
    }
  }
  std::ranges::sort(places, {}, [](const Placement& p) { return std::pair(p.begin, p.end); });
  uint64_t end = 0;
  for (const Placement& place : places) {
    TORCH_CHECK_VALUE(place.begin == end, "its tensors overlap or leave a gap at \"", place.name,
                      "\"");
    end = place.end;
  }
  TORCH_CHECK_VALUE(end == file.size - start, "its header describes ", end,
                    " bytes of tensors, and it has ", file.size - start);
  if (const auto stored = contents.metadata.find(kChecksumKey); stored != contents.metadata.end()) {
    verify_checksum(file, text.substr(0, start), stored->second);
  }
  for (const Placement& place : places)
    contents.tensors[place.name] = view_tensor(file, start, place);
  file.drop_pages(0, file.size);
  return contents;
}

Safetensors read_or_explain(const detail::MappedFile& file, const std::string& name) {
  std::string reason;
  try {
    return read_contents(file);
  } catch (const Refusal& refusal) {
    TORCH_CHECK_VALUE(false, name, " ", refusal.what());
  } catch (const c10::ValueError& error) {
    reason = error.msg();
  } catch (const json::exception&) {
    reason = "its header is malformed";
  }
  TORCH_CHECK_VALUE(false, name, " is damaged, cut short or not a safetensors file: ", reason,
                    ". Restore it from a copy.");
}

}  // namespace

std::string save_safetensors(const std::filesystem::path& path, const Safetensors& contents) {
  // Wide types come first, so that every tensor is aligned.
  std::vector<std::pair<std::string, torch::Tensor>> ordered(contents.tensors.begin(),
                                                             contents.tensors.end());
  std::ranges::stable_sort(ordered, std::greater(),
                           [](const auto& t) { return t.second.itemsize(); });
  json entries = json::object(), metadata = contents.metadata;
  metadata[kChecksumKey] = kBlankChecksum;
  size_t offset = 0;
  for (const auto& [name, tensor] : ordered) {
    const auto* type =
        std::ranges::find(kFileTypes, tensor.scalar_type(), [](const auto& t) { return t.second; });
    TORCH_CHECK_VALUE(type != std::end(kFileTypes) && name != "__metadata__", "\"", name,
                      "\", of type ", tensor.dtype(), ", cannot be stored in a safetensors file.");
    entries[name] = {{"dtype", type->first},
                     {"shape", tensor.sizes().vec()},
                     {"data_offsets", {offset, offset + tensor.nbytes()}}};
    offset += tensor.nbytes();
  }
  entries["__metadata__"] = metadata;
  std::string header = entries.dump(-1, ' ', false, json::error_handler_t::replace);
  header.resize((header.size() + 7) / 8 * 8, ' ');
  const uint64_t header_size = header.size();
  TORCH_CHECK_VALUE(header_size <= kMaxHeaderBytes, path.string(), " would hold ",
                    entries.size() - 1,
                    " tensors, which is more than its header can list. Use fewer environments.");
  header.insert(0, reinterpret_cast<const char*>(&header_size), sizeof header_size);

  detail::AtomicFile file(path);
  uint32_t crc = 0;
  const auto write = [&](std::string_view bytes) {
    crc = extend_crc(crc, bytes);
    file.append(bytes);
  };
  write(header);
  for (const auto& [name, tensor] : ordered) stream_tensor(tensor.detach(), write);
  file.overwrite(header.find(kChecksumLabel) + kChecksumLabel.size(), crc_digits(crc));
  file.commit();
  return crc_digits(crc);
}

Safetensors load_safetensors(const std::filesystem::path& path) {
  return read_or_explain(detail::map_file(path), path.string());
}

Safetensors parse_safetensors(std::span<const std::byte> bytes) {
  const auto copy = std::make_shared<std::vector<std::byte>>(bytes.begin(), bytes.end());
  return read_or_explain({{copy, copy->data()}, copy->size()}, "The data");
}

namespace detail {

ReadOnceScope::ReadOnceScope(const NamedTensors& tensors) {
  for (const auto& [name, tensor] : tensors) {
    if (file_view_of(tensor))
      ++file_view_of(tensors_.emplace_back(tensor.detach()))->read_once_scopes;
  }
}

ReadOnceScope::~ReadOnceScope() {
  for (const torch::Tensor& tensor : tensors_) --file_view_of(tensor)->read_once_scopes;
}

void drop_pages(const torch::Tensor& part) {
  const FileView* const view = file_view_of(part);
  if (!view || view->read_once_scopes == 0 || part.numel() == 0) return;
  view->file.drop_pages(bytes(part) - view->file.data.get(), part.nbytes());
}

}  // namespace detail
}  // namespace wick
