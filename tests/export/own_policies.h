#pragma once
// Policies as a user would write them, which between them use every operation of an export.
#include <wick/wick.h>

#include <torch/torch.h>

namespace wick::test {

class ResidualNetwork : public torch::nn::Module {
 public:
  ResidualNetwork(int64_t in, int64_t out)
      : first_(register_module("first", torch::nn::Linear(in, 40))),
        last_(register_module("last", torch::nn::Linear(40, out))) {
    namespace nn = torch::nn;
    for (const char* name : {"a", "b"}) {
      blocks_.push_back(register_module(
          name, nn::Sequential(nn::LayerNorm(nn::LayerNormOptions({40})), nn::Linear(40, 70),
                               nn::SiLU(), nn::Dropout(0.5), nn::Linear(70, 40))));
    }
  }

  torch::Tensor forward(const torch::Tensor& input) {
    torch::Tensor x = first_(input);
    for (torch::nn::Sequential& block : blocks_) x = x + block->forward(x);
    return last_(x);
  }

 private:
  torch::nn::Linear first_, last_;
  std::vector<torch::nn::Sequential> blocks_;
};

/// Its network gives a logit for each action, and then a penalty for each.
class PenalizedActor : public Actor {
 public:
  explicit PenalizedActor(const Network& network) : Actor(network, {}) {}

  std::unique_ptr<Distribution> distribution_of(const torch::Tensor& output,
                                                const TensorDict& batch) const override {
    const auto halves = output.chunk(2, -1);
    return std::make_unique<Categorical>(halves[0] - halves[1].abs(), mask(batch), -2);
  }
};

/// Its action is a function of the step.
class FormulaPolicy : public Policy {
 public:
  using Formula = std::function<torch::Tensor(const TensorDict&)>;
  explicit FormulaPolicy(Formula formula) : formula_(std::move(formula)) {}

  TensorDict act(const TensorDict& step) override {
    return {{{action_key(), formula_(step)}}, step.batch_size()};
  }

 private:
  Formula formula_;
};

/// It remembers with LibTorch's own cell, and keeps its last observations.
class RememberingPolicy : public Policy {
 public:
  CompositeSpec state_spec() const override {
    return {{"hidden", Spec::unbounded({5})}, {"recent", Spec::unbounded({2, 3})}};
  }

  TensorDict act(const TensorDict& step) override {
    const torch::Tensor &seen = step.at("observation"), &before = step.at("recent");
    const torch::Tensor recent = torch::stack({before.select(1, 1), seen}, 1);
    const torch::Tensor hidden = cell_(recent.flatten(1), step.at("hidden"));
    return {{{"action", hidden.narrow(1, 1, 2)}, {"next.hidden", hidden}, {"next.recent", recent}},
            step.batch_size()};
  }

