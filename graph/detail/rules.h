#pragma once
// What each LibTorch operator is in a graph's nodes. To give one a kernel, add a rule.
#include <wick/graph/detail/expression.h>

#include <unordered_map>

namespace wick::detail::graph {

/// The arguments of a call, by their names in the operator's schema.
class Arguments {
 public:
  using Reader = c10::function_ref<Value(const Place&)>;

  /// `result` is the place of the call's first result.
  Arguments(Graph& graph, const Tape& tape, const Call& call, const Place& result, Reader read);

  /// Whether this overload has the argument, and it is not None.
  bool has(std::string_view name) const;
  /// A tensor or a number, in the type that the call computes in.
  Expr operator[](std::string_view name) const;
  /// The same, even if converting it loses something.
  Expr converted(std::string_view name) const { return as(name, type_); }
  Expr as(std::string_view name, torch::Dtype dtype) const;
  /// A list of tensors, all of which must be defined.
  std::vector<Expr> list(std::string_view name, std::optional<torch::Dtype> dtype = {}) const;
  torch::Dtype dtype(std::string_view name) const;

  /// A float32 tensor as `Graph::as_matrix` gives it. Negative `axes` count from the end.
  Value matrix(std::string_view name, int64_t axes = -1) const;
  /// A float32 tensor as one row. If it is None, `size` copies of a number stand in.
  Value row_or(std::string_view name, double otherwise, int64_t size) const;
  Graph& graph() const { return graph_; }
  Expr expr(Value value) const { return {&graph_, std::move(value)}; }

  const c10::IValue& value(std::string_view name) const { return at(name).value; }
  double number(std::string_view name) const { return value(name).toScalar().toDouble(); }
  double number_or(std::string_view name, double otherwise) const {
    return has(name) ? number(name) : otherwise;
  }
  int64_t integer(std::string_view name) const { return value(name).toInt(); }
  const Shape& result_sizes() const { return result_.layout.sizes; }
  Expr scalar(double number) const { return Expr{&graph_, graph_.scalar(0, type_)}.number(number); }

 private:
  const Argument* find(std::string_view name) const;
  const Argument& at(std::string_view name) const;
  Expr read(const Place& place, torch::Dtype dtype) const;
  torch::Dtype promoted_type() const;

  Graph& graph_;
  const Tape& tape_;
  const Call& call_;
  const Place& result_;
  Reader read_;
  torch::Dtype type_;
};

/// One for each of the operator's results. It broadcasts to the result's shape, or differs from
/// that only in axes of size 1.
struct Results : std::vector<Expr> {
  Results(const Expr& only) : vector{only} {}  // NOLINT(*-explicit-*)
  using vector::vector;
};

/// It may throw NoKernel.
using Rule = Results (*)(const Arguments& a);
/// By the operator's name without "aten::". An in-place operator goes by the plain one's.
using Rules = std::unordered_map<std::string_view, Rule>;

Rules arithmetic_rules();
Rules activation_rules();
Rules reduction_rules();
Rules loss_rules();
Rules indexing_rules();
// Plans try these first. Exports do not use them.
Rules tuned_activation_rules();
Rules image_rules();
Rules norm_rules();
Rules recurrence_rules();
Rules sorting_rules();

}  // namespace wick::detail::graph
