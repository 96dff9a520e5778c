#include <wick/config/detail/spelling.h>

#include <pwd.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <cstdlib>

namespace wick::detail {
namespace {

/// Insertions, deletions, replacements and swaps of neighbours.
size_t edit_distance(const std::string& a, const std::string& b) {
  std::vector table(a.size() + 1, std::vector<size_t>(b.size() + 1));
  for (size_t i = 0; i <= a.size(); ++i) {
    for (size_t j = 0; j <= b.size(); ++j) {
      size_t& cost = table[i][j] = std::max(i, j);
      if (i == 0 || j == 0) continue;
      cost = std::min({table[i - 1][j] + 1, table[i][j - 1] + 1,
                       table[i - 1][j - 1] + (a[i - 1] == b[j - 1] ? 0 : 1)});
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1]) {
        cost = std::min(cost, table[i - 2][j - 2] + 1);
      }
    }
  }
  return table.back().back();
}

}  // namespace

std::string lower_case(std::string text) {
  std::ranges::transform(text, text.begin(), [](unsigned char c) { return std::tolower(c); });
  return text;
}

std::optional<double> parse_number(std::string_view text) {
  const auto is_digit = [&](size_t i) {
    return i < text.size() && text[i] >= '0' && text[i] <= '9';
  };
  std::string plain;
  for (size_t i = text.starts_with('+') && !text.starts_with("+-") ? 1 : 0; i < text.size(); ++i) {
    if (text[i] != '_' || !is_digit(i - 1) || !is_digit(i + 1)) plain += text[i];
  }
  double value = 0;
  const auto [end, error] = std::from_chars(plain.data(), plain.data() + plain.size(), value);
  if (error != std::errc() || end != plain.data() + plain.size() || !std::isfinite(value))
    return std::nullopt;
  return value;
}

std::string number_text(double value) {
  if (std::abs(value) < 0x1p53 && value == std::floor(value))
    return std::to_string(static_cast<int64_t>(value));
  std::array<char, 32> text{};
  const auto format = std::chars_format::general;
  std::string digits(text.data(),
                     std::to_chars(text.data(), text.data() + text.size(), value, format).ptr);
  const size_t mark = digits.find_first_of(".e");
  if (mark != std::string::npos && digits[mark] == 'e') digits.insert(mark, ".0");
  return digits;
}

std::string expand_home(std::string path) {
  if (path != "~" && !path.starts_with("~/")) return path;
  // NOLINTNEXTLINE(concurrency-mt-unsafe): Wick never changes the environment.
  if (const char* home = std::getenv("HOME"); home && *home != '\0') return home + path.substr(1);
  passwd entry{}, *user = nullptr;
  std::array<char, 4096> strings{};
  getpwuid_r(getuid(), &entry, strings.data(), strings.size(), &user);
  return user ? user->pw_dir + path.substr(1) : path;
}

std::string shell_word(const std::string& path) {
  if (path.starts_with('-')) return shell_word("./" + path);
  const auto is_safe = [](unsigned char c) {
    return c > 127 || std::isalnum(c) != 0 ||
           std::string_view("_-+.,/:@%=").find(static_cast<char>(c)) != std::string_view::npos;
  };
  if (!path.empty() && std::ranges::all_of(path, is_safe)) return path;
  std::string word = "'";
  for (const char c : path) word += c == '\'' ? std::string(R"('\'')") : std::string(1, c);
  return word + "'";
}

std::optional<std::string> nearest_name(const std::string& text,
                                        const std::vector<std::string>& names, bool only_close) {
  if (names.empty()) return std::nullopt;
  const std::string typed = lower_case(text.substr(0, 64));
  const auto cost = [&](const std::string& name) {
    const std::string valid = lower_case(name);
    const size_t edits = edit_distance(typed, valid);
    return typed.size() > 3 && valid.starts_with(typed) ? std::min<size_t>(edits, 1) : edits;
  };
  const std::string& best = *std::ranges::min_element(names, {}, cost);
  if (only_close && cost(best) > std::max<size_t>(1, typed.size() / 3)) return std::nullopt;
  return best;
}

}  // namespace wick::detail
