// The kernels of whole layers, inside plans, against LibTorch's operators.
#include <tests/graph/formula_loss.h>
#include <tests/kernels/every_instruction_set.h>
#include <wick/modules/recurrent.h>

namespace wick {
namespace {

using Tensors = std::vector<torch::Tensor>;

/// A loss of what a layer makes of the batch's "x" and of some weights. Each output has its own
/// slope, and unless `x` is bytes it gets a gradient too, which shows in that of "input".
class LayerLoss final : public LossModule {
 public:
  using Apply = std::function<torch::Tensor(const torch::Tensor& x, const Tensors& weights)>;

  LayerLoss(const torch::Tensor& like, const std::vector<std::vector<int64_t>>& shapes, Apply apply)
      : apply_(std::move(apply)) {
    Rng rng(1);
    if (like.is_floating_point()) input_ = register_parameter("input", normal_like(like[0], rng));
    for (const auto& shape : shapes) {
      const int64_t fan_in = c10::multiply_integers(shape) / shape[0];
      const double scale = 1 / std::sqrt(static_cast<double>(fan_in));
      weights_.push_back(
          register_parameter(c10::str("weight", weights_.size()), normal(0.0, scale, shape, rng)));
    }
    compile();
  }

  TensorDict forward(const TensorDict& batch) override {
    const torch::Tensor x = batch.at("x"), y = apply_(input_.defined() ? x * input_ : x, weights_);
    const torch::Tensor slopes = torch::arange(y.numel(), y.options()).sin().view(y.sizes());
    return {{"loss", (y * slopes).sum() / std::sqrt(static_cast<double>(y.numel()))},
            {"y", y.detach()}};
  }

