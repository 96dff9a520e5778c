#include <tests/support/devices.h>
#include <tests/support/gears.h>
#include <tests/support/testing.h>
#include <wick/graph/detail/compiler.h>
#include <wick/wick.h>

#include <thread>

namespace wick {
namespace {

/// A user's compiled loss on the second device, with one weight that starts as [1, 2].
class DeviceLoss final : public LossModule {
 public:
  using Term = std::function<torch::Tensor(DeviceLoss& self, const torch::Tensor& x)>;

  explicit DeviceLoss(Term term) : term_(std::move(term)) {
    weight = register_parameter("weight", torch::tensor({1.0F, 2.0F}));
    total = register_buffer("total", torch::zeros({}));
    to(test::devices().at(1));
    compile();
  }
  TensorDict forward(const TensorDict& batch) override {
    return {{"loss", term_(*this, batch.at("x"))}};
  }

  /// The loss for x = [value, value]. Its gradient replaces the last.
  torch::Tensor at(double value) {
    zero_grad();
    return backward({{{"x", torch::full({2}, value, weight.options())}}, {2}}).at("loss");
  }

  torch::Tensor weight, total;
  double factor = 1;

 private:
  Term term_;
};

torch::Tensor weighted_sum(DeviceLoss& self, const torch::Tensor& x) {
  return (self.weight * x).sum();
}

TEST(PlansOnDevices, LeaveKeptResultsAndGradientsAlone) {
  DeviceLoss loss(weighted_sum);
  std::vector<torch::Tensor> terms, gradients;
  for (int call = 0; call < 8; ++call) {
    terms.push_back(loss.at(call));
    gradients.push_back(loss.weight.grad());
  }
  EXPECT_TRUE(test::ran_as_device_plan(loss));
  EXPECT_TRUE(test::close(torch::stack(terms), 3 * torch::arange(8.0)));
  EXPECT_TRUE(test::close(torch::stack(gradients), torch::arange(8.0).unsqueeze(1).expand({8, 2})));
}

TEST(PlansOnDevices, FollowAWeightThatChangesOrMoves) {
  DeviceLoss loss(weighted_sum);
  for (int round = 1; round <= 4; ++round) {
    for (int call = 0; call < 3; ++call) EXPECT_TRUE(test::close(loss.at(1), {3.0 * round}));
    const torch::Tensor next = torch::tensor({1.0F, 2.0F}).to(loss.weight.device()) * (round + 1);
    round % 2 == 0 ? loss.weight.set_data(next)
                   : static_cast<void>(loss.weight.detach().copy_(next));
  }
  EXPECT_TRUE(test::ran_as_device_plan(loss));
}

TEST(PlansOnDevices, ReadALiveScalarAfreshAndWriteABufferOnce) {
  DeviceLoss loss([](DeviceLoss& self, const torch::Tensor& x) {
    self.total.add_(x.sum());
    return weighted_sum(self, x) * (2 * live_scalar([&self] { return self.factor; }));
  });
  for (int call = 1; call <= 8; ++call) {
    loss.factor = call;
    EXPECT_TRUE(test::close(loss.at(1), {6.0 * call}));
    EXPECT_TRUE(test::close(loss.total, {2.0 * call}));
  }
  EXPECT_TRUE(test::ran_as_device_plan(loss));
}

TEST(PlansOnDevices, DrawFromTheDevicesGeneratorAsPlainCallsDo) {
  const auto losses = [](bool compiled) {
    DeviceLoss loss([](DeviceLoss& self, const torch::Tensor& x) {
      return weighted_sum(self, x * torch::rand_like(x));
    });
    loss.compile(compiled);
    torch::manual_seed(1);
    std::vector<torch::Tensor> all(8);
    for (torch::Tensor& each : all) each = loss.at(1);
    if (compiled) EXPECT_TRUE(test::ran_as_device_plan(loss));
    return torch::stack(all);
  };
  EXPECT_TRUE(test::close(losses(true), losses(false)));
}

TEST(PlansOnDevices, AConstantThatIsChangedInPlaceHasBothValues) {
  const auto layer = std::make_shared<Linear>(torch::ones({1, 1}), torch::zeros({1}));
  const torch::Tensor x = torch::ones({1}, torch::device(test::devices().at(1)));
  const auto function = [](const TensorDict& batch) -> TensorDict {
    const torch::Tensor factor = torch::full_like(batch.at("x"), 2),
                        doubled = batch.at("x") * factor;
    return {{"y", doubled * factor.add_(1)}};
  };
  layer->to(x.device());
  detail::graph::Compiler built_in(*layer);
  const TensorDict batch({{"x", x}}, {1});
  EXPECT_TRUE(
      test::close(built_in.call({batch, function}, [] { return TensorDict(); }).at("y"), {6.0}));
}

TEST(PlansOnDevices, ALoggedParameterIsThatOfBeforeTheStep) {
  struct Reporting final : LossModule {
    Reporting() : weight(register_parameter("weight", torch::ones({}))) {}
    TensorDict forward(const TensorDict& /*batch*/) override {
      return {{"loss", 2 * weight}, {"weight", weight}};
    }
    torch::Tensor weight;
  };
  const auto loss = std::make_shared<Reporting>();
  loss->to(test::devices().at(1));
  Learner learner(loss, {.update = {.optimizer = SGDOptions{.lr = 0.25}}});
  learner.update(TensorDict({}, {1}));
  EXPECT_EQ(learner.take_metrics().at("weight"), 1);
}

TEST(PlansOnDevices, AVariableThatChangesIsCaught) {
  DeviceLoss loss(
      [](DeviceLoss& self, const torch::Tensor& x) { return weighted_sum(self, x) * self.factor; });
  loss.at(1);
  loss.factor = 2;
  EXPECT_TRUE(test::throws([&] { loss.at(1); }, {"no longer computes \"loss\""}));
}

TEST(PlansOnDevices, WorkOnTheHostRunsWithoutAPlanAndSaysWhy) {
  const std::vector<std::pair<DeviceLoss::Term, std::string>> cases = {
      {[](DeviceLoss& self, const torch::Tensor& x) {
         return weighted_sum(self, x.cpu().to(x.device()));
       },
       "reads a tensor back to the CPU"},
      {[](DeviceLoss& self, const torch::Tensor& x) {
         return weighted_sum(self, x + 0 * torch::rand({}));
       },
       "draws on the CPU"},
      {[one = torch::ones({})](DeviceLoss& self, const torch::Tensor& x) {
         return weighted_sum(self, x * one);
       },
       "keeps a tensor on another device"}};
  for (const auto& [term, reason] : cases) {
    DeviceLoss loss(term);
    EXPECT_TRUE(test::close(loss.at(2), {6.0}));
    EXPECT_NE(loss.last_gear().gear, Gear::kDirect);
    EXPECT_TRUE(loss.last_gear().reason.find(reason) != std::string::npos)
        << loss.last_gear().reason;
  }
}

TEST(PlansOnDevices, ATensorOnAnotherDeviceIsNotFoundAgainAtEachCall) {
  int calls = 0;
  DeviceLoss loss([&calls, one = torch::ones({})](DeviceLoss& self, const torch::Tensor& x) {
    ++calls;
    return weighted_sum(self, x * one);
  });
  loss.at(2);
  calls = 0;
  loss.at(2);
  EXPECT_EQ(calls, 1);
}

TEST(PlansOnDevices, AnOperatorThatWaitsCostsOnlyItsOwnGraph) {
  // On CUDA, masked_fill reads a tensor's value to the host.
  DeviceLoss waits([](DeviceLoss& self, const torch::Tensor& x) {
    return weighted_sum(self, x.masked_fill(x > 0, x.sum()));
  });
  DeviceLoss sound([](DeviceLoss& self, const torch::Tensor& x) {
    return weighted_sum(self, x + 0 * torch::rand_like(x));
  });
  for (int call = 1; call <= 6; ++call) {
    EXPECT_TRUE(test::close(waits.at(call), {6.0 * call}));
    EXPECT_TRUE(test::close(sound.at(call), {3.0 * call}));
  }
  EXPECT_TRUE(waits.last_gear().reason.starts_with(test::has_sim() ? "off CUDA" : "no CUDA graph"));
  EXPECT_TRUE(test::ran_as_device_plan(sound));
}

TEST(PlansOnDevices, SeveralThreadsRecordAndReplayAtOnce) {
  std::vector<std::jthread> threads;
  threads.reserve(4);
  for (int i = 0; i < 4; ++i) {
    threads.emplace_back([] {
      for (int round = 0; round < 5; ++round) {
        DeviceLoss loss([](DeviceLoss& self, const torch::Tensor& x) {
          const torch::Tensor same = x + 0 * torch::rand_like(x);
          return self.weight.unsqueeze(0).mm(same.unsqueeze(1).expand({2, 2})).mean();
        });
        for (int call = 0; call < 12; ++call) EXPECT_TRUE(test::close(loss.at(call), {3.0 * call}));
        EXPECT_TRUE(test::ran_as_device_plan(loss));
      }
    });
  }
}

}  // namespace
}  // namespace wick
