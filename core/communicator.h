#pragma once
#include <cstdint>
#include <span>
#include <string>
#include <vector>

namespace wick {

/// The ranks that train one agent together.
///
/// Every rank must make the same calls in the same order, and each waits for the others. So a rank
/// that throws must end the job.
class Communicator {
 public:
  virtual ~Communicator() = default;

  virtual int rank() const = 0;
  virtual int size() const = 0;
  /// Replaces each number by its total over the ranks, with the same bits on every rank.
  virtual void sum(std::span<float> values) = 0;
  virtual void sum(std::span<double> values) = 0;
  /// Every rank's text, in order.
  virtual std::vector<std::string> gather(const std::string& text) = 0;

  /// Every rank's number, in order.
  std::vector<double> gather_numbers(double value);
  /// Whether any rank says so.
  bool any(bool value);
  /// A seed for what must differ between ranks, such as their environments. Rank 0 keeps `seed`.
  uint64_t own_seed(uint64_t seed) const;
};

class SingleRank final : public Communicator {
 public:
  int rank() const override { return 0; }
  int size() const override { return 1; }
  void sum(std::span<float> /*values*/) override {}
  void sum(std::span<double> /*values*/) override {}
  std::vector<std::string> gather(const std::string& text) override { return {text}; }
};

/// That of this thread's innermost scope; without one, a single rank.
Communicator& communicator();

/// While it lives, what this thread trains is trained together with the other ranks: learners
/// average their gradients, and normalisers and `standardize` use every rank's statistics.
class CommunicatorScope {
 public:
  explicit CommunicatorScope(Communicator& ranks);
  ~CommunicatorScope();
  CommunicatorScope(const CommunicatorScope&) = delete;
  CommunicatorScope& operator=(const CommunicatorScope&) = delete;

 private:
  Communicator* previous_;
};

namespace detail {

/// Runs what only one rank does, or what all do alike, so that nothing in it waits for the others.
template <class Work>
auto alone(Work work) {
  SingleRank single;
  const CommunicatorScope apart(single);
  return work();
}

}  // namespace detail

}  // namespace wick
