// Activations that are more than one function, and the slopes of all.
#include <wick/graph/detail/rules.h>

#include <numbers>

namespace wick::detail::graph {
namespace {

constexpr double kGeluCubic = 0.044715;
constexpr double kGeluScale = std::numbers::sqrt2 * std::numbers::inv_sqrtpi;

bool is_tanh_gelu(const Arguments& a) { return a.value("approximate").toStringRef() == "tanh"; }
Expr gelu_tanh(const Expr& x) { return tanh(kGeluScale * (x + kGeluCubic * (x * x * x))); }
Expr normal_cdf(const Expr& x) {
  return 0.5 * (1 + apply(Function::kErf, {x * (std::numbers::sqrt2 / 2)}));
}

Results gelu_rule(const Arguments& a) {
  const Expr x = a["self"];
  return x * (is_tanh_gelu(a) ? 0.5 * (1 + gelu_tanh(x)) : normal_cdf(x));
}

Results gelu_slope_rule(const Arguments& a) {
  const Expr x = a["self"], grad = a["grad_output"];
  if (!is_tanh_gelu(a)) return grad * (normal_cdf(x) + x * (kGeluScale / 2 * exp(-0.5 * (x * x))));
  const Expr t = gelu_tanh(x), inner_slope = kGeluScale * (1 + 3 * kGeluCubic * (x * x));
  return grad * (0.5 * (1 + t) + 0.5 * x * (1 - t * t) * inner_slope);
}

Results elu_rule(const Arguments& a) {
  const double alpha = a.number("alpha"), scale = a.number("scale"), rate = a.number("input_scale");
  const Expr x = a["self"];
  if (alpha == 1 && rate == 1) return scale * apply(Function::kElu, {x});
  return where(x < 0, alpha * scale * apply(Function::kExpm1, {rate * x}), scale * x);
}

Results elu_slope_rule(const Arguments& a) {
  const double scale = a.number("scale"), depth = a.number("alpha") * scale;
  const double rate = a.number("input_scale");
  const Expr x = a["self_or_result"], grad = a["grad_output"];
  const Expr below = a.value("is_result").toBool() ? x + depth : depth * exp(rate * x);
  return where(x > 0, grad * scale, grad * rate * below);
}

Results softplus_rule(const Arguments& a) {
  const Expr scaled = a["self"] * a["beta"];
  return where(scaled > a["threshold"], a["self"], log1p(exp(scaled)) / a["beta"]);
}

Results softplus_slope_rule(const Arguments& a) {
  const Expr scaled = a["self"] * a["beta"], grad = a["grad_output"];
  return where(scaled > a["threshold"], grad, grad * sigmoid(scaled));
}

Results silu_slope_rule(const Arguments& a) {
  const Expr x = a["self"];
  return apply(Function::kSiluSlope, {a["grad_output"], x, apply(Function::kSilu, {x})});
}

Results threshold_slope_rule(const Arguments& a) {
  if (a.number("threshold") == 0) return apply(Function::kReluSlope, {a["grad_output"], a["self"]});
  return where(a["self"] <= a["threshold"], 0, a["grad_output"]);
}

}  // namespace

Rules tuned_activation_rules() {
  using A = const Arguments&;
  return {
      {"gelu",
       [](A a) -> Results {
         if (is_tanh_gelu(a)) throw NoKernel();
         return apply(Function::kGelu, {a["self"]});
       }},
      {"gelu_backward",
       [](A a) -> Results {
         if (is_tanh_gelu(a)) throw NoKernel();
         return apply(Function::kGeluSlope, {a["grad_output"], a["self"]});
       }},
      {"elu_backward",
       [](A a) -> Results {
         if (a.number("alpha") != 1 || a.number("scale") != 1 || a.number("input_scale") != 1)
           throw NoKernel();
         // The forward pass has the same node, so this one costs nothing.
         const Expr x = a["self_or_result"];
         const Expr y = a.value("is_result").toBool() ? x : apply(Function::kElu, {x});
         return apply(Function::kEluSlope, {a["grad_output"], y});
       }},
      {"mish", [](A a) -> Results { return apply(Function::kMish, {a["self"]}); }},
      {"mish_backward",
       [](A a) -> Results { return apply(Function::kMishSlope, {a["grad_output"], a["self"]}); }},
  };
}

Rules activation_rules() {
  using A = const Arguments&;
  return {
      {"gelu", gelu_rule},
      {"gelu_backward", gelu_slope_rule},
      {"elu", elu_rule},
      {"elu_backward", elu_slope_rule},
      {"softplus", softplus_rule},
      {"softplus_backward", softplus_slope_rule},
      {"threshold_backward", threshold_slope_rule},

      {"mish", [](A a) -> Results { return a["self"] * tanh(log1p(exp(a["self"]))); }},
      {"tanh_backward",
       [](A a) -> Results { return apply(Function::kTanhSlope, {a["grad_output"], a["output"]}); }},
      {"sigmoid_backward",
       [](A a) -> Results { return a["grad_output"] * (1 - a["output"]) * a["output"]; }},
      {"silu", [](A a) -> Results { return apply(Function::kSilu, {a["self"]}); }},
      {"silu_backward", silu_slope_rule},
      {"leaky_relu",
       [](A a) -> Results {
         return where(a["self"] > 0, a["self"], a["self"] * a["negative_slope"]);
       }},
      {"leaky_relu_backward",
       [](A a) -> Results {
         return where(a["self"] > 0, a["grad_output"], a["grad_output"] * a["negative_slope"]);
       }},
      {"hardtanh",
       [](A a) -> Results { return minimum(maximum(a["self"], a["min_val"]), a["max_val"]); }},
      {"hardtanh_backward",
       [](A a) -> Results {
         return where((a["self"] <= a["min_val"]) + (a["self"] >= a["max_val"]), 0,
                      a["grad_output"]);
       }},
      {"log_sigmoid_forward",
       [](A a) -> Results {
         const Expr tail = exp(-abs(a["self"]));
         return {minimum(a["self"], 0) - log1p(tail), tail};
       }},
      {"log_sigmoid_backward",
       [](A a) -> Results { return a["grad_output"] * sigmoid(-a["self"]); }},
  };
}

}  // namespace wick::detail::graph
