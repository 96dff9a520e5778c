#pragma once
// Which seeds a set has, and where they run. A mistake throws InputError, starting with `where`.
#include <cstdint>
#include <string>
#include <vector>

namespace wick::detail {

/// Such as "1-5", "1,3,7" or "1-3,10". The seeds keep their order.
std::vector<int64_t> parse_seeds(const std::string& text, const std::string& where);
/// From 1 to 1000.
int64_t parse_count(const std::string& text, const std::string& where);
/// Names of devices that this machine has, such as "cuda:0,cuda:1".
std::vector<std::string> parse_devices(const std::string& text, const std::string& where);

}  // namespace wick::detail
