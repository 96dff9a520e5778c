#pragma once
#include <optional>
#include <string>
#include <vector>

// How people write names and numbers.
namespace wick::detail {

std::string lower_case(std::string text);

/// A finite decimal number: 3, -0.5, 1e5 or 100_000. A leading zero does not make it octal.
std::optional<double> parse_number(std::string_view text);
/// The shortest text that reads back as the same number.
std::string number_text(double value);

/// The name nearest to `text`; with `only_close`, only if it could be a slip for it.
std::optional<std::string> nearest_name(const std::string& text,
                                        const std::vector<std::string>& names, bool only_close);

}  // namespace wick::detail
