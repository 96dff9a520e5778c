#pragma once
#include <locale>
#include <map>
#include <sstream>
#include <string>
#include <string_view>

// Pieces of C source, made so that no text of the user's can become code.
namespace wick::detail::ir {

/// The parts in a row, with numbers spelled the same in every locale.
template <class... Parts>
std::string spell(const Parts&... parts) {
  std::ostringstream out;
  out.imbue(std::locale::classic());
  (out << ... << parts);
  return out.str();
}

bool is_c_identifier(std::string_view text);
/// The ASCII words of `text` in lower case, joined by underscores; "key" if it has none.
std::string c_words(std::string_view text);
std::string upper_case(std::string text);
/// `text` in quotes, for a comment. Any byte but a letter, a digit or one of "_.- " is \xNN.
std::string c_quoted(std::string_view text);
/// The shortest literal that reads back as exactly this number.
std::string c_float(float number);

/// `code` with each $letter replaced by its field.
std::string fill_in(std::string_view code, const std::map<char, std::string>& fields);

}  // namespace wick::detail::ir
