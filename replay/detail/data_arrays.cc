#include <wick/replay/detail/data_arrays.h>

#include <wick/core/detail/action_parts.h>
#include <wick/core/detail/host.h>

#include <nlohmann/json.hpp>

#include <set>

namespace wick::detail {
namespace {

constexpr const char* kLines = "#line";

/// In lower case, and with the words of Gymnasium, D4RL and Minari turned into Wick's.
std::string fixed_name(std::string name) {
  static const std::map<std::string, std::string> kSynonyms = {
      {"obs", "observation"},
      {"observations", "observation"},
      {"next_obs", "next_observation"},
      {"next_observations", "next_observation"},
      {"actions", "action"},
      {"rewards", "reward"},
      {"terminals", "terminated"},
      {"terminations", "terminated"},
      {"timeouts", "truncated"},
      {"truncations", "truncated"},
      {"terminal", "terminated"},
      {"timeout", "truncated"},
      {"dones", "done"}};
  for (char& letter : name) letter = letter == '/' ? '.' : static_cast<char>(std::tolower(letter));
  const size_t dot = std::min(name.find('.'), name.size());
  const auto synonym = kSynonyms.find(name.substr(0, dot));
  return synonym == kSynonyms.end() ? name : synonym->second + name.substr(dot);
}

nlohmann::json json_note(const Safetensors& file, const char* name) {
  const auto found = file.metadata.find(name);
  const auto note =
      nlohmann::json::parse(found == file.metadata.end() ? "" : found->second, nullptr,
                            /*allow_exceptions=*/false);
  return note.is_object() ? note : nlohmann::json::object();
}

/// The space that the source gave for an array, as Minari does.
std::optional<Spec> stated_spec(const Safetensors& file, const std::string& name,
                                c10::IntArrayRef shape) {
  const nlohmann::json space = json_note(file, "spaces").value(name, nlohmann::json::object());
  if (space.contains("choices")) return Spec::categorical(space.at("choices"), space.at("start"));
  if (space.contains("counts"))
    return Spec::multi_categorical(space.at("counts"), space.at("starts"));
  if (space.contains("bytes")) return Spec::bounded(shape, 0, 255, torch::kByte);
  if (!space.contains("low")) return std::nullopt;
  return Spec::bounded(shape, space.at("low").get<std::vector<float>>(),
                       space.at("high").get<std::vector<float>>());
}

/// The least and the greatest value of each element of a spec.
std::pair<torch::Tensor, torch::Tensor> limits_of(const Spec& spec) {
  if (spec.kind() == Spec::Kind::kOneHot || spec.dtype() == torch::kBool)
    return {torch::zeros({1}), torch::ones({1})};
  if (spec.is_discrete()) {
    const torch::Tensor starts = torch::tensor(spec.starts());
    return {starts, starts + torch::tensor(spec.counts()) - 1};
  }
  if (spec.dtype() == torch::kByte) return {torch::zeros({1}), torch::full({1}, 255)};
  if (spec.low().empty()) return {torch::full({1}, -INFINITY), torch::full({1}, INFINITY)};
  return {torch::tensor(spec.low()), torch::tensor(spec.high())};
}

}  // namespace

DataArrays::DataArrays(std::string source, Safetensors file)
    : source_(std::move(source)), file_(std::move(file)), once_(file_.tensors) {
  const nlohmann::json unread = json_note(file_, "unread");
  for (const auto& [name, reason] : unread.items()) {
    if (reason.is_string()) unread_[name] = reason.get<std::string>();
    spelling_[fixed_name(name)] = name;
  }
  for (const auto& [name, array] : file_.tensors) {
    if (name == kLines) continue;
    const std::string& first = spelling_.try_emplace(fixed_name(name), name).first->second;
    if (first != name)
      fail(c10::str("it has both \"", first, "\" and \"", name, "\". Remove one of them."));
  }
  if (file_.tensors.empty() && unread_.empty()) fail("it has no steps.");
  const auto action = file_.tensors.find(find("action").value_or(""));
  if (action != file_.tensors.end() && action->second.dim() > 0) rows_ = action->second.size(0);
  at("action");
  if (rows_ == 0) fail("it has no steps.");
}

void DataArrays::fail(const std::string& problem) const {
  C10_THROW_ERROR(ValueError, source_ + ": " + problem);
}

void DataArrays::fail_at(const std::string& name, int64_t row, const std::string& problem) const {
  const auto lines = file_.tensors.find(kLines);
  const bool has_lines = lines != file_.tensors.end() && lines->second.numel() == rows_;
  const std::string place =
      has_lines ? c10::str("in the row on line ", lines->second.view(-1)[row].item<int64_t>())
                : c10::str("in row ", row);
  fail(c10::str("\"", find(name).value_or(name), "\" ", place, " ", problem));
}

std::optional<std::string> DataArrays::find(const std::string& name) const {
  const auto found = spelling_.find(fixed_name(name));
  return found == spelling_.end() ? std::nullopt : std::optional(found->second);
}

std::string DataArrays::name_for(const Key& observation, const std::string& prefix) const {
  const Key other = observation.is_under("observation") ? observation.below("observation")
                                                        : Key("observation") / observation;
  const bool has_other = !has(prefix + observation.str()) && has(prefix + other.str());
  return prefix + (has_other ? other : observation).str();
}

std::vector<std::string> DataArrays::others(const std::vector<std::string>& used) const {
  std::vector<std::string> names;
  for (const auto& [fixed, own] : spelling_) {
    if (std::ranges::count(used, fixed, fixed_name) == 0) names.push_back(own);
  }
  return names;
}

const torch::Tensor& DataArrays::at(const std::string& name) const {
  const std::optional<std::string> own = find(name);
  if (!own)
    fail(c10::str("it has no \"", name, "\", only [", c10::Join(", ", others({})), "]. ",
                  file_.tensors.contains(kLines)
                      ? c10::str("Name its columns ", name, "_0, ", name, "_1 and so on.")
                      : "Save it under that name."));
  if (unread_.contains(*own)) fail(c10::str("\"", *own, "\" ", unread_.at(*own), "."));
  const torch::Tensor& array = file_.tensors.at(*own);
  if (array.dim() == 0)
    fail(c10::str("\"", *own, "\" is one number. It needs a row for each step."));
  if (array.size(0) != rows_) {
    fail(c10::str("\"", *own, "\" has ", array.size(0), " rows, and \"",
                  find("action").value_or(""), "\" has ", rows_, ", so row ",
                  std::min(array.size(0), rows_),
                  " is in only one. Each array needs a row for each step."));
  }
  return array;
}

void DataArrays::check(const std::string& name, int64_t first, const torch::Tensor& values,
                       const torch::Tensor& allowed, const std::string& expected) const {
  if (allowed.all().item<bool>()) return;
  const auto place = allowed.flatten().to(torch::kByte).argmin().item<int64_t>();
  const auto value = values.flatten()[place].item<double>();
  const int64_t width = values.size(1);
  fail_at(name, first + place / width,
          c10::str("has ", std::isnan(value) ? "NaN" : c10::str(value),
                   width > 1 ? c10::str(" as element ", place % width) : "", ", and must be ",
                   expected, "."));
}

torch::Tensor DataArrays::read(const std::string& name, const Spec& spec, int64_t first,
                               int64_t count, bool is_action) const {
  const DeviceScope host(torch::kCPU);
  const torch::Tensor& whole = at(name);
  const int64_t width = whole.numel() / rows_;
  if (spec.kind() == Spec::Kind::kOneHot && width == 1 && spec.numel() > 1)
    return torch::one_hot(read(name, Spec::categorical(spec.count()), first, count), spec.count());
  const auto long_sides = [](c10::IntArrayRef shape) {
    std::vector<int64_t> sides = shape.vec();
    std::erase(sides, 1);
    return sides;
  };
  const std::vector<int64_t> sides = long_sides(whole.sizes().slice(1));
  if (width != spec.numel() || (sides.size() > 1 && sides != long_sides(spec.shape()))) {
    fail(c10::str("each row of \"", find(name).value_or(name), "\" has the shape ",
                  whole.sizes().slice(1), ", and a step needs ", spec,
                  ". Give each array one row for each step."));
  }
  const torch::Tensor stored = whole.narrow(0, first, count);
  const bool is_exact = stored.scalar_type() == spec.dtype() && stored.itemsize() == 1;
  torch::Tensor values = stored.reshape({count, width})
                             .to(is_exact                       ? spec.dtype()
                                 : spec.dtype() == torch::kLong ? torch::kDouble
                                                                : torch::kFloat,
                                 /*non_blocking=*/false, /*copy=*/true);
  drop_pages(stored);

  const bool is_whole = !c10::isFloatingType(spec.dtype());
  if (!is_exact) check(name, first, values, values.isfinite(), "a finite number");
  if (!is_exact && (is_whole || is_action)) {
    const auto [low, high] = limits_of(spec);
    // A bound that was written with fewer digits still counts as that bound.
    torch::Tensor allowed =
        is_whole ? (values >= low) & (values <= high) & (values == values.round())
                 : (values >= low - 1e-5 * low.abs()) & (values <= high + 1e-5 * high.abs());
    if (spec.kind() == Spec::Kind::kComposite)
      allowed &= (values == values.round()) | flags(spec.whole()).logical_not();
    if (spec.kind() == Spec::Kind::kOneHot) allowed &= values.sum(1, true) == 1;
    check(name, first, values, allowed,
          spec.dtype() == torch::kBool ? "true or false" : c10::str("within ", spec));
    values = values.clamp(low.to(values.dtype()), high.to(values.dtype()));
  }
  values = values.to(spec.dtype());
  return is_action && !spec.is_discrete() ? values : values.view(join_sizes(count, spec.shape()));
}

Spec DataArrays::infer_action() const {
  const torch::Tensor& whole = at("action");
  const int64_t width = whole.numel() / rows_;
  if (auto stated = stated_spec(file_, "action", {width})) return *stated;
  const torch::Tensor values = read("action", Spec::unbounded({width}), 0, rows_);
  const auto [low, high] = values.aminmax(0);
  // A CSV file does not say which of its numbers are meant to be whole.
  const bool are_choices =
      file_.tensors.contains(kLines) ? values.equal(values.round()) : !whole.is_floating_point();
  const std::span<const float> lows = elements(low), highs = elements(high);
  if (!are_choices) {
    return Spec::bounded({width}, std::vector(lows.begin(), lows.end()),
                         std::vector(highs.begin(), highs.end()));
  }
  std::vector<int64_t> counts, starts;
  for (int64_t i = 0; i < width; ++i) {
    constexpr float kMostChoices = 1e6;
    if (std::max(-lows[i], highs[i]) > kMostChoices)
      fail("its actions are whole numbers, and too large to be choices. Save them as floats.");
    starts.push_back(std::min<int64_t>(std::llround(lows[i]), 0));
    counts.push_back(std::llround(highs[i]) - starts.back() + 1);
  }
  return width == 1 ? Spec::categorical(counts[0], starts[0])
                    : Spec::multi_categorical(counts, starts);
}

EnvSpec DataArrays::infer_spec() const {
  const DeviceScope host(torch::kCPU);
  CompositeSpec observation;
  for (const auto& [name, own] : spelling_) {
    const bool is_observed = name == "observation" || name.starts_with("observation.") ||
                             name == "action_mask" || has("next_" + name);
    static const std::set<std::string> kOutcomes = {"action",    "reward", "terminated",
                                                    "truncated", "done",   "episode"};
    if (!is_observed || kOutcomes.contains(name)) continue;
    const torch::Tensor& array = at(name);
    const std::vector<int64_t> shape =
        array.dim() == 1 ? std::vector<int64_t>{1} : array.sizes().slice(1).vec();
    const bool is_image = array.scalar_type() == torch::kByte && shape.size() > 1;
    // The names below "observation" keep their letter case.
    std::string key = name.starts_with("observation") || name == "action_mask"
                          ? name.substr(0, name.find('.')) +
                                own.substr(std::min(own.find_first_of("./"), own.size()))
                          : own;
    std::ranges::replace(key, '/', '.');
    const Spec guessed =
        is_image ? Spec::bounded(shape, 0, 255, torch::kByte)
                 : Spec::unbounded(shape, name == "action_mask" ? torch::kBool : torch::kFloat);
    observation.set(key, stated_spec(file_, own, shape).value_or(guessed));
  }
  if (observation.empty() || observation.keys() == Keys{"action_mask"}) at("observation");
  return {observation, infer_action()};
}

}  // namespace wick::detail
