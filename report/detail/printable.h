#pragma once
#include <string>
#include <string_view>
#include <vector>

// Users' names may hold any bytes. A printable character is valid UTF-8, is not a control
// character, and is allowed in XML.
namespace wick::detail {

/// The printable characters of `text`, as views of it.
std::vector<std::string_view> printable_characters(std::string_view text);

/// Writes every other byte as \xNN, in such a way that different texts stay different.
std::string escape_unprintable(std::string_view text);
std::string unescape_unprintable(std::string_view text);

}  // namespace wick::detail
