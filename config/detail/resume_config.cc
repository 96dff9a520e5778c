#include <wick/config/detail/resume_config.h>

#include <wick/config/detail/edition.h>

#include <c10/util/StringUtil.h>

#include <algorithm>

namespace wick::detail {
namespace {

const std::vector<std::string> kFreeKeys = {
    "total_frames",  "device",     "threads",    "fast_path",     "compile",
    "eval",          "log",        "checkpoint", "replay.device", "env.python",
    "env.processes", "env.import", "env.model",  "loss.teacher",  "collector.device"};

std::string value_text(const Node* node) {
  if (!node || node->kind == Node::Kind::kNull) return "unset";
  if (node->kind == Node::Kind::kMap) return "a mapping";
  std::string text = comparable_yaml(*node);
  text.pop_back();
  return text;
}

void compare_sections(const Config& section, const std::string& prefix, const Node& now,
                      const Node& saved, bool reads_replay) {
  // A key that only `now` has may be one that a newer Wick added; its default changes nothing.
  std::vector<std::string> keys;
  for (const Node& entry : saved.children) keys.push_back(entry.key);
  for (const Node& entry : now.children) {
    if (!saved.find(entry.key) && section.has(entry.key)) keys.push_back(entry.key);
  }
  for (const std::string& key : keys) {
    if (std::ranges::count(kFreeKeys, prefix + key) > 0 ||
        (reads_replay && prefix + key == "replay.from"))
      continue;
    const Node *is = now.find(key), *was = saved.find(key);
    if (is && was && is->kind == Node::Kind::kMap && was->kind == Node::Kind::kMap) {
      compare_sections(section.section(key), prefix + key + ".", *is, *was, reads_replay);
    } else if (value_text(is) != value_text(was)) {
      section.fail(key, c10::str("the checkpoint was made with ", value_text(was),
                                 ", so this cannot become ", value_text(is),
                                 ". A resumed run can change only ", c10::Join(", ", kFreeKeys),
                                 ". For anything else, start a new run with init.from."));
    }
  }
}

const Node* eval_key(const Node& config, const char* key) {
  const Node* eval = config.find("eval");
  return eval ? eval->find(key) : nullptr;
}

/// The best return so far would not compare with those against another opponent.
void check_same_opponent(const Config& root, const Node& now, const Node& saved) {
  if (value_text(eval_key(saved, "every_frames")) == "unset") return;
  // A file may have moved.
  const auto name = [](const Node& config) {
    return std::filesystem::path(value_text(eval_key(config, "opponent"))).filename().string();
  };
  if (name(now) == name(saved)) return;
  root.section("eval").fail("opponent", "the run's best return was measured with " + name(saved) +
                                            ". Use wick eval, or start a new run with init.from.");
}

}  // namespace

void check_resumable(const Config& root, const Node& resolved, const Node& saved) {
  check_same_opponent(root, resolved, saved);
  // A run whose checkpoints have no replay buffer reads its source again, wherever that now is.
  const Node *section = saved.find("checkpoint"),
             *replay = section ? section->find("replay") : nullptr;
  const bool has_buffer = saved.find("replay") && saved.find("replay")->find("capacity");
  compare_sections(root, "", resolved, with_saved_edition(saved),
                   !has_buffer || (replay && replay->text == "false"));
}

}  // namespace wick::detail
