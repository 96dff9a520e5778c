#include <tests/graph/formula_loss.h>
#include <tests/graph/random_program.h>

namespace wick {
namespace {

/// The finite elements in float64, with zeros for the rest.
torch::Tensor finite_part(const torch::Tensor& x) {
  return x.to(torch::kDouble).nan_to_num(0, 0, 0);
}
/// 1 for NaN, ±2 for the infinities, and 0 for the rest.
torch::Tensor non_finite_part(const torch::Tensor& x) {
  return x.to(torch::kDouble).nan_to_num(1, 2, -2) - finite_part(x);
}
double largest_size(const torch::Tensor& x) { return x.abs().max().item<double>(); }

/// Holds a program's plan to autograd. Two more runs, in float64 and with opposite errors put into
/// each rounded value, show how far rounding alone can move each result.
class ProgramChecker {
 public:
  explicit ProgramChecker(const test::Program& program)
      : planned_(program, torch::kFloat), witness_(program, torch::kDouble) {
    planned_.compile();
  }

  void run(const std::vector<torch::Tensor>& draws) { planned_.backward(planned_.take(draws)); }

  void compare(const std::vector<torch::Tensor>& draws) {
    const TensorDict batch = planned_.take(draws), wide = witness_.take(draws);
    const NamedTensors expected = test::autograd_results(planned_, batch);
    const NamedTensors actual = test::backward_results(planned_, batch);
    ASSERT_TRUE(test::ran_a_plan(planned_));
    ASSERT_EQ(actual.size(), expected.size());
    witness_.jitter = 1e-6;
    const NamedTensors above = test::autograd_results(witness_, wide);
    witness_.jitter = -1e-6;
    const NamedTensors below = test::autograd_results(witness_, wide);
    for (const auto& [name, tensor] : expected) {
      ASSERT_TRUE(actual.contains(name)) << name;
      ASSERT_EQ(actual.at(name).sizes(), tensor.sizes()) << name;
      ASSERT_EQ(actual.at(name).scalar_type(), tensor.scalar_type()) << name;
      ASSERT_TRUE(agrees(actual.at(name), tensor, {above.at(name), below.at(name)})) << name;
    }
  }

  int64_t compared = 0, ill_conditioned = 0;

 private:
  testing::AssertionResult agrees(const torch::Tensor& actual, const torch::Tensor& expected,
                                  std::initializer_list<torch::Tensor> witnesses) {
    const torch::Tensor finite = finite_part(expected), non_finite = non_finite_part(expected);
    const double scale = 1 + largest_size(finite);
    double spread = 0;
    for (const torch::Tensor& witness : witnesses) {
      spread = std::max(spread, largest_size(finite_part(witness) - finite));
      if (spread > 1e-3 * scale || !non_finite_part(witness).equal(non_finite)) {
        ++ill_conditioned;
        return testing::AssertionSuccess();
      }
    }
    ++compared;
    const torch::Tensor wrong = (non_finite_part(actual) != non_finite) |
                                ((finite_part(actual) - finite).abs() > 1e-4 * scale + 20 * spread);
    if (!wrong.any().item<bool>()) return testing::AssertionSuccess();
    const auto first = wrong.flatten().nonzero()[0].item<int64_t>();
    return testing::AssertionFailure()
           << wrong.sum().item<int64_t>() << " of " << wrong.numel() << " differ; element " << first
           << " is " << actual.flatten()[first].item<double>() << " and not "
           << expected.flatten()[first].item<double>();
  }

  test::ProgramLoss planned_, witness_;
};

/// The last batch is on the other number of threads.
void check_calls(ProgramChecker& checker, const test::Program& program, int threads, Rng& rng) {
  {
    const ThreadScope scope(threads);
    checker.run(program.draw(rng));
    ASSERT_NO_FATAL_FAILURE(checker.compare(program.draw(rng))) << "on the second call";
    for (int call = 2; call < test::kCallsToSettle; ++call) checker.run(program.draw(rng));
    ASSERT_NO_FATAL_FAILURE(checker.compare(program.draw(rng))) << "on a replay";
  }
  const ThreadScope scope(3 - threads);
  ASSERT_NO_FATAL_FAILURE(checker.compare(program.draw(rng))) << "after a change of threads";
}

TEST(RandomPrograms, GiveAutogradsValuesAndGradients) {
  const uint64_t seed = test::seed(0);
  int64_t compared = 0, ill_conditioned = 0;
  for (int trial = 0; trial < 300 && !HasFailure(); ++trial) {
    Rng rng(seed, "random program", trial);
    const test::Program program = test::random_program(rng);
    const int threads = 1 + trial % 2;
    SCOPED_TRACE(c10::str("WICK_TEST_SEED=", seed, ", program ", trial, ", at first on ", threads,
                          " threads, ", program.text()));
    ProgramChecker checker(program);
    EXPECT_NO_THROW(check_calls(checker, program, threads, rng));
    compared += checker.compared;
    ill_conditioned += checker.ill_conditioned;
  }
  EXPECT_GT(compared, 9 * ill_conditioned) << "Too few results were stable enough to compare.";
}

}  // namespace
}  // namespace wick
