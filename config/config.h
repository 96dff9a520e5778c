#pragma once
#include <wick/core/fields.h>
#include <wick/core/schedule.h>

#include <cstdint>
#include <filesystem>
#include <limits>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace wick {

namespace detail {
struct Node;
class MovingKeys;
}  // namespace detail

/// What reading a field with a schedule needs to know.
struct Scheduling {
  std::optional<int64_t> frames;  // The default length of a schedule; without it, total_frames.
  /// Where the schedules of a loss's coefficients go. If it is null, those take only a number.
  std::map<std::string, Schedule>* coefficients = nullptr;
};

/// One section of a config. Each `read` leaves the value as it is if the key is absent, and adds
/// what it ends up as to the resolved config. Keys that nothing has read are errors in `finish`.
class Config {
 public:
  explicit Config(detail::Node root);

  Config section(const std::string& key) const;
  /// A section that overrides another, so that only the keys it really has are resolved.
  Config overrides(const std::string& key) const;
  /// This section, taking from `base` whatever it lacks at any depth. All that is read is resolved
  /// here, and a key of `base` counts as read. One that is never taken from there gets a note.
  Config over(const Config& base) const;
  bool has(const std::string& key) const;
  /// Whether the key is there and is not null.
  bool has_value(const std::string& key) const;
  bool has_mapping(const std::string& key) const;
  bool has_list(const std::string& key) const;
  /// Whether its value is this text, in any letter case.
  bool has_text(const std::string& key, const std::string& text) const;

  /// Every field of a table. Context::read also takes schedules for a loss's coefficients.
  void read(const Fields& fields, const Scheduling& given = {}) const;

  void read(const std::string& key, bool& value) const;
  void read(const std::string& key, std::string& value) const;
  void read(const std::string& key, double& value, Range range = {}) const;
  void read(const std::string& key, int64_t& value, Range range = kPositive) const;
  void read(const std::string& key, std::vector<int64_t>& values, Range range = kPositive) const;
  void read(const std::string& key, std::vector<double>& values, Range range = {}) const;
  void read(const std::string& key, Keys& keys) const;
  /// A list of which each is one of `names`, in any letter case, or is read as `read_path` does.
  void read_paths_or_names(const std::string& key, std::vector<std::string>& values,
                           const std::vector<std::string>& names) const;
  /// Text or null. A file that exists is made absolute, so that a run can go on from any folder.
  /// With `or_name`, a bare word is left as it is, as the name of a program or a module.
  void read_path(const std::string& key, std::string& path, bool or_name = false) const;
  /// What follows `prefix`, in any letter case, in the key's text. Empty if it does not start so.
  std::string read_after(const std::string& key, const std::string& prefix) const;
  /// true, false, or auto for no value.
  void read(const std::string& key, std::optional<bool>& value) const;
  /// These also take null.
  void read(const std::string& key, std::optional<double>& value, Range range = {}) const;
  void read(const std::string& key, std::optional<int64_t>& value, Range range = kPositive) const;

  /// A mapping with any keys and values, as JSON text; "{}" if it is absent or null.
  std::string read_json(const std::string& key) const;

  /// A number, or {start, end, frames, curve}. `frames` is the default length of a schedule.
  void read_scheduled(const std::string& key, double& value, std::optional<Schedule>& schedule,
                      int64_t frames, Range range) const;

  /// The index of one of `names`, in any letter case. The key is required without a `fallback`.
  size_t pick(const std::string& key, const std::vector<std::string>& names,
              std::optional<size_t> fallback = {}) const;
  template <class T>
  void choose(const std::string& key, T& value, const Choices<T>& choices) const {
    std::vector<std::string> names;
    std::optional<size_t> fallback;
    for (const auto& [name, choice] : choices) {
      if (choice == value) fallback = names.size();
      names.push_back(name);
    }
    value = choices[pick(key, names, fallback)].second;
  }

  /// Throws, naming the file and line of `key`, or of the section if the key is empty or absent.
  [[noreturn]] void fail(const std::string& key, const std::string& problem) const;

  /// Tells the user, without failing, why a key has no effect. It does nothing if the key is
  /// absent.
  void note_unused(const std::string& key, const std::string& reason) const;
  /// Tells the user anything else about a key.
  void note(const std::string& key, const std::string& text) const;
  const std::vector<std::string>& notes() const;

  /// The section's keys, in the order in which they were written.
  std::vector<std::string> keys() const;
  /// Those of them that nothing has read yet.
  std::vector<std::string> unread_keys() const;
  /// Throws if the section, or one inside it, has such a key.
  void refuse_unknown() const;
  /// Accepts the key, and puts it in the resolved config as it was written.
  void keep(const std::string& key) const;

  /// The top-level key `edition`: which release's defaults apply.
  int64_t edition() const;

  /// Refuses unknown keys, and returns the resolved config.
  detail::Node finish() const;

 private:
  friend class detail::MovingKeys;
  using Node = detail::Node;
  struct Shared;
  const Node* find(const std::string& key) const;
  /// Marks the key as valid, and returns its value if it has one.
  const Node* take(const std::string& key) const;
  const Node* take_scalar(const std::string& key, const char* expected) const;
  template <class T>
  void read_list(const std::string& key, std::vector<T>& values, Range range) const;
  void read_field(const Field& field, const Scheduling& scheduling) const;
  int64_t total_frames() const;
  /// The whole config again, as it was before anything read it.
  Config unread_root() const;
  void resolve(const std::string& key, Node value) const;
  std::string path(const std::string& key) const;
  double number(const std::string& key, const std::string& text, Range range, bool whole) const;

  std::shared_ptr<Shared> shared_;
  const Node* node_;  // Null if the section is absent.
  std::vector<std::string> path_;
  bool sparse_ = false;
  std::shared_ptr<const Config> base_;          // See `over`.
  std::shared_ptr<detail::MovingKeys> moving_;  // Set if its numbers may have a curriculum.
};

/// A YAML file, with overrides such as "optimizer.lr=3e-4". Mistakes, here and when it is read, are
/// thrown as a std::runtime_error that names the line.
Config load_config(const std::filesystem::path& path,
                   const std::vector<std::string>& overrides = {});
/// The same from the text of one.
Config parse_config(std::string_view yaml, const std::vector<std::string>& overrides = {});

}  // namespace wick
