#pragma once
#include <wick/wick.h>

struct GatedOptions {
  int64_t in = 0, out = 0;  // The loss sets these two.
  int64_t width = 64;
  double sharpness = 1;

  wick::Fields fields() {
    return {{"width", width, wick::kPositive, "The width of the gated layer."},
            {"sharpness", sharpness, wick::kPositive, "Scales the input of the gates."}};
  }
};

/// A gated linear unit, on LibTorch's own layers: y = W (tanh(A x) · σ(sharpness · B x)).
class Gated final : public wick::Layer<Gated, GatedOptions> {
 public:
  Gated(const GatedOptions& options, wick::Rng& /*rng*/)
      : Layer(options),
        value_(register_module("value", torch::nn::Linear(options.in, options.width))),
        gate_(register_module("gate", torch::nn::Linear(options.in, options.width))),
        output_(register_module("output", torch::nn::Linear(options.width, options.out))) {}

  torch::Tensor forward(const torch::Tensor& x) {
    return output_(value_(x).tanh() * (options().sharpness * gate_(x)).sigmoid());
  }

 private:
  torch::nn::Linear value_, gate_, output_;
};
