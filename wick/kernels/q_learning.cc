#include <wick/kernels/q_learning.h>

#include <wick/kernels/distributions.h>
#include <wick/kernels/mlp.h>

namespace wick::kernels {
namespace {

/// For each row, the distribution over atoms of one action's return.
class ReturnDistributions {
 public:
  template <class ActionOf>
  void compute(ConstMatrix logits, size_t atoms, ActionOf action_of) {
    const size_t actions = logits.cols / atoms;
    const Matrix chosen = chosen_.matrix(logits.rows, atoms);
    for (size_t r = 0; r < logits.rows; ++r) {
      const float* const column = logits.row(r) + action_of(r);
      for (size_t i = 0; i < atoms; ++i) chosen(r, i) = column[i * actions];
    }
    probs = probs_.matrix(logits.rows, atoms);
    log_probs = log_probs_.matrix(logits.rows, atoms);
    softmax(chosen, nullptr, probs, log_probs, scratch_.reserve(logits.rows));
  }
  Matrix probs, log_probs;

 private:
  Buffer chosen_, probs_, log_probs_, scratch_;
};

}  // namespace

double regress_q(const Transitions& steps, Distance kind, ConstMatrix q, const int64_t* action,
                 const float* target, Matrix d_q, float* worst_error) {
  if (action) std::fill_n(d_q.data, q.rows * q.cols, 0.0F);
  double total = 0;
  for (size_t r = 0; r < q.rows; ++r) {
    const size_t column = action ? action[r] : 0;
    const float error = q(r, column) - target[r];
    const auto [loss, slope] = distance(kind, error);
    d_q(r, column) = slope * steps.weight(r);
    worst_error[r] = std::max(std::abs(error), worst_error[r]);
    total += loss * steps.weight(r);
  }
  return total;
}

void expected_returns(ConstMatrix logits, std::span<const float> support, Matrix values) {
  thread_local ReturnDistributions returns;
  for (size_t a = 0; a < values.cols; ++a) {
    returns.compute(logits, support.size(), [a](size_t) { return a; });
    for (size_t r = 0; r < values.rows; ++r) {
      float mean = 0;
      for (size_t i = 0; i < support.size(); ++i) mean += returns.probs(r, i) * support[i];
      values(r, a) = mean;
    }
  }
}

double categorical_q_gradient(const Transitions& steps, std::span<const float> support,
                              ConstMatrix logits, const int64_t* action, ConstMatrix next_logits,
                              const int64_t* next_action, Matrix d_logits, float* errors) {
  const size_t atoms = support.size(), actions = logits.cols / atoms;
  thread_local ReturnDistributions now, next;
  thread_local std::vector<float> mass;
  now.compute(logits, atoms, [&](size_t r) { return action[r]; });
  next.compute(next_logits, atoms, [&](size_t r) { return next_action[r]; });
  std::fill_n(d_logits.data, logits.rows * logits.cols, 0.0F);

  const auto last = static_cast<float>(atoms - 1);
  const float density = last / (support.back() - support.front());
  double total = 0;
  for (size_t r = 0; r < logits.rows; ++r) {
    mass.assign(atoms, 0);
    const float discount = steps.discount(r);
    for (size_t i = 0; i < atoms; ++i) {
      const float place =
          std::clamp((steps.reward[r] + discount * support[i] - support[0]) * density, 0.0F, last);
      // Written so that a NaN gives a NaN loss, and not a wild index.
      const size_t lower = place < last ? static_cast<size_t>(place) : atoms - 2;
      const float upper_share = next.probs(r, i) * (place - static_cast<float>(lower));
      mass[lower] += next.probs(r, i) - upper_share;
      mass[lower + 1] += upper_share;
    }
    float cross_entropy = 0;
    for (size_t i = 0; i < atoms; ++i) {
      cross_entropy -= mass[i] * now.log_probs(r, i);
      d_logits(r, i * actions + action[r]) = steps.weight(r) * (now.probs(r, i) - mass[i]);
    }
    errors[r] = cross_entropy;
    total += cross_entropy * steps.weight(r);
  }
  return total;
}

}  // namespace wick::kernels
