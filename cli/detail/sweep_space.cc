#include <wick/cli/detail/sweep_space.h>

#include <wick/config/detail/moving_keys.h>
#include <wick/config/detail/spelling.h>

#include <iomanip>
#include <set>

namespace wick::detail {
namespace {

constexpr size_t kMostSettings = 10'000;

[[noreturn]] void refuse_axis(const std::string& argument, const std::string& problem) {
  throw InputError(c10::str("argument \"", argument, "\": ", problem));
}

Node axis_value(const std::string& argument, std::string text) {
  return {.kind = Node::Kind::kScalar,
          .text = std::move(text),
          .where = "argument \"" + argument + "\""};
}

std::optional<SweepAxis> parse_span(SweepAxis axis, std::string text) {
  const bool is_log = lower_case(text).starts_with("log:");
  if (is_log) text.erase(0, 4);
  const size_t dots = text.find("..");
  const std::string from = text.substr(0, dots),
                    to = dots == std::string::npos ? "" : text.substr(dots + 2);
  const std::optional<double> low = parse_number(from), high = parse_number(to);
  if (!is_log && (dots == std::string::npos || (!low && !high))) return std::nullopt;
  if (!low || !high || text.find("...") != std::string::npos)
    refuse_axis(axis.argument, "a range is two numbers, as in 0.9..0.99 or log:1e-4..1e-2.");
  if (*low >= *high)
    refuse_axis(axis.argument, "a range must go from a lower number to a higher one.");
  if (is_log && *low <= 0) refuse_axis(axis.argument, "a log range must start above 0.");
  axis.values = {axis_value(axis.argument, from), axis_value(axis.argument, to)};
  axis.span = {*low, *high, is_log, is_whole_range(from, to)};
  return axis;
}

std::string point_text(const SweepPoint& point) {
  std::string text;
  for (const Node& value : point) text += flow_text(value) + '\n';
  return text;
}

}  // namespace

Node SweepAxis::draw(Rng& rng) const {
  if (!span) return values[rng.index(std::ssize(values))];
  const double high = span->is_whole ? span->high + 1 : span->high;
  const double value = span->is_log ? std::exp(rng.uniform(std::log(span->low), std::log(high)))
                                    : rng.uniform(span->low, high);
  if (span->is_whole)
    return axis_value(argument, number_text(std::clamp(std::floor(value), span->low, span->high)));
  // Enough digits to tell a thousand values apart, and few enough to type again.
  const double size = std::max(std::abs(span->low), std::abs(high));
  const int digits =
      3 + static_cast<int>(std::max(std::ceil(std::log10(size / (high - span->low)) - 0.1), 0.0));
  std::ostringstream text;
  text << std::setprecision(digits) << value;
  const double rounded =
      std::clamp(parse_number(text.str()).value_or(value), span->low, span->high);
  const bool looks_whole = rounded == std::floor(rounded) && std::abs(rounded) < 1e15;
  return axis_value(argument, number_text(rounded) + (looks_whole ? ".0" : ""));
}

std::optional<SweepAxis> parse_axis(const std::string& argument) {
  if (std::ranges::count(argument, '[') > std::ranges::count(argument, ']') &&
      argument.ends_with(','))
    refuse_axis(argument,
                "the shell has split this list at a space. Put the whole argument in quotes.");
  Node root;
  apply_override(root, argument);  // It throws unless there is a key.
  const size_t equals = argument.find('=');
  SweepAxis axis{argument.substr(0, equals), argument};
  const std::string text = argument.substr(equals + 1);
  if (!text.starts_with('[')) return parse_span(std::move(axis), text);

  apply_override(root, "values=" + text);  // Under its own key, a list of paths would be one path.
  if (root["values"].kind != Node::Kind::kList) return std::nullopt;
  std::set<std::string> seen;
  for (Node value : root["values"].children) {
    const std::optional<double> number = value.quoted ? std::nullopt : parse_number(value.text);
    if (!seen.insert(number ? number_text(*number) : flow_text(value)).second)
      axis.has_repeats = true;
    value.where = "argument \"" + argument + "\"";
    axis.values.push_back(std::move(value));
  }
  return axis;
}

std::vector<SweepPoint> sweep_grid(const std::vector<SweepAxis>& axes) {
  std::vector<SweepPoint> points = {{}};
  for (const SweepAxis& axis : axes) {
    if (axis.span)
      refuse_axis(axis.argument, "a grid needs a list. To draw from a range, add --random N.");
    if (points.size() * axis.values.size() > kMostSettings)
      throw InputError(c10::str("The grid has over ", kMostSettings,
                                " settings. Try fewer, or add --random N."));
    std::vector<SweepPoint> longer;
    for (const SweepPoint& point : points) {
      for (const Node& value : axis.values) longer.emplace_back(point).push_back(value);
    }
    points = std::move(longer);
  }
  return points;
}

std::vector<SweepPoint> sweep_sample(const std::vector<SweepAxis>& axes, size_t count,
                                     uint64_t seed) {
  constexpr size_t kTriesForEach = 100;
  Rng rng(seed, "sweep");
  std::vector<SweepPoint> points;
  std::set<std::string> seen;
  for (size_t tries = 0; points.size() < count && tries < kTriesForEach * count; ++tries) {
    SweepPoint point;
    for (const SweepAxis& axis : axes) point.push_back(axis.draw(rng));
    if (seen.insert(point_text(point)).second) points.push_back(std::move(point));
  }
  return points;
}

std::string flow_text(const Node& value) {
  if (value.kind == Node::Kind::kNull) return "null";
  if (value.kind == Node::Kind::kScalar) return value.text;
  const bool is_map = value.kind == Node::Kind::kMap;
  std::vector<std::string> items;
  for (const Node& item : value.children)
    items.push_back((is_map ? item.key + ": " : "") + flow_text(item));
  return is_map ? "{" + c10::Join(", ", items) + "}" : "[" + c10::Join(",", items) + "]";
}

}  // namespace wick::detail
