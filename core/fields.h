#pragma once
#include <wick/core/key.h>
#include <wick/core/schedule.h>

#include <functional>
#include <limits>
#include <optional>
#include <variant>

// Field tables. An options struct lists its fields once, each with its range and a line of help:
//
//   struct SoftOptions {
//     double gamma = 0.99;
//     Fields fields() { return {{"gamma", gamma, kFraction, "The discount."}}; }
//   };
//
// That table checks the options, reads them from a config, saves them with a layer, and describes
// them for `wick list` and the manual.
namespace wick {

/// The numbers that an option may have.
struct Range {
  static constexpr double kNoLimit = std::numeric_limits<double>::infinity();
  double low = -kNoLimit, high = kNoLimit;
  bool open_low = false, open_high = false;

  bool contains(double value) const;
  /// Such as "above 0 and at most 1". It is empty if there is no limit.
  std::string text() const;
};
constexpr Range kPositive{.low = 0, .open_low = true};
constexpr Range kNotNegative{.low = 0};
constexpr Range kFraction{.low = 0, .high = 1};
constexpr Range kUnderOne{.low = 0, .high = 1, .open_high = true};
constexpr Range kPositiveFraction{.low = 0, .high = 1, .open_low = true};

/// The name of each value of an enum.
template <class T>
using Choices = std::vector<std::pair<std::string, T>>;

struct Field;
/// It points into an options struct, so use it at once.
using Fields = std::vector<Field>;

/// One row of a field table.
struct Field {
  /// An enum, by the index of its name.
  struct Choice {
    std::vector<std::string> names;
    std::function<std::optional<size_t>()> get;
    std::function<void(size_t)> set;
  };
  /// A field whose value is its `children`.
  struct Section {};
  using Value = std::variant<Section, Choice, bool*, int64_t*, double*, std::string*,
                             std::optional<bool>*, std::optional<int64_t>*, std::optional<double>*,
                             std::vector<int64_t>*, std::vector<double>*, Keys*, Schedule*>;
  /// What a config's text stands for.
  enum class Text { kPlain, kPath, kPathOrName, kJson };

  template <class T>
    requires std::constructible_from<Value, T*>
  Field(std::string name, T& variable, Range range, std::string help)
      : name(std::move(name)), help(std::move(help)), value(&variable), range(range) {}

  template <class T>
    requires std::constructible_from<Value, T*>
  Field(std::string name, T& variable, std::string help)
      : Field(std::move(name), variable, Range(), std::move(help)) {}

  template <class Enum>
    requires std::is_enum_v<Enum>
  Field(std::string name, Enum& variable, const std::type_identity_t<Choices<Enum>>& choices,
        std::string help)
      : name(std::move(name)), help(std::move(help)) {
    Choice choice;
    for (const auto& named : choices) choice.names.push_back(named.first);
    choice.get = [&variable, choices]() -> std::optional<size_t> {
      for (size_t i = 0; i < choices.size(); ++i) {
        if (choices[i].second == variable) return i;
      }
      return std::nullopt;
    };
    choice.set = [&variable, choices](size_t index) { variable = choices.at(index).second; };
    value = std::move(choice);
  }

  /// Options inside options, such as `target: {tau: 0.01}`.
  Field(std::string name, Fields children) : name(std::move(name)), children(std::move(children)) {}

  /// The loss registers a coefficient of this name, so a config may give it a schedule.
  Field coefficient() &&;
  /// A config may give a schedule, which goes in `destination`.
  Field scheduled(std::optional<Schedule>& destination) &&;
  /// Configs are held to this narrower range, which catches slips.
  Field in_configs(Range narrower) &&;
  /// The option has no effect unless `condition` holds, and a config that sets it then gets a note
  /// that ends in `reason`. The condition may look at the fields that come before this one.
  Field only_if(std::function<bool()> condition, std::string reason) &&;
  /// Describes a default that depends on something else.
  Field by_default(std::string description) &&;
  Field text_as(Text meaning) &&;

  std::string name, help;
  Value value;
  Range range;
  Fields children;
  bool is_coefficient = false;
  std::optional<Schedule>* schedule = nullptr;
  std::optional<Range> config_range;
  std::function<bool()> applies;
  std::string why_unused, default_text;
  Text text = Text::kPlain;
};

Fields operator+(Fields first, const Fields& second);

/// The rows that have these names, in this order.
Fields select_fields(const Fields& fields, std::initializer_list<std::string_view> names);

/// Throws, naming the field, if a number is out of its range.
void check_fields(const Fields& fields);

/// `options`, once its fields have been checked.
template <class Options>
Options checked(Options options) {
  check_fields(options.fields());
  return options;
}

/// An option, in words.
struct OptionInfo {
  std::string name;  // With dots, if it is in a section.
  std::string default_value;
  std::string allowed;  // Such as "a number at least 0, or a schedule".
  std::string help;
};

/// The fields' present values count as their defaults.
std::vector<OptionInfo> describe_fields(const Fields& fields);

/// The same for an options struct. It is empty for one that has no table.
template <class Options>
std::vector<OptionInfo> describe_options() {
  if constexpr (requires(Options options) { describe_fields(options.fields()); }) {
    return describe_fields(Options().fields());
  } else {
    return {};
  }
}

}  // namespace wick
