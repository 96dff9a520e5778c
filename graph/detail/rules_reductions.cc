// Reductions, and the softmax and layer norm that are built of them.
#include <wick/graph/detail/rules.h>

#include <algorithm>
#include <limits>

namespace wick::detail::graph {
namespace {

/// Those that the argument "dim" names; without any, all.
Shape axes_of(const Arguments& a, const Expr& x) {
  if (!a.has("dim") || x.dim() == 0) return all_axes(x);
  const c10::IValue& dim = a.value("dim");
  Shape axes = dim.isInt() ? Shape{dim.toInt()} : dim.toDimVector();
  for (int64_t& axis : axes) axis = x.axis(axis);
  return axes.empty() ? all_axes(x) : axes;
}

template <Reducer kReducer>
Results reduce_rule(const Arguments& a) {
  // Counting bools is quicker in floats.
  const Expr x = a.dtype("self") == torch::kBool ? a.as("self", torch::kFloat) : a["self"];
  return reduce(kReducer, x, axes_of(a, x));
}

template <Reducer kWinner>
Results index_rule(const Arguments& a) {
  const Expr x = a.as("self", a.dtype("self") == torch::kBool ? torch::kFloat : a.dtype("self"));
  const Shape axes = axes_of(a, x);
  if (axes.size() == 1) return reduce(kWinner, x, axes);
  const Value in_order = x.graph->copy(x.value, x.graph->dtype(x.value));
  return reduce(kWinner, x.with(view_of(in_order, Layout::contiguous({x.value.numel()})).value()),
                {0});
}

template <Reducer kValue, Reducer kWinner>
Results extreme_rule(const Arguments& a) {
  Results results = reduce_rule<kValue>(a);
  if (a.has("dim")) results.push_back(index_rule<kWinner>(a)[0]);
  return results;
}

template <Reducer kReducer>
Results logical_rule(const Arguments& a) {
  // For these two, an empty list of dimensions means none.
  if (a.has("dim") && a.value("dim").isList() && a.value("dim").toListRef().empty())
    throw NoKernel();
  return flag(reduce(kReducer, truth(a["self"]), axes_of(a, a["self"])));
}

Expr mean_of_self(const Arguments& a) { return mean(a["self"], axes_of(a, a["self"])); }

Expr variance_of_self(const Arguments& a) {
  const Expr offset = a["self"] - mean_of_self(a);
  const Shape axes = axes_of(a, offset);
  const auto count = static_cast<double>(count_along(offset, axes));
  return sum(offset * offset, axes) / std::max(count - a.number_or("correction", 1), 0.0);
}

Results logsumexp_rule(const Arguments& a) {
  const Expr x = a["self"];
  const Shape axes = axes_of(a, x);
  const Expr highest = reduce(Reducer::kMax, x, axes);
  const Expr shift =
      where(equal(abs(highest), std::numeric_limits<double>::infinity()), 0, highest);
  return log(sum(exp(x - shift), axes)) + shift;
}

Results norm_rule(const Arguments& a) {
  const Expr x = a["self"];
  const double order = a.number_or("ord", a.number_or("p", 2));
  if (order != 1 && order != 2) throw NoKernel();
  return order == 1 ? sum(abs(x), axes_of(a, x)) : sqrt(sum(x * x, axes_of(a, x)));
}

Expr shifted_logits(const Arguments& a) {
  return a["self"] - reduce(Reducer::kMax, a["self"], axes_of(a, a["self"]));
}

Shape normalized_axes(const Arguments& a) {
  const Shape all = all_axes(a["input"]);
  return {all.end() - std::ssize(a.value("normalized_shape").toListRef()), all.end()};
}

Results layer_norm_rule(const Arguments& a) {
  const Shape axes = normalized_axes(a);
  const Expr centre = mean(a["input"], axes), offset = a["input"] - centre;
  const Expr rstd = 1 / sqrt(mean(offset * offset, axes) + a["eps"]);
  const Expr scaled = a.has("weight") ? offset * rstd * a["weight"] : offset * rstd;
  return {a.has("bias") ? scaled + a["bias"] : scaled, centre, rstd};
}

}  // namespace

Rules reduction_rules() {
  using A = const Arguments&;
  return {
      {"sum", reduce_rule<Reducer::kSum>},
      {"amax", reduce_rule<Reducer::kMax>},
      {"amin", reduce_rule<Reducer::kMin>},
      {"max", extreme_rule<Reducer::kMax, Reducer::kArgMax>},
      {"min", extreme_rule<Reducer::kMin, Reducer::kArgMin>},
      {"argmax", index_rule<Reducer::kArgMax>},
      {"argmin", index_rule<Reducer::kArgMin>},
      {"any", logical_rule<Reducer::kMax>},
      {"all", logical_rule<Reducer::kMin>},
      {"logsumexp", logsumexp_rule},
      {"norm", norm_rule},
      {"linalg_vector_norm", norm_rule},
      {"native_layer_norm", layer_norm_rule},

      {"mean", [](A a) -> Results { return mean_of_self(a); }},
      {"var", [](A a) -> Results { return variance_of_self(a); }},
      {"std", [](A a) -> Results { return sqrt(variance_of_self(a)); }},
      {"var_mean", [](A a) -> Results { return {variance_of_self(a), mean_of_self(a)}; }},
      {"std_mean", [](A a) -> Results { return {sqrt(variance_of_self(a)), mean_of_self(a)}; }},
      {"_softmax",
       [](A a) -> Results {
         const Expr weight = exp(shifted_logits(a));
         return weight * (1 / sum(weight, axes_of(a, weight)));
       }},
      {"_log_softmax",
       [](A a) -> Results {
         const Expr x = shifted_logits(a);
         return x - log(sum(exp(x), axes_of(a, x)));
       }},
      {"_softmax_backward_data",
       [](A a) -> Results {
         const Expr grad = a["grad_output"], y = a["output"];
         return y * (grad - sum(grad * y, axes_of(a, y)));
       }},
      {"_log_softmax_backward_data",
       [](A a) -> Results {
         const Expr grad = a["grad_output"];
         return grad - exp(a["output"]) * sum(grad, axes_of(a, grad));
       }},
  };
}

}  // namespace wick::detail::graph
