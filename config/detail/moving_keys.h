#pragma once
#include <wick/config/config.h>
#include <wick/config/detail/document.h>
#include <wick/envs/env.h>
#include <wick/trainers/curriculum.h>

namespace wick::detail {

/// The numbers of the `env` section that a config gives as a schedule or as a rule.
///
/// An environment's factory reads each as a plain number, and so needs no code for them. It gets
/// the last value at first, and others when it reads the section again.
class MovingKeys {
 public:
  /// The section, in which numbers may move. `found` gets those that do, as they are read.
  static Config watching(Config env, std::shared_ptr<MovingKeys> found);
  /// A copy of the section that shares nothing with it, in which they have these values.
  static Config fixed_at(const Config& env, const Metrics& settings);

  const Curriculum& curriculum() const { return curriculum_; }
  /// Has `read_kwargs` look for them too. Any mapping may be meant for Python as it is.
  void look_in_kwargs() { in_kwargs_ = true; }
  /// Whether one of those has just a start and an end, as a mapping for Python well might.
  bool is_ambiguous() const { return is_ambiguous_; }

  /// For Config: the value of a key that has a mapping in place of its number.
  double read(const Config& section, const std::string& key, Range range, bool whole);
  /// For Config: puts a value in place of each schedule or rule in a free-form mapping.
  void read_kwargs(const Config& section, const std::string& key, Node& mapping);

 private:
  Curriculum curriculum_;
  Metrics settings_;
  bool in_kwargs_ = false, is_ambiguous_ = false;
};

/// Whether a range of numbers, as it was typed, is meant to be of whole ones. From 0 to 1 is not.
bool is_whole_range(const std::string& from, const std::string& to);

}  // namespace wick::detail
