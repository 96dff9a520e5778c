// Reading a field table from a section.
#include <wick/config/config.h>
#include <wick/core/detail/overloaded.h>

namespace wick {
namespace {

void note_unused_field(const Config& section, const Field& field, const std::string& reason) {
  if (field.children.empty()) return section.note_unused(field.name, reason);
  for (const Field& child : field.children)
    note_unused_field(section.section(field.name), child, reason);
}

void read_text_field(const Config& section, const Field& field, std::string& text) {
  if (field.text == Field::Text::kPlain) return section.read(field.name, text);
  if (field.text == Field::Text::kJson) {
    text = section.read_json(field.name);
  } else {
    section.read_path(field.name, text, field.text == Field::Text::kPathOrName);
  }
}

void read_number_field(const Config& section, const Field& field, double& value, Range range,
                       const Scheduling& scheduling) {
  if (field.schedule)
    return section.read_scheduled(field.name, value, *field.schedule, *scheduling.frames, range);
  if (!field.is_coefficient || !scheduling.coefficients)
    return section.read(field.name, value, range);
  std::optional<Schedule> schedule;
  section.read_scheduled(field.name, value, schedule, *scheduling.frames, range);
  if (schedule) (*scheduling.coefficients)[field.name] = *schedule;
}

/// A number stands for a schedule that stays where it is.
void read_schedule_field(const Config& section, const Field& field, Schedule& schedule, Range range,
                         int64_t frames) {
  double constant = schedule.start;
  std::optional<Schedule> moving;
  if (schedule.start != schedule.end) moving = schedule;
  section.read_scheduled(field.name, constant, moving, frames, range);
  schedule = moving.value_or(Schedule{.start = constant, .end = constant});
}

}  // namespace

void Config::read(const Fields& fields, const Scheduling& given) const {
  const Scheduling scheduling{given.frames.value_or(total_frames()), given.coefficients};
  for (const Field& field : fields) {
    if (!field.applies || field.applies()) {
      read_field(field, scheduling);
      continue;
    }
    // The resolved config shows only what has an effect, or what the user wrote.
    Config as_written = *this;
    as_written.sparse_ = true;
    std::map<std::string, Schedule> unused;
    as_written.read_field(field, {scheduling.frames, &unused});
    note_unused_field(*this, field, field.why_unused);
  }
}

void Config::read_field(const Field& field, const Scheduling& scheduling) const {
  const std::string& key = field.name;
  const Range range = field.config_range.value_or(field.range);
  const auto read_optional = [&](std::optional<double>* value) {
    if (!has_value(key)) return read(key, *value, range);
    read_number_field(*this, field, value->emplace(), range, scheduling);
  };
  std::visit(
      detail::Overloaded{
          [&](Field::Section) { section(key).read(field.children, scheduling); },
          [&](const Field::Choice& choice) { choice.set(pick(key, choice.names, choice.get())); },
          [&](bool* value) { read(key, *value); },
          [&](std::optional<bool>* value) { read(key, *value); },
          [&](Keys* keys) { read(key, *keys); },
          [&](std::string* text) { read_text_field(*this, field, *text); },
          [&](double* value) { read_number_field(*this, field, *value, range, scheduling); },
          read_optional,
          [&](Schedule* curve) {
            read_schedule_field(*this, field, *curve, range, *scheduling.frames);
          },
          [&](auto* numbers) { read(key, *numbers, range); }},
      field.value);
}

}  // namespace wick
