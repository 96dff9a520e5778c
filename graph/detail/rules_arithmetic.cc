// Element-wise arithmetic, comparisons and logic.
#include <wick/graph/detail/rules.h>

#include <limits>
#include <numbers>

namespace wick::detail::graph {
namespace {

template <Function kFunction>
Results of_self(const Arguments& a) {
  return apply(kFunction, {a["self"]});
}

Expr times_alpha(const Arguments& a, const Expr& x) {
  return a.number_or("alpha", 1) == 1 ? x : x * a["alpha"];
}

Expr floor(const Expr& x) { return apply(Function::kFloor, {x}); }

Results sign_rule(const Arguments& a) { return (a["self"] > 0) - (a["self"] < 0); }

Results power_rule(const Arguments& a) {
  const Expr x = a["self"], exponent = a["exponent"];
  const std::optional<double> n = x.graph->number(exponent.value);
  if (n == 0) return x.number(1);
  if (n == 1) return x;
  if (n == 2) return x * x;
  if (n == 3) return x * x * x;
  if (n == -1) return 1 / x;
  if (n == -2) return 1 / (x * x);
  // LibTorch takes a root for a number, but not for a tensor, and the two differ at -∞.
  if (n == 0.5 && a.value("exponent").isScalar()) return sqrt(x);
  if (n == -0.5 && a.value("exponent").isScalar()) return 1 / sqrt(x);
  return apply(Function::kPow, {x, exponent});
}

Results clamp_rule(const Arguments& a) {
  const Expr above = a.has("min") ? maximum(a["self"], a["min"]) : a["self"];
  return a.has("max") ? minimum(above, a["max"]) : above;
}

Results and_rule(const Arguments& a) { return flag(truth(a["self"]) * truth(a["other"])); }
Results or_rule(const Arguments& a) { return flag(maximum(truth(a["self"]), truth(a["other"]))); }
Results xor_rule(const Arguments& a) { return unequal(truth(a["self"]), truth(a["other"])); }
Results not_rule(const Arguments& a) { return equal(a["self"], 0); }

/// A bitwise operator, which has a kernel only for bools.
template <Rule kLogical>
Results on_bools(const Arguments& a) {
  if (a.dtype("self") != torch::kBool || (a.has("other") && a.dtype("other") != torch::kBool))
    throw NoKernel();
  return kLogical(a);
}

Results nan_to_num_rule(const Arguments& a) {
  using Limits = std::numeric_limits<float>;
  const Expr x = a["self"];
  const Expr below = where(equal(x, Limits::infinity()), a.number_or("posinf", Limits::max()), x);
  const Expr finite =
      where(equal(x, -Limits::infinity()), a.number_or("neginf", Limits::lowest()), below);
  return where(equal(x, x), finite, a.number_or("nan", 0));
}

}  // namespace

Rules arithmetic_rules() {
  using A = const Arguments&;
  return {
      {"neg", of_self<Function::kNeg>},
      {"abs", of_self<Function::kAbs>},
      {"exp", of_self<Function::kExp>},
      {"expm1", of_self<Function::kExpm1>},
      {"log", of_self<Function::kLog>},
      {"log1p", of_self<Function::kLog1p>},
      {"sqrt", of_self<Function::kSqrt>},
      {"tanh", of_self<Function::kTanh>},
      {"sigmoid", of_self<Function::kSigmoid>},
      {"relu", of_self<Function::kRelu>},
      {"erf", of_self<Function::kErf>},
      {"sin", of_self<Function::kSin>},
      {"cos", of_self<Function::kCos>},
      {"floor", of_self<Function::kFloor>},
      {"sign", sign_rule},
      {"sgn", sign_rule},
      {"pow", power_rule},
      {"clamp", clamp_rule},
      {"clamp_min", clamp_rule},
      {"clamp_max", clamp_rule},
      {"nan_to_num", nan_to_num_rule},
      {"logical_and", and_rule},
      {"logical_or", or_rule},
      {"logical_xor", xor_rule},
      {"logical_not", not_rule},
      {"bitwise_and", on_bools<and_rule>},
      {"bitwise_or", on_bools<or_rule>},
      {"bitwise_xor", on_bools<xor_rule>},
      {"bitwise_not", on_bools<not_rule>},
      {"log2", [](A a) -> Results { return log(a["self"]) * std::numbers::log2e; }},
      {"log10", [](A a) -> Results { return log(a["self"]) * std::numbers::log10e; }},
      {"rsqrt", [](A a) -> Results { return 1 / sqrt(a["self"]); }},
      {"reciprocal", [](A a) -> Results { return 1 / a["self"]; }},
      {"atanh", [](A a) -> Results { return 0.5 * (log1p(a["self"]) - log1p(-a["self"])); }},
      {"ceil", [](A a) -> Results { return -floor(-a["self"]); }},
      {"trunc",
       [](A a) -> Results { return where(a["self"] < 0, -floor(-a["self"]), floor(a["self"])); }},
      {"round",
       [](A a) -> Results {
         if (a.has("decimals")) throw NoKernel();
         return of_self<Function::kRound>(a);
       }},
      {"add", [](A a) -> Results { return a["self"] + times_alpha(a, a["other"]); }},
      {"sub", [](A a) -> Results { return a["self"] - times_alpha(a, a["other"]); }},
      {"rsub", [](A a) -> Results { return a["other"] - times_alpha(a, a["self"]); }},
      {"mul", [](A a) -> Results { return a["self"] * a["other"]; }},
      {"div",
       [](A a) -> Results {
         if (a.has("rounding_mode")) throw NoKernel();
         return a["self"] / a["other"];
       }},
      {"addcmul",
       [](A a) -> Results { return a["self"] + a["value"] * a["tensor1"] * a["tensor2"]; }},
      {"addcdiv",
       [](A a) -> Results { return a["self"] + a["value"] * a["tensor1"] / a["tensor2"]; }},
      {"minimum", [](A a) -> Results { return minimum(a["self"], a["other"]); }},
      {"maximum", [](A a) -> Results { return maximum(a["self"], a["other"]); }},
      {"eq", [](A a) -> Results { return equal(a["self"], a["other"]); }},
      {"ne", [](A a) -> Results { return unequal(a["self"], a["other"]); }},
      {"lt", [](A a) -> Results { return a["self"] < a["other"]; }},
      {"le", [](A a) -> Results { return a["self"] <= a["other"]; }},
      {"gt", [](A a) -> Results { return a["self"] > a["other"]; }},
      {"ge", [](A a) -> Results { return a["self"] >= a["other"]; }},
      {"isnan", [](A a) -> Results { return unequal(a["self"], a["self"]); }},
      {"isinf",
       [](A a) -> Results {
         return equal(abs(a["self"]), std::numeric_limits<double>::infinity());
       }},
      {"where", [](A a) -> Results { return where(a["condition"], a["self"], a["other"]); }},
      {"masked_fill", [](A a) -> Results { return where(a["mask"], a["value"], a["self"]); }},
      {"lerp",
       [](A a) -> Results {
         const Expr gap = a["end"] - a["self"], weight = a["weight"];
         return where(abs(weight) < 0.5, a["self"] + weight * gap, a["end"] - gap * (1 - weight));
       }},
      {"xlogy",
       [](A a) -> Results {
         const Expr x = a["self"], y = a["other"];
         return where(equal(x, 0) * equal(y, y), 0, x * log(y));
       }},
      {"logaddexp",
       [](A a) -> Results {
         const Expr x = a["self"], y = a["other"];
         return maximum(x, y) + log1p(exp(where(equal(x, y), 0, -abs(x - y))));
       }},
  };
}

}  // namespace wick::detail::graph
