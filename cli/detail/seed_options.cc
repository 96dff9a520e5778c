#include <wick/cli/detail/seed_options.h>

#include <wick/config/detail/document.h>
#include <wick/core/device.h>

#include <algorithm>
#include <charconv>
#include <sstream>

namespace wick::detail {
namespace {

constexpr int64_t kMostSeeds = 1000;
constexpr int64_t kHighestSeed = 1'000'000'000'000'000;  // As for any whole number of a config.

/// Keeps empty items, so that a stray comma is noticed.
std::vector<std::string> comma_separated(const std::string& text) {
  std::vector<std::string> items;
  std::istringstream stream(text + ",");
  for (std::string item; std::getline(stream, item, ',');) {
    item.erase(item.find_last_not_of(' ') + 1);
    items.push_back(item.erase(0, item.find_first_not_of(' ')));
  }
  return items;
}

std::optional<int64_t> digits_between(const std::string& text, int64_t low, int64_t high) {
  int64_t value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || end != text.data() + text.size() || value < low || value > high)
    return std::nullopt;
  return value;
}

/// "3" is the range from 3 to 3.
std::pair<int64_t, int64_t> parse_seed_range(const std::string& item, const std::string& where) {
  const size_t dash = item.find('-');
  const auto first = digits_between(item.substr(0, dash), 0, kHighestSeed);
  const auto last =
      dash == std::string::npos ? first : digits_between(item.substr(dash + 1), 0, kHighestSeed);
  if (!first || !last) {
    throw InputError(c10::str(where, ": \"", item, "\" is not a seed or a range of seeds. Use ",
                              "whole numbers from 0 to 1e15, as in 1-5, 1,3,7 or 1-3,10."));
  }
  if (*last < *first) {
    throw InputError(
        c10::str(where, ": the range ", item, " runs backwards. Write ", *last, "-", *first, "."));
  }
  return {*first, *last};
}

}  // namespace

std::vector<int64_t> parse_seeds(const std::string& text, const std::string& where) {
  std::vector<int64_t> seeds;
  for (const std::string& item : comma_separated(text)) {
    const auto [first, last] = parse_seed_range(item, where);
    if (std::ssize(seeds) + last - first >= kMostSeeds)
      throw InputError(c10::str(where, ": a set has at most ", kMostSeeds, " seeds. Name fewer."));
    for (int64_t seed = first; seed <= last; ++seed) {
      if (std::ranges::count(seeds, seed) > 0)
        throw InputError(c10::str(where, ": seed ", seed, " is repeated. Name each seed once."));
      seeds.push_back(seed);
    }
  }
  return seeds;
}

int64_t parse_count(const std::string& text, const std::string& where) {
  if (const auto count = digits_between(text, 1, kMostSeeds)) return *count;
  throw InputError(c10::str(where, ": expected a whole number from 1 to ", kMostSeeds, ", found \"",
                            text, "\"."));
}

std::vector<std::string> parse_devices(const std::string& text, const std::string& where) {
  std::vector<std::string> names;
  try {
    for (const std::string& name : comma_separated(text)) names.push_back(Device(name).get().str());
  } catch (const c10::ValueError& error) {
    throw InputError(c10::str(where, ": ", error.msg(), " Name others with --devices."));
  }
  return names;
}

}  // namespace wick::detail
