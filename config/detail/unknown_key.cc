#include <wick/config/detail/unknown_key.h>

#include <wick/config/detail/recipe.h>
#include <wick/config/detail/spelling.h>

#include <sstream>

namespace wick::detail {
namespace {

bool has_dotted_key(const Node& root, const std::string& key) {
  const Node* node = &root;
  std::istringstream names(key);
  for (std::string name; node && std::getline(names, name, '.');) node = node->find(name);
  return node != nullptr;
}

/// What a loss reads shows only by building it, here for a discrete and for a continuous action.
/// One that needs a file shows only its own options, and what it asks for.
bool takes_key(const Registry& registry, const Registry::LossEntry& loss, const std::string& key) {
  bool is_built = false, asks_for_it = false;
  for (const char* env : {"CartPole-v1", "Pendulum-v1"}) {
    Node config = parse_document(c10::str("env: {name: ", env, "}"), "");
    config["loss"]["name"] = {.kind = Node::Kind::kScalar, .key = "name", .text = loss.name};
    if (loss.loop == Loop::kOffPolicy) {
      apply_override(config, "replay={prioritized: true, capacity: 1}");
      apply_override(config, "trainer.offline=false");
    }
    try {
      if (has_dotted_key(build_recipe(registry, std::move(config)).resolved, key)) return true;
      is_built = true;
    } catch (const std::exception& error) {
      asks_for_it |=
          key == "replay.from" && std::string_view(error.what()).find(key) != std::string::npos;
    }
  }
  const auto is_that = [&](const OptionInfo& option) { return "loss." + option.name == key; };
  return !is_built && (asks_for_it || std::ranges::any_of(loss.options, is_that));
}

}  // namespace

InputError UnknownKey::explained(const Registry& registry, const std::string& loss) const {
  const std::string section = key_.substr(0, key_.find('.'));
  const bool is_of_several = section == "self_play" || section == "agents" || section == "groups";
  if (is_of_several && std::string_view(what()).find('"' + section + '"') != std::string_view::npos)
    return InputError(
        c10::str(where_, ": ", section,
                 ": needs an environment of several agents, such as TicTacToe-v0. Remove it."));
  std::vector<std::string> takers;
  for (const Registry::LossEntry& entry : registry.losses()) {
    if (!takes_key(registry, entry, key_)) continue;
    if (lower_case(entry.name) == lower_case(loss)) return InputError(what());
    takers.push_back(entry.name);
  }
  if (takers.empty()) return InputError(what());
  return InputError(c10::str(where_, ": unknown key \"", key_, "\" for the loss ", loss,
                             ". It is an option of ", c10::Join(", ", takers),
                             ". Remove it, or change loss.name."));
}

}  // namespace wick::detail
