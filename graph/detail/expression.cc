#include <wick/graph/detail/expression.h>

#include <algorithm>
#include <cmath>
#include <numeric>

namespace wick::detail::graph {

Expr Expr::number(double x) const {
  const torch::Dtype dtype = graph->dtype(value);
  if (dtype != torch::kFloat && (x != std::trunc(x) || std::abs(x) > 0x1p53)) throw NoKernel();
  return with(graph->scalar(x, dtype));
}

Expr apply(Function function, std::initializer_list<Term> terms) {
  const Expr& model = *std::ranges::find_if(terms, &Term::expr)->expr();
  std::vector<Value> operands;
  for (const Term& term : terms) operands.push_back(term.like(model).value);
  return model.with(model.graph->map(function, std::move(operands)));
}

Expr flag(Expr zero_or_one) {
  zero_or_one.is_flag = true;
  return zero_or_one;
}

Expr reduce(Reducer reducer, const Expr& x, const Shape& axes) {
  // The reduced axes go last, widest stride first: there they may join, and the rows wait longest.
  Shape order, sorted = axes;
  for (const int64_t axis : all_axes(x)) {
    if (std::ranges::count(axes, axis) == 0) order.push_back(axis);
  }
  const int64_t kept = std::ssize(order);
  for (const int64_t axis : x.value.memory_order()) {
    if (std::ranges::count(axes, axis) > 0) order.push_back(axis);
  }
  Value value = x.value.permute(order);
  for (int64_t last = value.dim() - 1; last >= kept; --last) {
    const int64_t size = value.sizes[last];
    if (last > kept && value.strides[last - 1] == value.strides[last] * size) {
      value = value.select(last - 1, 0);
      value.sizes.back() *= x.value.sizes[order[last - 1]];
    } else {
      value = x.graph->reduce(reducer, value, last);
    }
  }
  std::ranges::sort(sorted);
  for (const int64_t axis : sorted) value = value.unsqueeze(axis);
  return x.with(value);
}

Expr mean(const Expr& x, const Shape& axes) {
  return sum(x, axes) / static_cast<double>(count_along(x, axes));
}

int64_t count_along(const Expr& x, const Shape& axes) {
  int64_t count = 1;
  for (const int64_t axis : axes) count *= x.value.sizes[axis];
  return count;
}

Shape all_axes(const Expr& x) {
  Shape axes(x.dim());
  std::iota(axes.begin(), axes.end(), 0);
  return axes;
}

}  // namespace wick::detail::graph