 private:
  Apply apply_;
  torch::Tensor input_;
  Tensors weights_;
};

void expect_routine(const torch::Tensor& x, const std::vector<std::vector<int64_t>>& weights,
                    const LayerLoss::Apply& apply) {
  const TensorDict batch({{"x", x}}, {x.size(0)});
  LayerLoss reference(x, weights, apply);
  const NamedTensors expected = test::autograd_results(reference, batch);
  test::on_every_instruction_set([&] {
    for (const int threads : {1, 3}) {
      const ThreadScope scope(threads);
      LayerLoss loss(x, weights, apply);
      EXPECT_TRUE(test::all_close(test::backward_results(loss, batch), expected, 1e-4))
          << threads << " threads";
      EXPECT_TRUE(test::ran_on_kernels(loss));
    }
  });
}

torch::Tensor random_input(c10::IntArrayRef shape) {
  Rng rng(2);
  return normal(0.0, 1.0, shape, rng);
}

TEST(PlannedConvolution, EqualsLibTorchsAtOddSizes) {
  struct Case {
    const char* name;
    std::vector<int64_t> input, weight, stride, padding, dilation;
  };
  const std::vector<Case> cases = {
      {"narrower than a vector", {5, 3, 7, 9}, {2, 3, 3, 2}, {1, 1}, {0, 0}, {1, 1}},
      {"strides that leave pixels over", {3, 17, 12, 11}, {19, 17, 4, 3}, {3, 2}, {0, 0}, {1, 1}},
      {"padded and dilated", {4, 9, 6, 5}, {33, 9, 3, 3}, {1, 2}, {2, 1}, {2, 1}},
      {"deeper than one pass", {2, 37, 5, 5}, {64, 37, 3, 3}, {1, 1}, {1, 1}, {1, 1}},
      {"one pixel of one image", {1, 1, 3, 3}, {1, 1, 3, 3}, {1, 1}, {0, 0}, {1, 1}},
      {"several blocks and shards", {301, 4, 10, 10}, {16, 4, 3, 3}, {1, 1}, {0, 0}, {1, 1}},
  };
  for (const Case& c : cases) {
    for (const bool channels_last : {false, true}) {
      SCOPED_TRACE(c10::str(c.name, channels_last ? ", channels last" : ""));
      const torch::Tensor x = random_input(c.input);
      expect_routine(channels_last ? x.movedim(1, 3).contiguous() : x, {c.weight, {c.weight[0]}},
                     [&](const torch::Tensor& in, const Tensors& w) {
                       return torch::conv2d(channels_last ? in.movedim(3, 1) : in, w[0], w[1],
                                            c.stride, c.padding, c.dilation)
                           .tanh();
                     });
    }
  }
}

TEST(PlannedConvolution, ReadsBytesInEitherOrder) {
  const torch::Tensor bytes =
      (random_input({5, 3, 11, 3}) * 60 + 128).clamp(0, 255).to(torch::kByte);
  for (const int64_t padding : {0, 1}) {
    expect_routine(bytes, {{17, 3, 3, 3}}, [=](const torch::Tensor& x, const Tensors& w) {
      return torch::conv2d(x.to(torch::kFloat) / 255, w[0], {}, 2, padding).relu();
    });
    expect_routine(bytes > 128, {{17, 3, 3, 3}}, [=](const torch::Tensor& x, const Tensors& w) {
      return torch::elu(torch::conv2d(x.movedim(3, 1).to(torch::kFloat), w[0], {}, 1, padding));
    });
  }
}

TEST(PlannedConvolution, TakesSignals) {
  expect_routine(random_input({3, 5, 23}), {{9, 5, 4}, {9}},
                 [](const torch::Tensor& x, const Tensors& w) {
                   return torch::max_pool1d(torch::conv1d(x, w[0], w[1], 2, 1), 3, 2);
                 });
}

TEST(PlannedMaxPool, EqualsLibTorchsWithTiesAndPadding) {
  for (const int64_t channels : {1, 5, 19}) {
    const torch::Tensor x = random_input({3, channels, 9, 8});
    expect_routine(
        x, {}, [](const torch::Tensor& in, const Tensors&) { return torch::max_pool2d(in, 2); });
    // Most windows tie at -1 or 1, where the rounding still has a slope.
    expect_routine(x, {}, [](const torch::Tensor& in, const Tensors&) {
      const torch::Tensor tied = in - in.detach() + in.detach().sign();
      const auto [y, index] =
          torch::max_pool2d_with_indices(tied, {3, 2}, 2, 1, {1, 2}, /*ceil_mode=*/true);
      return y + index / 64;
    });
  }
}

TEST(PlannedLayerNorm, EqualsLibTorchsAtOddSizes) {
  for (const int64_t width : {3, 16, 21, 67}) {
    SCOPED_TRACE(width);
    expect_routine(random_input({37, width}), {{width}, {width}},
                   [=](const torch::Tensor& x, const Tensors& w) {
                     return torch::layer_norm(x + 10, width, w[0], w[1]).relu();
                   });
    expect_routine(random_input({3, 5, width}), {}, [=](const torch::Tensor& x, const Tensors&) {
      return torch::layer_norm(x, {5, width}).tanh() + torch::layer_norm(x, width);
    });
  }
  expect_routine(random_input({1100, 65}), {{65}, {65}},
                 [](const torch::Tensor& x, const Tensors& w) {
                   return torch::layer_norm(x, 65, w[0], w[1]);
                 });
}

TEST(PlannedBatchNorm, EqualsLibTorchsAtOddSizes) {
  for (const std::vector<int64_t>& shape :
       {std::vector<int64_t>{37, 3}, {5, 21, 3, 4}, {1100, 67}}) {
    SCOPED_TRACE(c10::str(c10::IntArrayRef(shape)));
    expect_routine(random_input(shape), {{shape[1]}, {shape[1]}},
                   [](const torch::Tensor& x, const Tensors& w) {
                     // Without more in it than a multiple of the input, its gradient would be all
                     // rounding.
                     const torch::Tensor more =
                         torch::arange(x.numel(), x.options()).cos().view_as(x) + 3;
                     // A user's code may count on the result being contiguous.
                     return torch::batch_norm(x + more, w[0], w[1], {}, {}, true, 0.1, 1e-5, false)
                         .tanh()
                         .view({x.size(0), -1});
                   });
  }
}

/// A loss of a recurrent layer's states, and of their slope along the input if `is_second_order`.
std::shared_ptr<LossModule> sequence_loss(Cell cell, int64_t size, bool is_second_order = false) {
  Rng rng(1);
  const auto layer = recurrent({.cell = cell, .in = 3, .size = size}, rng);
  auto loss = test::compiled_formula([=](test::FormulaLoss& self,
                                         const TensorDict& batch) -> TensorDict {
    const torch::Tensor input = self.scaled(batch),
                        stored = batch.at("recurrent_state") * self.weight[0];
    const torch::Tensor states =
        layer->forward(TensorDict(batch).set("observation", input).set("recurrent_state", stored))
            .at("next.recurrent_state");
    torch::Tensor total = (states * batch.at("slopes")).mean() * 100;
    if (is_second_order)
      total = torch::autograd::grad({total}, {input}, {}, true, true)[0].square().sum();
    return {{"loss", total}, {"states", states.detach()}};
  });
  loss->register_module("layer", layer);
  return loss;
}

TensorDict sequence_batch(int64_t count, int64_t length, int64_t state) {
  Rng rng(3);
  return TensorDict({{"x", normal(0.0, 1.0, {count, length, 3}, rng)},
                     {"recurrent_state", normal(0.0, 1.0, {count, length, state}, rng)},
                     {"slopes", normal(0.0, 1.0, {count, length, state}, rng)},
                     {"continues", uniform(0.0, 1.0, {count, length, 1}, rng) < 0.8},
                     {"is_init", uniform(0.0, 1.0, {count, length, 1}, rng) < 0.1}},
                    {count, length});
}

TEST(PlannedRecurrence, EqualsTheLoopOverTimeWithResets) {
  for (const Cell cell : {Cell::kGRU, Cell::kLSTM}) {
    for (const auto [count, length, size] :
         {std::array<int64_t, 3>{1, 5, 3}, {7, 1, 17}, {50, 9, 67}}) {
      SCOPED_TRACE(c10::str(cell == Cell::kGRU ? "GRU of " : "LSTM of ", size));
      const TensorDict batch = sequence_batch(count, length, cell == Cell::kGRU ? size : 2 * size);
      test::on_every_instruction_set([&] {
        const ThreadScope scope(3);
        const auto loss = sequence_loss(cell, size);
        EXPECT_TRUE(test::gears_agree(*loss, batch));
        EXPECT_TRUE(test::ran_on_kernels(*loss));
      });
    }
  }
}

TEST(PlannedRecurrence, HasSecondDerivatives) {
  EXPECT_TRUE(test::gears_agree(*sequence_loss(Cell::kGRU, 5, true), sequence_batch(3, 4, 5)));
}

}  // namespace
}  // namespace wick
