#include <wick/core/communicator.h>

#include <wick/core/random.h>

namespace wick {
namespace {
thread_local Communicator* current_communicator = nullptr;
}

std::vector<double> Communicator::gather_numbers(double value) {
  std::vector<double> all(size());
  all[rank()] = value;
  sum(all);
  return all;
}

bool Communicator::any(bool value) {
  double count = value ? 1 : 0;
  sum({&count, 1});
  return count > 0;
}

uint64_t Communicator::own_seed(uint64_t seed) const {
  return rank() == 0 ? seed : derive_seed(seed, "rank", rank());
}

Communicator& communicator() {
  static SingleRank alone;
  return current_communicator ? *current_communicator : alone;
}

CommunicatorScope::CommunicatorScope(Communicator& ranks)
    : previous_(std::exchange(current_communicator, &ranks)) {}
CommunicatorScope::~CommunicatorScope() { current_communicator = previous_; }

}  // namespace wick
