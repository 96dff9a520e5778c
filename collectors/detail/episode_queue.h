#pragma once
#include <wick/collectors/episodes.h>

#include <deque>

namespace wick::detail {

/// Episodes that wait to be taken. It keeps the latest million, in case they never are.
class EpisodeQueue {
 public:
  void add(const Episode& episode) {
    if (episodes_.size() == 1'000'000) episodes_.pop_front();
    episodes_.push_back(episode);
  }
  std::vector<Episode> take() {
    std::vector<Episode> taken(episodes_.begin(), episodes_.end());
    episodes_.clear();
    return taken;
  }

 private:
  std::deque<Episode> episodes_;
};

}  // namespace wick::detail
