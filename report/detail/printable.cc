#include <wick/report/detail/printable.h>

#include <array>
#include <bit>
#include <cstdint>

namespace wick::detail {
namespace {

constexpr std::string_view kEscapeMark = "\\x", kEscapeDigits = "0123456789ABCDEF";

/// The bytes in the first character, or 0 if it is not printable.
size_t printable_size(std::string_view text) {
  const auto lead = static_cast<uint8_t>(text.front());
  const auto size = static_cast<size_t>(std::countl_one(lead));
  if (size == 0) return lead >= ' ' && lead != 0x7F ? 1 : 0;
  if (size == 1 || size > 4 || size > text.size()) return 0;
  uint32_t code = lead & (0x7FU >> size);
  for (const char next : text.substr(1, size - 1)) {
    const auto byte = static_cast<uint8_t>(next);
    if ((byte & 0xC0U) != 0x80U) return 0;
    code = (code << 6) | (byte & 0x3FU);
  }
  // Below these lie overlong forms and the C1 controls.
  constexpr std::array<uint32_t, 3> kLowest = {0xA0, 0x800, 0x10000};
  const bool reserved = (code >= 0xD800 && code <= 0xDFFF) || code == 0xFFFE || code == 0xFFFF;
  return code < kLowest[size - 2] || code > 0x10FFFF || reserved ? 0 : size;
}

}  // namespace

std::vector<std::string_view> printable_characters(std::string_view text) {
  std::vector<std::string_view> characters;
  while (!text.empty()) {
    const size_t size = printable_size(text);
    if (size > 0) characters.push_back(text.substr(0, size));
    text.remove_prefix(size > 0 ? size : 1);
  }
  return characters;
}

std::string escape_unprintable(std::string_view text) {
  std::string escaped;
  while (!text.empty()) {
    const size_t size = text.starts_with(kEscapeMark) ? 0 : printable_size(text);
    if (size > 0) {
      escaped += text.substr(0, size);
    } else {
      const auto byte = static_cast<uint8_t>(text.front());
      escaped += kEscapeMark;
      escaped += kEscapeDigits[byte / 16];
      escaped += kEscapeDigits[byte % 16];
    }
    text.remove_prefix(size > 0 ? size : 1);
  }
  return escaped;
}

std::string unescape_unprintable(std::string_view text) {
  const auto digit = [&](size_t index) { return kEscapeDigits.find(text[index]); };
  std::string plain;
  while (!text.empty()) {
    const bool escaped =
        text.size() >= 4 && text.starts_with(kEscapeMark) && digit(2) < 16 && digit(3) < 16;
    plain += escaped ? static_cast<char>(digit(2) * 16 + digit(3)) : text.front();
    text.remove_prefix(escaped ? 4 : 1);
  }
  return plain;
}

}  // namespace wick::detail