 private:
  torch::nn::GRUCell cell_ = register_module("cell", torch::nn::GRUCell(6, 5));
};

inline torch::Tensor side_by_side(std::vector<torch::Tensor> parts) {
  for (torch::Tensor& part : parts) part = part.reshape({part.size(0), -1}).to(torch::kFloat);
  return torch::cat(parts, 1);
}

// [B, 3, 5]
inline torch::Tensor every_function(const torch::Tensor& x) {
  const torch::Tensor y = x.select(1, 1).unsqueeze(1), unit = x.tanh(), size = x.abs() + 0.5;
  const torch::Tensor whole = (3 * x).to(torch::kLong);
  return side_by_side({-x,
                       unit.exp(),
                       unit.expm1(),
                       size.log(),
                       size.log1p(),
                       size.sqrt(),
                       x.sigmoid(),
                       x.relu(),
                       torch::elu(x),
                       x.erf(),
                       x.sin(),
                       x.cos(),
                       x.floor(),
                       x.round(),
                       x / size,
                       size.pow(unit),
                       x.minimum(y),
                       x.maximum(y),
                       x == y,
                       x != y,
                       x < y,
                       x <= y,
                       torch::where(x > 0, y, unit),
                       x.sum(1),
                       x.amax(2),
                       x.amin(1),
                       x.argmax(1),
                       x.argmin(2),
                       x.softmax(1),
                       (-whole).abs().clamp(1, 4) * 2 - whole,
                       whole.sum(1),
                       whole.amax(2),
                       whole.argmin(1),
                       (x > 1).any(1),
                       x.select(1, 0).to(torch::kBool)});
}

// [B, 3, 5]
inline torch::Tensor every_view(const torch::Tensor& x, const torch::Tensor& weight) {
  const int64_t rows = x.size(0);
  const torch::Tensor padded = torch::zeros({rows, 4, 7});
  padded.slice(1, 1).slice(2, 1, 6).copy_(x);
  const torch::Tensor time_first = x.transpose(0, 1).contiguous().view({-1, 5});
  return side_by_side({x.transpose(1, 2).exp().log(), x.slice(2, 0, 5, 2).sin(),
                       x.flatten(1).unfold(1, 4, 2).sum(2), x.diagonal(0, 1, 2).cos(),
                       x.transpose(1, 2).flatten(1).tanh(), padded.sigmoid(),
                       x.select(2, 4).unsqueeze(2).expand({-1, -1, 2}), x.matmul(weight),
                       time_first.mm(weight).tanh().view({3, rows, -1}).sum(0),
                       weight.t().mm(x.select(1, 0).t()).t(), torch::ones({rows, 2})});
}

// [B, 3, 5], and choices [B, 2] of 4
inline torch::Tensor every_index(const torch::Tensor& x, const torch::Tensor& choices,
                                 const torch::Tensor& table) {
  const torch::Tensor first = x.select(1, 0), each = choices.unsqueeze(1).expand({-1, 3, -1});
  return side_by_side(
      {torch::embedding(table, choices), x.gather(2, each),
       x.index_select(2, torch::tensor({4, 0, 1, 1})), x.scatter_add(2, each, x.narrow(2, 0, 2)),
       torch::zeros_like(first).scatter(1, choices, 1.0), torch::one_hot(choices, 4)});
}

/// Each of a step's two frames goes through the same layers.
class FrameNetwork : public torch::nn::Module {
 public:
  // [B, 2, 4, 13, 11]
  torch::Tensor forward(const torch::Tensor& frames) {
    const torch::Tensor each = frame_->forward(frames.flatten(0, 1));
    return joint_->forward(each.view({frames.size(0), 12, -1}));
  }

 private:
  torch::nn::Sequential frame_ = register_module(
      "frame",
      torch::nn::Sequential(
          torch::nn::Conv2d(
              torch::nn::Conv2dOptions(4, 6, {3, 2}).padding({2, 1}).dilation(2).groups(2)),
          torch::nn::ReLU(),
          torch::nn::MaxPool2d(torch::nn::MaxPool2dOptions(3).stride(2).padding(1)),
          torch::nn::AvgPool2d(torch::nn::AvgPool2dOptions(2).padding(1))));
  torch::nn::Sequential joint_ = register_module(
      "joint", torch::nn::Sequential(
                   torch::nn::Conv1d(torch::nn::Conv1dOptions(12, 2, 5).stride(3).bias(false)),
                   torch::nn::Flatten(), torch::nn::Linear(8, 2)));
};

struct OwnPolicy {
  std::string name;
  std::shared_ptr<Policy> policy;
  EnvSpec spec;
};

inline std::vector<OwnPolicy> own_policies() {
  torch::manual_seed(1);
  const Spec vector = Spec::unbounded({3}), push = Spec::bounded({2}, -1.0, 3.0);
  const EnvSpec grid = {Spec::unbounded({3, 5}), Spec::unbounded({1})};
  EnvSpec masked = {vector, Spec::categorical(4, -2)}, chosen = grid;
  masked.observation.set("action_mask", Spec::unbounded({4}, torch::kBool));
  chosen.observation.set("choices", Spec::multi_categorical({4, 4}));
  const torch::Tensor weight = torch::randn({5, 2}) / 2, table = torch::randn({4, 3});
  const auto formula = [](const auto& of) {
    return std::make_shared<FormulaPolicy>(
        [of](const TensorDict& step) { return of(step.at("observation"), step); });
  };
  return {
      {"residual", normal_actor(std::make_shared<ResidualNetwork>(3, 2), push), {vector, push}},
      {"actor", std::make_shared<PenalizedActor>(std::make_shared<ResidualNetwork>(3, 8)), masked},
      {"memory", std::make_shared<RememberingPolicy>(), {vector, push}},
      {"functions", formula([](auto& x, auto&) { return every_function(x); }), grid},
      {"views", formula([=](auto& x, auto&) { return every_view(x, weight); }), grid},
      {"indices",
       formula([=](auto& x, auto& step) { return every_index(x, step.at("choices"), table); }),
       chosen},
      {"constant", formula([](auto& x, auto&) { return torch::full({x.size(0), 1}, 0.5); }), grid},
      {"conv_frames",
       deterministic_actor(std::make_shared<FrameNetwork>(), push),
       {Spec::unbounded({2, 4, 13, 11}), push}},
  };
}

}  // namespace wick::test
