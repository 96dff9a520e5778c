#include <wick/report/detail/svg_text.h>

#include <wick/report/detail/printable.h>

#include <span>

namespace wick::detail {
namespace {

/// The viewer chooses the font, so this is a guess, in Latin letters.
double character_width(std::string_view character) {
  if (character.size() > 2 || character.find_first_of("MW@%") == 0) return 2;
  return character.find_first_of("ABCDGHNOQRUmw&#") == 0 ? 1.5 : 1;
}

size_t characters_that_fit(std::span<const std::string_view> characters, size_t columns) {
  size_t count = 0;
  double width = 0;
  for (; count < characters.size() && width < static_cast<double>(columns); ++count) {
    width += character_width(characters[count]);
  }
  return count;
}

/// The characters up to and with the last space in the second half, or else all of them.
size_t characters_to_last_space(std::span<const std::string_view> line) {
  for (size_t count = line.size(); count > line.size() / 2; --count) {
    if (line[count - 1] == " ") return count;
  }
  return line.size();
}

}  // namespace

std::string xml_escaped(std::string_view text) {
  std::string escaped;
  for (const std::string_view character : printable_characters(text)) {
    escaped += character == "&"    ? std::string_view("&amp;")
               : character == "<"  ? std::string_view("&lt;")
               : character == ">"  ? std::string_view("&gt;")
               : character == "\"" ? std::string_view("&quot;")
                                   : character;
  }
  return escaped;
}

std::vector<std::string> wrap_label(std::string_view text, size_t columns, size_t most_lines) {
  const std::vector<std::string_view> characters = printable_characters(text);
  std::span<const std::string_view> rest = characters;
  std::vector<std::string> lines;
  do {
    std::string& line = lines.emplace_back();
    size_t count = characters_that_fit(rest, columns);
    if (count < rest.size() && lines.size() < most_lines) {
      count = characters_to_last_space(rest.first(count));
    }
    for (const std::string_view character : rest.first(count)) line += character;
    rest = rest.subspan(count);
  } while (!rest.empty() && lines.size() < most_lines);
  if (!rest.empty()) lines.back() += "…";
  return lines;
}

}  // namespace wick::detail
