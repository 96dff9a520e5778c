#pragma once
#include <wick/core/communicator.h>

#include <algorithm>
#include <deque>

namespace wick::detail::graph {

/// Lets one rank run a call twice while the others run it once. The first run talks to the ranks.
/// After `rewind`, the second is given the same answers.
class Transcript final : public Communicator {
 public:
  explicit Transcript(Communicator& ranks) : ranks_(ranks) {}

  void rewind() { is_replay_ = true; }
  /// Whether the second run has asked for all that the first did.
  bool is_used_up() const { return sums_.empty() && texts_.empty(); }

  int rank() const override { return ranks_.rank(); }
  int size() const override { return ranks_.size(); }
  void sum(std::span<float> values) override { sum_numbers(values); }
  void sum(std::span<double> values) override { sum_numbers(values); }
  std::vector<std::string> gather(const std::string& text) override {
    return is_replay_ && !texts_.empty() ? take(texts_) : keep(texts_, ranks_.gather(text));
  }

 private:
  template <class T>
  void sum_numbers(std::span<T> values) {
    if (is_replay_ && !sums_.empty() && sums_.front().size() == values.size()) {
      std::ranges::copy(take(sums_), values.begin());
      return;
    }
    ranks_.sum(values);
    keep(sums_, {values.begin(), values.end()});
  }

  template <class Answer>
  Answer keep(std::deque<Answer>& answers, Answer answer) const {
    if (!is_replay_) answers.push_back(answer);
    return answer;
  }

  template <class Answer>
  static Answer take(std::deque<Answer>& answers) {
    Answer first = std::move(answers.front());
    answers.pop_front();
    return first;
  }

  Communicator& ranks_;
  bool is_replay_ = false;
  std::deque<std::vector<double>> sums_;
  std::deque<std::vector<std::string>> texts_;
};

}  // namespace wick::detail::graph
