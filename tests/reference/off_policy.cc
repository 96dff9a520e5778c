#include <tests/reference/reference_file.h>
#include <tests/support/gears.h>
#include <tests/support/testing.h>
#include <wick/objectives/bc.h>
#include <wick/objectives/cql.h>
#include <wick/objectives/crossq.h>
#include <wick/objectives/dqn.h>
#include <wick/objectives/gail.h>
#include <wick/objectives/iql.h>
#include <wick/objectives/redq.h>
#include <wick/objectives/rnd.h>
#include <wick/objectives/sac.h>
#include <wick/objectives/td3.h>
#include <wick/objectives/tqc.h>

namespace wick {
namespace {

using RecordedLoss = std::unique_ptr<LossModule>;

/// Each of the loss's targets takes the weights that the file has under its name.
void load_recorded_targets(test::ReferenceFile& file, const LossModule& loss) {
  const torch::NoGradGuard no_grad;
  for (const auto& child : loss.named_children()) {
    if (!child.key().starts_with("target_")) continue;
    // DDPG's lone critic is "value" in the files.
    const bool lone = child.key() == "target_qvalue0" && file.has_network("target_value");
    const std::string name = lone ? "target_value" : child.key();
    const std::vector<torch::Tensor> from = file.network(name)->parameters();
    const std::vector<torch::Tensor> to = child.value()->parameters();
    ASSERT_EQ(to.size(), from.size()) << child.key();
    for (size_t i = 0; i < to.size(); ++i) to[i].copy_(from[i]);
  }
}

template <RecordedLoss (*Build)(test::ReferenceFile&)>
void check_off_policy(test::ReferenceFile& file) {
  Keys unrecorded;
  if (file.family() == "GAILLoss") unrecorded = {"accuracy"};
  if (file.family() == "RNDLoss") unrecorded = {"error"};
  for (const Gear gear : test::kGears) {
    SCOPED_TRACE(test::gear_name(gear));
    const RecordedLoss loss = Build(file);
    load_recorded_targets(file, *loss);
    file.expect_outputs(test::run_in_gear(*loss, file.batch(), gear), unrecorded);
    file.expect_gradients();
    for (const auto& [name, gradient] : test::gradients(*loss)) {
      EXPECT_FALSE(name.starts_with("target_")) << name << " has a gradient";
    }
    if (gear == Gear::kDirect) EXPECT_TRUE(test::ran_on_kernels(*loss));
  }
}

bool recorded_one_hot(test::ReferenceFile& file) { return file.text("action_space") == "one_hot"; }

RecordedLoss recorded_dqn(test::ReferenceFile& file) {
  DQNOptions options;
  options.gamma = file.number("gamma");
  options.loss_function = file.distance("loss_function");
  options.double_dqn = file.flag("double_dqn");
  options.delay_value = file.flag("delay_value");
  options.normalize_weights = true;
  return std::make_unique<DQNLoss>(
      q_actor(file.network("value"), {.one_hot = recorded_one_hot(file)}), options);
}

RecordedLoss recorded_distributional_dqn(test::ReferenceFile& file) {
  DistributionalQValueActorOptions head;
  head.atoms = file.integer("atoms");
  head.v_min = file.number("v_min");
  head.v_max = file.number("v_max");
  head.one_hot = recorded_one_hot(file);
  DistributionalDQNOptions options;
  options.gamma = file.number("gamma");
  options.delay_value = file.flag("delay_value");
  return std::make_unique<DistributionalDQNLoss>(
      distributional_q_actor(file.network("value"), head), options);
}

RecordedLoss recorded_quantile_dqn(test::ReferenceFile& file) {
  file.ignore("sb3_contrib");  // The version that made the file.
  QuantileQValueActorOptions head;
  head.quantiles = file.integer("quantiles");
  head.one_hot = recorded_one_hot(file);
  QuantileDQNOptions options;
  options.gamma = file.number("gamma");
  options.delay_value = file.flag("delay_value");
  return std::make_unique<QuantileDQNLoss>(quantile_q_actor(file.network("value"), head), options);
}

Spec recorded_bounds(test::ReferenceFile& file) {
  const int64_t size = file.tensor("in/action").size(-1);
  return Spec::bounded({size}, file.number("low"), file.number("high"));
}

std::shared_ptr<Actor> recorded_tanh_normal(test::ReferenceFile& file) {
  EXPECT_EQ(file.text("distribution"), "tanh_normal");
  EXPECT_EQ(file.text("scale_mapping"), "biased_softplus_0.5");
  return tanh_normal_actor(file.network("actor"), recorded_bounds(file), {.initial_std = 0.5});
}

std::shared_ptr<DeterministicActor> recorded_deterministic_actor(test::ReferenceFile& file) {
  return deterministic_actor(file.network("actor"), recorded_bounds(file));
}

Critics recorded_ensemble(test::ReferenceFile& file) {
  Critics critics(file.integer("num_qvalue_nets"));
  for (size_t i = 0; i < critics.size(); ++i) {
    critics[i] = q_critic(file.network("qvalue" + std::to_string(i)));
  }
  return critics;
}

template <class Options>
Options recorded_soft_options(test::ReferenceFile& file) {
  Options options;
  options.gamma = file.number("gamma");
  if constexpr (requires { options.loss_function; })
    options.loss_function = file.distance("loss_function");
  options.alpha_init = file.number("alpha_init");
  options.fixed_alpha = file.flag("fixed_alpha");
  if constexpr (requires { options.delay_qvalue; })
    options.delay_qvalue = file.flag("delay_qvalue");
  if constexpr (requires { options.units; }) options.units = Units::kEnvironment;
  return options;
}

/// The loss must have worked out the file's temperature and target entropy by itself.
template <class Loss>
RecordedLoss with_recorded_alpha(test::ReferenceFile& file, std::unique_ptr<Loss> loss) {
  EXPECT_TRUE(test::close(loss->coefficient("target_entropy"), {file.number("target_entropy")}));
  EXPECT_TRUE(test::close(loss->log_alpha(), file.tensor("param/log_alpha")));
  file.load_parameter("log_alpha", loss->log_alpha());
  return loss;
}

RecordedLoss recorded_sac(test::ReferenceFile& file) {
  return with_recorded_alpha(
      file, std::make_unique<SACLoss>(recorded_tanh_normal(file), recorded_ensemble(file),
                                      recorded_soft_options<SACOptions>(file)));
}

template <class Loss, class Options>
RecordedLoss recorded_soft_loss(test::ReferenceFile& file, const Options& options) {
  return with_recorded_alpha(
      file, std::make_unique<Loss>(recorded_tanh_normal(file), recorded_ensemble(file), options));
}

RecordedLoss recorded_tqc(test::ReferenceFile& file) {
  auto options = recorded_soft_options<TQCOptions>(file);
  options.top_quantiles_to_drop_per_net = file.integer("top_quantiles_to_drop_per_net");
  return recorded_soft_loss<TQCLoss>(file, options);
}

RecordedLoss recorded_crossq(test::ReferenceFile& file) {
  return recorded_soft_loss<CrossQLoss>(file, recorded_soft_options<CrossQOptions>(file));
}

RecordedLoss recorded_redq(test::ReferenceFile& file) {
  auto options = recorded_soft_options<REDQOptions>(file);
  options.sub_sample_len = file.integer("sub_sample_len");
  return recorded_soft_loss<REDQLoss>(file, options);
}

RecordedLoss recorded_cql(test::ReferenceFile& file) {
  auto options = recorded_soft_options<CQLOptions>(file);
  options.min_q_weight = file.number("min_q_weight");
  options.temperature = file.number("temperature");
  options.num_random = file.integer("num_random");
  options.deterministic_backup = file.flag("deterministic_backup");
  return recorded_soft_loss<CQLLoss>(file, options);
}

RecordedLoss recorded_discrete_cql(test::ReferenceFile& file) {
  return std::make_unique<DiscreteCQLLoss>(
      q_actor(file.network("value"), {.one_hot = recorded_one_hot(file)}),
      DiscreteCQLOptions{file.number("gamma"), file.distance("loss_function")});
}

std::vector<std::shared_ptr<QValueActor>> recorded_discrete_ensemble(test::ReferenceFile& file) {
  std::vector<std::shared_ptr<QValueActor>> qvalues(file.integer("num_qvalue_nets"));
  for (size_t i = 0; i < qvalues.size(); ++i) {
    qvalues[i] =
        q_actor(file.network("qvalue" + std::to_string(i)), {.one_hot = recorded_one_hot(file)});
  }
  return qvalues;
}

RecordedLoss recorded_discrete_sac(test::ReferenceFile& file) {
  const bool one_hot = recorded_one_hot(file);
  EXPECT_EQ(file.text("distribution"), file.text("action_space"));
  const auto body = file.network("actor");
  const int64_t count = body->out_features();
  const auto qvalues = recorded_discrete_ensemble(file);
  auto options = recorded_soft_options<DiscreteSACOptions>(file);
  options.target_entropy_weight = file.number("target_entropy_weight");
  const Spec action = one_hot ? Spec::one_hot(count) : Spec::categorical(count);
  return with_recorded_alpha(
      file, std::make_unique<DiscreteSACLoss>(categorical_actor(body, {.one_hot = one_hot}),
                                              qvalues, action, options));
}

template <class Options>
Options recorded_td3_options(test::ReferenceFile& file) {
  // TorchRL's noise is in the action's units, and Wick's in half-ranges.
  const double half_range = (file.number("high") - file.number("low")) / 2;
  Options options;
  options.gamma = file.number("gamma");
  options.loss_function = file.distance("loss_function");
  options.policy_noise = file.number("policy_noise") / half_range;
  options.noise_clip = file.number("noise_clip") / half_range;
  options.delay_actor = file.flag("delay_actor");
  options.delay_qvalue = file.flag("delay_qvalue");
  return options;
}

RecordedLoss recorded_td3(test::ReferenceFile& file) {
  return std::make_unique<TD3Loss>(recorded_deterministic_actor(file), recorded_ensemble(file),
                                   recorded_td3_options<TD3Options>(file));
}

RecordedLoss recorded_td3_bc(test::ReferenceFile& file) {
  auto options = recorded_td3_options<TD3BCOptions>(file);
  options.alpha = file.number("alpha");
  return std::make_unique<TD3BCLoss>(recorded_deterministic_actor(file), recorded_ensemble(file),
                                     options);
}

RecordedLoss recorded_ddpg(test::ReferenceFile& file) {
  DDPGOptions options;
  options.gamma = file.number("gamma");
  options.loss_function = file.distance("loss_function");
  options.delay_actor = file.flag("delay_actor");
  options.delay_value = file.flag("delay_value");
  return std::make_unique<DDPGLoss>(recorded_deterministic_actor(file),
                                    q_critic(file.network("value")), options);
}

IQLOptions recorded_iql_options(test::ReferenceFile& file) {
  return {file.number("gamma"), file.distance("loss_function"), file.number("temperature"),
          file.number("expectile")};
}

RecordedLoss recorded_iql(test::ReferenceFile& file) {
  return std::make_unique<IQLLoss>(recorded_tanh_normal(file), recorded_ensemble(file),
                                   value_critic(file.network("value")), recorded_iql_options(file));
}

RecordedLoss recorded_discrete_iql(test::ReferenceFile& file) {
  EXPECT_EQ(file.text("distribution"), file.text("action_space"));
  return std::make_unique<DiscreteIQLLoss>(
      categorical_actor(file.network("actor"), {.one_hot = recorded_one_hot(file)}),
      recorded_discrete_ensemble(file), value_critic(file.network("value")),
      recorded_iql_options(file));
}

RecordedLoss recorded_bc(test::ReferenceFile& file) {
  if (file.has_option("loss_function")) {
    return std::make_unique<BCLoss>(recorded_deterministic_actor(file),
                                    file.distance("loss_function"), Units::kEnvironment);
  }
  return std::make_unique<BCLoss>(file.has_option("low") ? recorded_tanh_normal(file)
                                                         : file.actor(file.network("actor")));
}

RecordedLoss recorded_gail(test::ReferenceFile& file) {
  return std::make_unique<GAILLoss>(file.network("discriminator"), recorded_bounds(file));
}

RecordedLoss recorded_rnd(test::ReferenceFile& file) {
  const auto predictor = file.network("predictor");
  return std::make_unique<RNDLoss>(predictor, file.network("fixed"),
                                   Spec::unbounded({predictor->in_features()}));
}

const test::ReferenceFamily kDQNFiles("DQNLoss", check_off_policy<recorded_dqn>);
const test::ReferenceFamily kDistributionalDQNFiles("DistributionalDQNLoss",
                                                    check_off_policy<recorded_distributional_dqn>);
const test::ReferenceFamily kQuantileDQNFiles("QuantileDQNLoss",
                                              check_off_policy<recorded_quantile_dqn>);
const test::ReferenceFamily kSACFiles("SACLoss", check_off_policy<recorded_sac>);
const test::ReferenceFamily kDiscreteSACFiles("DiscreteSACLoss",
                                              check_off_policy<recorded_discrete_sac>);
const test::ReferenceFamily kTD3Files("TD3Loss", check_off_policy<recorded_td3>);
const test::ReferenceFamily kTD3BCFiles("TD3BCLoss", check_off_policy<recorded_td3_bc>);
const test::ReferenceFamily kDDPGFiles("DDPGLoss", check_off_policy<recorded_ddpg>);
const test::ReferenceFamily kIQLFiles("IQLLoss", check_off_policy<recorded_iql>);
const test::ReferenceFamily kDiscreteIQLFiles("DiscreteIQLLoss",
                                              check_off_policy<recorded_discrete_iql>);
const test::ReferenceFamily kTQCFiles("TQCLoss", check_off_policy<recorded_tqc>);
const test::ReferenceFamily kCrossQFiles("CrossQLoss", check_off_policy<recorded_crossq>);
const test::ReferenceFamily kREDQFiles("REDQLoss", check_off_policy<recorded_redq>);
const test::ReferenceFamily kCQLFiles("CQLLoss", check_off_policy<recorded_cql>);
const test::ReferenceFamily kDiscreteCQLFiles("DiscreteCQLLoss",
                                              check_off_policy<recorded_discrete_cql>);
const test::ReferenceFamily kBCFiles("BCLoss", check_off_policy<recorded_bc>);
const test::ReferenceFamily kGAILFiles("GAILLoss", check_off_policy<recorded_gail>);
const test::ReferenceFamily kRNDFiles("RNDLoss", check_off_policy<recorded_rnd>);

// `./run reference quantile_dqn` writes the file.
TEST(QuantileDQN, MatchesSb3Contrib) {
  test::check_reference_file(WICK_SOURCE_DIR "/tests/data/peers/quantile_dqn.safetensors");
}

}  // namespace
}  // namespace wick
