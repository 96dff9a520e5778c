// An event file is a sequence of TFRecords, each holding one `Event` of TensorBoard's event.proto.
#include <wick/report/detail/event_file.h>

#include <wick/core/detail/file.h>
#include <wick/report/detail/printable.h>

#include <crc32c/crc32c.h>

#include <algorithm>
#include <bit>
#include <charconv>
#include <chrono>
#include <cmath>

namespace wick::detail {
namespace {

/// A protocol buffer, written field by field.
class ProtoWriter {
 public:
  ProtoWriter& integer(uint64_t field, uint64_t value) { return key(field, 0).varint(value); }
  ProtoWriter& real(uint64_t field, double value) { return key(field, 1).fixed(value); }
  ProtoWriter& real(uint64_t field, float value) { return key(field, 5).fixed(value); }
  /// A string, or a nested message.
  ProtoWriter& text(uint64_t field, std::string_view value) {
    return key(field, 2).varint(value.size()).raw(value);
  }

  template <class Number>
  ProtoWriter& fixed(Number value) {
    static_assert(std::endian::native == std::endian::little);
    return raw({reinterpret_cast<const char*>(&value), sizeof(value)});
  }
  ProtoWriter& raw(std::string_view value) {
    bytes_ += value;
    return *this;
  }
  std::string bytes() const { return bytes_; }

 private:
  ProtoWriter& key(uint64_t field, uint64_t wire_type) { return varint((field << 3) | wire_type); }
  ProtoWriter& varint(uint64_t value) {
    for (; value >= 0x80; value >>= 7) bytes_ += static_cast<char>(value | 0x80);
    bytes_ += static_cast<char>(value);
    return *this;
  }

  std::string bytes_;
};

// The numbers of the fields, each named after its message.
constexpr uint64_t kEventWallTime = 1, kEventStep = 2, kEventFileVersion = 3, kEventSummary = 5,
                   kEventSessionLog = 7;
constexpr uint64_t kSummaryValue = 1, kValueTag = 1, kValueSimpleValue = 2, kSessionLogStatus = 1;
constexpr uint64_t kStatusStart = 1;

/// A TFRecord is two of these: its length, then its data.
std::string with_masked_crc(const std::string& bytes) {
  const uint32_t masked = std::rotr(crc32c::Crc32c(bytes), 15) + 0xA282EAD8U;
  return ProtoWriter().raw(bytes).fixed(masked).bytes();
}

/// Empties the earlier files, and returns a path that sorts after theirs. A TensorBoard that is
/// watching keeps its offset in a file that is rewritten, and never moves on from a deleted one.
std::filesystem::path supersede_event_files(const std::filesystem::path& folder) {
  const std::string prefix = "events.out.tfevents.wick.";
  constexpr size_t kDigits = 6;
  int last = 0;
  for (const auto& entry : std::filesystem::directory_iterator(folder)) {
    const std::string name = entry.path().filename().string();
    if (!name.starts_with(prefix) || name.size() != prefix.size() + kDigits) continue;
    int number = 0;
    std::from_chars(name.data() + prefix.size(), name.data() + name.size(), number);
    last = std::max(last, number);
    if (is_regular_file(entry.symlink_status())) resize_file(entry.path(), 0);
  }
  const std::string next = std::to_string(last + 1);
  return folder / (prefix + std::string(kDigits - std::min(kDigits, next.size()), '0') + next);
}

}  // namespace

EventFile::EventFile(const std::filesystem::path& folder)
    : path_(supersede_event_files(folder)), file_(path_, std::ios::binary) {
  if (!file_) throw_file_error("write", path_);
  write_event(0, 0, ProtoWriter().text(kEventFileVersion, "brain.Event:2").bytes());
  // A start at step 0 tells TensorBoard to forget all that it has read of this run.
  const std::string start = ProtoWriter().integer(kSessionLogStatus, kStatusStart).bytes();
  write_event(0, 0, ProtoWriter().text(kEventSessionLog, start).bytes());
}

void EventFile::append(const Metrics& row, double seconds_ago) {
  const auto frames = row.find("frames");
  if (frames == row.end()) return;
  ProtoWriter summary;
  for (const auto& [name, value] : row) {
    ProtoWriter scalar;
    scalar.text(kValueTag, escape_unprintable(name));
    scalar.real(kValueSimpleValue, static_cast<float>(value));
    summary.text(kSummaryValue, scalar.bytes());
  }
  write_event(std::llround(frames->second), seconds_ago,
              ProtoWriter().text(kEventSummary, summary.bytes()).bytes());
}

void EventFile::write_event(int64_t step, double seconds_ago, const std::string& payload) {
  const std::chrono::duration<double> now = std::chrono::system_clock::now().time_since_epoch();
  const std::string event = ProtoWriter()
                                .real(kEventWallTime, now.count() - seconds_ago)
                                .integer(kEventStep, static_cast<uint64_t>(step))
                                .raw(payload)
                                .bytes();
  const std::string length = ProtoWriter().fixed<uint64_t>(event.size()).bytes();
  if (!(file_ << with_masked_crc(length) << with_masked_crc(event) << std::flush)) {
    throw_file_error("write", path_);
  }
}

}  // namespace wick::detail
