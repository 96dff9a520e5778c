// Matrix products, and LibTorch's own loss functions.
#include <wick/graph/detail/rules.h>

namespace wick::detail::graph {
namespace {

Expr matrix_product(const Expr& a, const Expr& b, const std::optional<Value>& bias = {}) {
  return a.with(a.graph->product(a.value, b.value, bias));
}

Results addmm_rule(const Arguments& a) {
  if (a.number("beta") == 1 && a.number("alpha") == 1)
    return matrix_product(a["mat1"], a["mat2"], a["self"].value);
  const Expr scaled = a["alpha"] * matrix_product(a["mat1"], a["mat2"]);
  return a.number("beta") == 0 ? scaled : scaled + a["beta"] * a["self"];
}

/// For a few large matrices, as of an ensemble, or for a small one in each row of the batch.
Expr batched_product(const Expr& a, const Expr& b) {
  constexpr int64_t kFewMatrices = 16, kSmallProduct = 2048;
  const int64_t count = a.value.sizes[0];
  const bool is_by_row = a.graph->row_axis(a.value) == 0 || a.graph->row_axis(b.value) == 0;
  if (is_by_row || count > kFewMatrices) {
    if (a.value.numel() / count * b.value.sizes[2] > kSmallProduct) throw NoKernel();
    return a.with(
        sum(a.with(a.value.unsqueeze(2)) * b.with(b.value.move_axis(1, 2).unsqueeze(1)), {3})
            .value.select(3, 0));
  }
  const Value whole{Layout::contiguous({count, a.value.sizes[1], b.value.sizes[2]})};
  std::vector<std::pair<Layout, Value>> pieces;
  for (int64_t i = 0; i < count; ++i)
    pieces.emplace_back(whole.select(0, i),
                        a.graph->product(a.value.select(0, i), b.value.select(0, i)));
  return a.with(a.graph->assemble(whole.sizes, pieces));
}

Results baddbmm_rule(const Arguments& a) {
  const Expr scaled = a["alpha"] * batched_product(a["batch1"], a["batch2"]);
  return a.number("beta") == 0 ? scaled : scaled + a["beta"] * a["self"];
}

bool reduces_by(const Arguments& a, at::Reduction::Reduction kind) {
  return a.integer("reduction") == kind;
}

Expr reduced_loss(const Arguments& a, const Expr& each) {
  if (reduces_by(a, at::Reduction::None)) return each;
  return reduces_by(a, at::Reduction::Mean) ? mean(each, all_axes(each))
                                            : sum(each, all_axes(each));
}

Expr error_of(const Arguments& a) { return a["self"] - a["target"]; }

/// The gradient of a loss whose elements have this slope.
Expr loss_gradient(const Arguments& a, const Expr& slope) {
  const int64_t count = reduces_by(a, at::Reduction::Mean) ? a["self"].value.numel() : 1;
  return slope * (a["grad_output"] / static_cast<double>(count));
}

/// The Huber loss is s (e - s / 2), where s is this: its slope.
Expr limited_error(const Arguments& a, const char* limit) {
  if (a.number(limit) == 0) throw NoKernel();
  return minimum(maximum(error_of(a), -a.number(limit)), a.number(limit));
}

Expr huber(const Arguments& a, const char* limit) {
  const Expr slope = limited_error(a, limit);
  return slope * (error_of(a) - 0.5 * slope);
}

Results logistic_loss_rule(const Arguments& a) {
  const Expr x = a["self"], target = a["target"];
  Expr log_prob = minimum(x, 0) - log1p(exp(-abs(x)));
  if (a.has("pos_weight")) log_prob = log_prob * ((a["pos_weight"] - 1) * target + 1);
  const Expr each = (1 - target) * x - log_prob;
  return reduced_loss(a, a.has("weight") ? each * a["weight"] : each);
}

struct Classes {
  Expr counted;  // [rows]: 1, or 0 where the target is the one to ignore.
  Value index;   // [rows, 1]
};

Classes classes_of(const Arguments& a) {
  if (a["self"].dim() != 2 || a.has("weight")) throw NoKernel();
  const Expr target = a.as("target", torch::kLong);
  const Expr counted = unequal(target, a.as("ignore_index", torch::kLong));
  return {target.with(target.graph->cast(counted.value, torch::kFloat)),
          (target * counted).value.unsqueeze(1)};
}

Results nll_rule(const Arguments& a) {
  const auto [counted, index] = classes_of(a);
  const Expr picked = counted.with(counted.graph->gather(a["self"].value, index, 1).select(1, 0));
  const Expr each = where(counted, -picked, 0), count = sum(counted, {0});
  if (reduces_by(a, at::Reduction::None)) return {each, a.scalar(0)};
  return {reduces_by(a, at::Reduction::Mean) ? sum(each, {0}) / count : sum(each, {0}), count};
}

Results nll_slope_rule(const Arguments& a) {
  const auto [counted, index] = classes_of(a);
  const Expr share =
      reduces_by(a, at::Reduction::Mean) ? a["grad_output"] / a["total_weight"] : a["grad_output"];
  const Value zeros = a.scalar(0).value.expand(a.result_sizes());
  return counted.with(
      counted.graph->scatter(zeros, where(counted, -share, 0).value.unsqueeze(1), index, 1, false));
}

}  // namespace

Rules loss_rules() {
  using A = const Arguments&;
  return {
      {"addmm", addmm_rule},
      {"baddbmm", baddbmm_rule},
      {"bmm", [](A a) -> Results { return batched_product(a["self"], a["mat2"]); }},
      {"binary_cross_entropy_with_logits", logistic_loss_rule},
      {"nll_loss_forward", nll_rule},
      {"nll_loss_backward", nll_slope_rule},
      {"mm", [](A a) -> Results { return matrix_product(a["self"], a["mat2"]); }},
      {"mv",
       [](A a) -> Results {
         return matrix_product(a["self"], a["vec"].with(a["vec"].value.unsqueeze(1)));
       }},
      {"dot", [](A a) -> Results { return sum(a["self"] * a["tensor"], {0}); }},
      {"mse_loss", [](A a) -> Results { return reduced_loss(a, error_of(a) * error_of(a)); }},
      {"mse_loss_backward", [](A a) -> Results { return loss_gradient(a, 2 * error_of(a)); }},
      {"huber_loss", [](A a) -> Results { return reduced_loss(a, huber(a, "delta")); }},
      {"huber_loss_backward",
       [](A a) -> Results { return loss_gradient(a, limited_error(a, "delta")); }},
      {"smooth_l1_loss",
       [](A a) -> Results { return reduced_loss(a, huber(a, "beta") / a["beta"]); }},
      {"smooth_l1_loss_backward",
       [](A a) -> Results { return loss_gradient(a, limited_error(a, "beta") / a["beta"]); }},
  };
}

}  // namespace wick::detail::graph
