#include <wick/export/detail/c_text.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

namespace wick::detail::ir {
namespace {

// <cctype> would depend on the locale.
bool is_ascii_digit(char c) { return c >= '0' && c <= '9'; }
bool is_ascii_lower(char c) { return c >= 'a' && c <= 'z'; }
bool is_ascii_upper(char c) { return c >= 'A' && c <= 'Z'; }
bool is_alphanumeric(char c) { return is_ascii_digit(c) || is_ascii_lower(c) || is_ascii_upper(c); }

}  // namespace

bool is_c_identifier(std::string_view text) {
  return !text.empty() && !is_ascii_digit(text.front()) &&
         std::ranges::all_of(text, [](char c) { return is_alphanumeric(c) || c == '_'; });
}

std::string c_words(std::string_view text) {
  std::string words;
  for (const char c : text) {
    if (is_alphanumeric(c)) {
      words += is_ascii_upper(c) ? static_cast<char>(c - 'A' + 'a') : c;
    } else if (!words.empty() && words.back() != '_') {
      words += '_';
    }
  }
  if (words.ends_with('_')) words.pop_back();
  return words.empty() ? std::string("key") : words;
}

std::string upper_case(std::string text) {
  for (char& c : text) {
    if (is_ascii_lower(c)) c = static_cast<char>(c - 'a' + 'A');
  }
  return text;
}

std::string c_quoted(std::string_view text) {
  constexpr std::string_view kHex = "0123456789abcdef";
  std::string safe;
  for (const char c : text) {
    const auto byte = static_cast<unsigned char>(c);
    if (is_alphanumeric(c) || c == '_' || c == '.' || c == '-' || c == ' ') {
      safe += c;
    } else {
      safe += spell("\\x", kHex[byte / 16], kHex[byte % 16]);
    }
  }
  return spell('"', safe, '"');
}

std::string c_float(float number) {
  if (std::isnan(number)) return "NAN";
  if (std::isinf(number)) return number > 0 ? "INFINITY" : "-INFINITY";
  std::array<char, 32> digits{};
  char* first = digits.data();
  char* end =
      std::to_chars(first, first + digits.size(), number, std::chars_format::scientific).ptr;
  std::string literal(first, end);
  literal += 'f';
  return literal;
}

std::string fill_in(std::string_view code, const std::map<char, std::string>& fields) {
  std::string text;
  for (size_t i = 0; i < code.size(); ++i) {
    if (code[i] == '$') {
      text += fields.at(code.at(++i));
    } else {
      text += code[i];
    }
  }
  return text;
}

}  // namespace wick::detail::ir
