#pragma once
#include <optional>
#include <string>
#include <vector>

// How people write names, numbers and paths.
namespace wick::detail {

std::string lower_case(std::string text);

/// A finite decimal number: 3, -0.5, 1e5 or 100_000. A leading zero does not make it octal.
std::optional<double> parse_number(std::string_view text);
/// The shortest text that reads back as the same number, also in YAML 1.1: 1.0e-05, not 1e-05.
std::string number_text(double value);

/// Puts the user's home folder in place of the "~" of "~" or "~/...".
std::string expand_home(std::string path);
/// A path as one argument of a command to paste into a shell. It is quoted only if it has to be.
std::string shell_word(const std::string& path);

/// The name nearest to `text`; with `only_close`, only if it could be a slip for it.
std::optional<std::string> nearest_name(const std::string& text,
                                        const std::vector<std::string>& names, bool only_close);

}  // namespace wick::detail
