#pragma once
#include <string>
#include <string_view>
#include <vector>

// Users' text in an SVG. Both functions drop what is not printable.
namespace wick::detail {

std::string xml_escaped(std::string_view text);

/// Breaks text into lines of about `columns` Latin letters, at spaces where it can. What does not
/// fit in `most_lines` gives way to an ellipsis. There is always a line.
std::vector<std::string> wrap_label(std::string_view text, size_t columns, size_t most_lines);

}  // namespace wick::detail
