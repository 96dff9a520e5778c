#pragma once
#include <wick/config/detail/document.h>

// A release that changes what an unchanged config does starts a new edition. Each run records its
// own, and keeps it.
namespace wick::detail {

constexpr int64_t kEdition = 2;

/// The config of a saved run. Those of the first edition do not say so.
inline Node with_saved_edition(Node config) {
  if (!config.find("edition"))
    config["edition"] = {
        .kind = Node::Kind::kScalar, .key = "edition", .text = "1", .where = config.where};
  return config;
}

/// A mistake only if the config was written for this edition: the first may well take it.
class NotThisEdition : public InputError {
 public:
  NotThisEdition(const std::string& message, std::string reason)
      : InputError(message), reason_(std::move(reason)) {}
  const std::string& reason() const { return reason_; }

 private:
  std::string reason_;
};

/// Runs `work`, whose mistakes may come of the edition, for this `reason`.
template <class Work>
void in_this_edition(const std::string& reason, Work work) {
  try {
    work();
  } catch (const InputError& error) {
    throw NotThisEdition(error.what(), reason);
  }
}

}  // namespace wick::detail
