#pragma once
// Arithmetic on a graph's values, so that an operator's rule reads like its formula.
#include <wick/graph/detail/graph.h>

namespace wick::detail::graph {

struct Expr {
  Graph* graph;
  Value value;
  bool is_flag = false;  // Known to be 0 or 1.

  Expr with(Value other) const { return {graph, std::move(other)}; }
  /// A number of this one's type.
  Expr number(double x) const;
  int64_t dim() const { return value.dim(); }
  /// Counts a negative axis from the end.
  int64_t axis(int64_t given) const { return c10::maybe_wrap_dim(given, dim()); }
};

/// An expression, or a number that takes the type of what it meets.
class Term {
 public:
  Term(Expr expr) : term_(std::move(expr)) {}  // NOLINT(*-explicit-*)
  Term(double number) : term_(number) {}       // NOLINT(*-explicit-*)

  const Expr* expr() const { return std::get_if<Expr>(&term_); }
  Expr like(const Expr& other) const {
    return expr() ? *expr() : other.number(std::get<double>(term_));
  }

 private:
  std::variant<Expr, double> term_;
};

/// At least one term must be an expression.
Expr apply(Function function, std::initializer_list<Term> terms);
Expr flag(Expr zero_or_one);

inline Expr operator-(const Expr& x) { return apply(Function::kNeg, {x}); }
inline Expr operator+(const Term& a, const Term& b) { return apply(Function::kAdd, {a, b}); }
inline Expr operator-(const Term& a, const Term& b) { return apply(Function::kSub, {a, b}); }
inline Expr operator*(const Term& a, const Term& b) { return apply(Function::kMul, {a, b}); }
inline Expr operator/(const Term& a, const Term& b) { return apply(Function::kDiv, {a, b}); }
inline Expr operator<(const Term& a, const Term& b) { return flag(apply(Function::kLess, {a, b})); }
inline Expr operator<=(const Term& a, const Term& b) {
  return flag(apply(Function::kLessEqual, {a, b}));
}
inline Expr operator>(const Term& a, const Term& b) { return b < a; }
inline Expr operator>=(const Term& a, const Term& b) { return b <= a; }
inline Expr equal(const Term& a, const Term& b) { return flag(apply(Function::kEqual, {a, b})); }
inline Expr unequal(const Term& a, const Term& b) {
  return flag(apply(Function::kNotEqual, {a, b}));
}
inline Expr truth(const Expr& x) { return x.is_flag ? x : unequal(x, 0); }
inline Expr minimum(const Term& a, const Term& b) { return apply(Function::kMin, {a, b}); }
inline Expr maximum(const Term& a, const Term& b) { return apply(Function::kMax, {a, b}); }
inline Expr abs(const Expr& x) { return apply(Function::kAbs, {x}); }
inline Expr exp(const Expr& x) { return apply(Function::kExp, {x}); }
inline Expr log(const Expr& x) { return apply(Function::kLog, {x}); }
inline Expr log1p(const Expr& x) { return apply(Function::kLog1p, {x}); }
inline Expr sqrt(const Expr& x) { return apply(Function::kSqrt, {x}); }
inline Expr tanh(const Expr& x) { return apply(Function::kTanh, {x}); }
inline Expr sigmoid(const Expr& x) { return apply(Function::kSigmoid, {x}); }
inline Expr where(const Expr& condition, const Term& a, const Term& b) {
  return apply(Function::kWhere, {condition, a, b});
}

/// Each of the `axes` stays, with a size of 1.
Expr reduce(Reducer reducer, const Expr& x, const Shape& axes);
inline Expr sum(const Expr& x, const Shape& axes) { return reduce(Reducer::kSum, x, axes); }
Expr mean(const Expr& x, const Shape& axes);
/// How many elements a reduction over the axes joins.
int64_t count_along(const Expr& x, const Shape& axes);
Shape all_axes(const Expr& x);

}  // namespace wick::detail::graph
