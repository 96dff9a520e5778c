#include <tests/reference/reference_file.h>
#include <tests/support/testing.h>
#include <wick/objectives/estimators.h>

namespace wick {
namespace {

void expect_recorded_estimates(test::ReferenceFile& file, const ValueEstimator& estimator) {
  for (const bool fast : {false, true}) {
    SCOPED_TRACE(fast ? "fast path on" : "fast path off");
    const FastPathScope scope(fast);
    const TensorDict batch = file.batch(2);
    file.expect_outputs(estimator(batch).exclude(batch.keys()));
  }
}

std::shared_ptr<Critic> recorded_critic(test::ReferenceFile& file) {
  return value_critic(file.network("critic"));
}

template <class Estimator>
void check_td(test::ReferenceFile& file) {
  const TDOptions options{.gamma = file.number("gamma")};
  expect_recorded_estimates(file, Estimator(recorded_critic(file), options));
}

void check_td_lambda(test::ReferenceFile& file) {
  const TDLambdaOptions options{.gamma = file.number("gamma"), .lambda = file.number("lmbda")};
  expect_recorded_estimates(file, TDLambdaEstimator(recorded_critic(file), options));
}

void check_gae(test::ReferenceFile& file) {
  const GAEOptions options{.gamma = file.number("gamma"),
                           .lambda = file.number("lmbda"),
                           .average_gae = file.flag("average_gae")};
  expect_recorded_estimates(file, GAE(recorded_critic(file), options));
}

void check_vtrace(test::ReferenceFile& file) {
  file.ignore("out/advantage_unsplit");  // There, TorchRL bootstraps from the next episode.
  const VTraceOptions options{.gamma = file.number("gamma"),
                              .rho_thresh = file.number("rho_thresh"),
                              .c_thresh = file.number("c_thresh")};
  const auto actor = file.actor(file.network("actor"));
  expect_recorded_estimates(file, VTrace(actor, recorded_critic(file), options));
}

const test::ReferenceFamily kTD0Files("TD0Estimator", check_td<TD0Estimator>);
const test::ReferenceFamily kTD1Files("TD1Estimator", check_td<TD1Estimator>);
const test::ReferenceFamily kTDLambdaFiles("TDLambdaEstimator", check_td_lambda);
const test::ReferenceFamily kGAEFiles("GAE", check_gae);
const test::ReferenceFamily kVTraceFiles("VTrace", check_vtrace);

}  // namespace
}  // namespace wick
