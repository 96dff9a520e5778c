#include <wick/core/fields.h>

#include <wick/core/detail/overloaded.h>

#include <c10/util/Exception.h>
#include <c10/util/StringUtil.h>

#include <algorithm>
#include <cmath>
#include <sstream>

namespace wick {
namespace {

template <class T>
std::string option_text(const T& value) {
  std::ostringstream text;
  text.precision(16);
  text << std::boolalpha << value;
  return text.str();
}

std::string option_text(const std::string& text) { return text.empty() ? "null" : text; }

std::string option_text(const Schedule& schedule) {
  if (schedule.start == schedule.end) return option_text(schedule.start);
  return option_text(schedule.start) + " to " + option_text(schedule.end);
}

template <class T>
std::string option_text(const std::optional<T>& value) {
  if (value) return option_text(*value);
  return std::is_same_v<T, bool> ? "auto" : "null";
}

template <class T>
std::string option_text(const std::vector<T>& values) {
  std::vector<std::string> texts;
  for (const T& value : values) texts.push_back(option_text(value));
  return "[" + c10::Join(", ", texts) + "]";
}

std::string value_in_words(const Field& field) {
  return std::visit(detail::Overloaded{[](Field::Section) { return std::string(); },
                                       [](const Field::Choice& choice) {
                                         return choice.names.at(choice.get().value_or(0));
                                       },
                                       [](const auto* value) { return option_text(*value); }},
                    field.value);
}

std::string allowed_in_words(const Field& field) {
  const std::string limits = field.config_range.value_or(field.range).text();
  const auto within = [&](const std::string& kind) {
    return limits.empty() ? kind : kind + " " + limits;
  };
  const auto text_kind = [&] {
    if (field.text == Field::Text::kJson) return "a mapping";
    return field.text == Field::Text::kPlain ? "text" : "a path";
  };
  using Words = std::string;
  const Words kind = std::visit(
      detail::Overloaded{[](Field::Section) { return Words(); },
                         [](const Field::Choice& choice) { return c10::Join(", ", choice.names); },
                         [](bool*) { return Words("true, false"); },
                         [](std::optional<bool>*) { return Words("auto, true, false"); },
                         [&](std::string*) { return Words(text_kind()); },
                         [](Keys*) { return Words("a list of keys"); },
                         [&](int64_t*) { return within("a whole number"); },
                         [&](double*) { return within("a number"); },
                         [&](std::optional<int64_t>*) { return within("null, or a whole number"); },
                         [&](std::optional<double>*) { return within("null, or a number"); },
                         [&](std::vector<int64_t>*) { return within("a list of whole numbers"); },
                         [&](std::vector<double>*) { return within("a list of numbers"); },
                         [&](Schedule*) { return within("a number") + ", or a schedule"; }},
      field.value);
  return field.is_coefficient || field.schedule ? kind + ", or a schedule" : kind;
}

/// The numbers that a field holds, which its range applies to.
std::vector<double> numbers_in(const Field& field) {
  using Numbers = std::vector<double>;
  const auto optional = [](const auto* value) {
    return *value ? Numbers{static_cast<double>(**value)} : Numbers();
  };
  return std::visit(
      detail::Overloaded{
          [](int64_t* value) { return Numbers{static_cast<double>(*value)}; },
          [](double* value) { return Numbers{*value}; },
          [&](std::optional<int64_t>* value) { return optional(value); },
          [&](std::optional<double>* value) { return optional(value); },
          [](std::vector<int64_t>* values) { return Numbers(values->begin(), values->end()); },
          [](std::vector<double>* values) { return *values; },
          [](Schedule* schedule) { return Numbers{schedule->start, schedule->end}; },
          [](const auto&) { return Numbers(); }},
      field.value);
}

void check_fields_under(const std::string& prefix, const Fields& fields) {
  for (const Field& field : fields) {
    if (field.applies && !field.applies()) continue;
    check_fields_under(prefix + field.name + ".", field.children);
    for (const double number : numbers_in(field)) {
      TORCH_CHECK_VALUE(field.range.contains(number), prefix, field.name, " must be ",
                        field.range.text(), ", found ", number, ".");
    }
  }
}

}  // namespace

bool Range::contains(double value) const {
  const bool is_above = low == -kNoLimit || (open_low ? value > low : value >= low);
  const bool is_below = high == kNoLimit || (open_high ? value < high : value <= high);
  return is_above && is_below;
}

std::string Range::text() const {
  std::vector<std::string> limits;
  if (!std::isinf(low)) limits.push_back((open_low ? "above " : "at least ") + option_text(low));
  if (!std::isinf(high)) limits.push_back((open_high ? "below " : "at most ") + option_text(high));
  return c10::Join(" and ", limits);
}

Field Field::coefficient() && {
  is_coefficient = true;
  return std::move(*this);
}

Field Field::scheduled(std::optional<Schedule>& destination) && {
  schedule = &destination;
  return std::move(*this);
}

Field Field::in_configs(Range narrower) && {
  config_range = narrower;
  return std::move(*this);
}

Field Field::only_if(std::function<bool()> condition, std::string reason) && {
  applies = std::move(condition);
  why_unused = std::move(reason);
  return std::move(*this);
}

Field Field::by_default(std::string description) && {
  default_text = std::move(description);
  return std::move(*this);
}

Field Field::text_as(Text meaning) && {
  text = meaning;
  return std::move(*this);
}

Fields operator+(Fields first, const Fields& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

Fields select_fields(const Fields& fields, std::initializer_list<std::string_view> names) {
  Fields selected;
  for (const std::string_view name : names) {
    const auto found = std::ranges::find(fields, name, &Field::name);
    TORCH_CHECK_VALUE(found != fields.end(), "The table has no field \"", name, "\".");
    selected.push_back(*found);
  }
  return selected;
}

void check_fields(const Fields& fields) { check_fields_under("", fields); }

std::vector<OptionInfo> describe_fields(const Fields& fields) {
  std::vector<OptionInfo> options;
  for (const Field& field : fields) {
    if (!std::holds_alternative<Field::Section>(field.value)) {
      options.push_back({field.name,
                         field.default_text.empty() ? value_in_words(field) : field.default_text,
                         allowed_in_words(field), field.help});
    }
    for (OptionInfo& inner : describe_fields(field.children)) {
      inner.name = field.name + "." + inner.name;
      options.push_back(std::move(inner));
    }
  }
  return options;
}

}  // namespace wick
