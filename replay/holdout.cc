#include <wick/replay/holdout.h>

namespace wick {

HoldoutSampler::HoldoutSampler(double share) : share_(share) {
  check_fields({{"share", share_, {.low = 0, .high = 0.5}, ""}});
}

const HoldoutSampler::Episodes& HoldoutSampler::held_back(const ReplayStorage& storage) {
  if (std::exchange(written_, storage.written()) == storage.written()) return episodes_;
  const auto size = static_cast<double>(storage.size());
  const double wanted = std::min(share_ * size, 10'000.0);
  const auto longest = static_cast<size_t>(std::clamp(wanted / 2, 1.0, 1000.0));
  episodes_.clear();
  is_held_.assign(storage.size(), false);
  std::vector<bool> is_seen(storage.size());
  std::vector<int64_t> piece;
  double owed = 0;
  for (int64_t age = storage.size() - 1; age >= 0; --age) {
    piece.clear();
    for (int64_t slot = storage.slot_of_age(age);
         slot >= 0 && !is_seen[slot] && piece.size() < longest;
         slot = storage.next_in_episode(slot)) {
      is_seen[piece.emplace_back(slot)] = true;
    }
    const auto length = static_cast<double>(piece.size());
    owed += length * wanted / size;
    if (piece.empty() || owed <= length / 2) continue;
    owed -= length;
    for (const int64_t slot : episodes_.emplace_back(piece)) is_held_[slot] = true;
  }
  return episodes_;
}

// A window that runs out of steps goes on from any at all.
bool HoldoutSampler::is_clear(const ReplayStorage& storage, int64_t slot, int64_t steps) const {
  for (; slot >= 0 && !is_held_[slot]; slot = storage.next_in_env(slot)) {
    if (--steps == 0) return true;
  }
  return false;
}

int64_t HoldoutSampler::draw(const ReplayStorage& storage, Rng& rng) {
  held_back(storage);
  // In very few steps, no whole window may be clear.
  constexpr int kTriesForWindow = 1000;
  for (int tries = 0;; ++tries) {
    const int64_t slot = rng.index(storage.size());
    if (is_clear(storage, slot, tries < kTriesForWindow ? window_ : 1)) return slot;
  }
}

}  // namespace wick
