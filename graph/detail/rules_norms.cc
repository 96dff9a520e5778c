// Layer norm and batch norm.
#include <wick/graph/detail/rules.h>

#include <wick/kernels/batch_norm.h>
#include <wick/kernels/layer_norm.h>

namespace wick::detail::graph {
namespace {

constexpr int64_t kNormCost = 16;

/// How many of the input's axes come before those that are normalised.
int64_t leading_axes(const Arguments& a) {
  return a["input"].dim() - std::ssize(a.value("normalized_shape").toListRef());
}

/// The routines' results have a shape [rows, ...] that is padded only where the tensor's would be.
Shape shape_of_rows(const Value& matrix, const Expr& tensor) {
  return tensor.dim() == 2 ? matrix.sizes : Shape{matrix.sizes[0], 1, matrix.sizes[1]};
}

Results tuned_layer_norm_rule(const Arguments& a) {
  const int64_t axes = leading_axes(a);
  const Value x = a.matrix("input", axes);
  const auto eps = static_cast<float>(a.number("eps"));
  const auto run = [eps](const Routine::Call& call) {
    kernels::layer_norm(call.in[0], call.in[1].data, call.in[2].data, eps, call.activation,
                        call.out[0], call.out[1], call.out[2]);
  };
  const Shape one_each = {x.sizes[0], 1};
  const std::vector<Value> out =
      a.graph().run({.name = c10::str("layer_norm ", std::hexfloat, eps),
                     .takes_activation = true,
                     .cost = kNormCost,
                     .run = run},
                    {x, a.row_or("weight", 1, x.sizes[1]), a.row_or("bias", 0, x.sizes[1])},
                    {shape_of_rows(x, a["input"]), one_each, one_each});
  const c10::IntArrayRef sizes = a.result_sizes();
  return {a.expr(reshaped(out[0], sizes)), a.expr(reshaped(out[1], sizes.slice(0, axes))),
          a.expr(reshaped(out[2], sizes.slice(0, axes)))};
}

Results layer_norm_slope_rule(const Arguments& a) {
  const int64_t axes = leading_axes(a);
  std::vector<Value> in;
  for (const char* name : {"grad_out", "input", "mean", "rstd"}) in.push_back(a.matrix(name, axes));
  const Shape sizes = a["input"].value.sizes, one_row = {1, in[0].sizes[1]};

  const auto find_sums = [](const Routine::Call& call) {
    kernels::layer_norm_backward_weight(call.in[0], {call.in[1], call.in[2], call.in[3]},
                                        call.accumulate, call.out[0].data, call.out[1].data);
  };
  const std::vector<Value> sums = a.graph().run({.name = "layer_norm_backward_weight",
                                                 .row_operands = 4,
                                                 .sums_rows = true,
                                                 .cost = kNormCost,
                                                 .run = find_sums},
                                                in, {one_row, one_row});

  const auto find_slopes = [](const Routine::Call& call) {
    kernels::layer_norm_backward_input(call.in[0], {call.in[1], call.in[2], call.in[3]},
                                       call.in[4].data, call.out[0]);
  };
  in.push_back(a.row_or("weight", 1, one_row[1]));
  const Value slopes = a.graph().run({.name = "layer_norm_backward_input",
                                      .row_operands = 4,
                                      .cost = kNormCost,
                                      .run = find_slopes},
                                     in, {shape_of_rows(in[0], a["input"])})[0];
  const c10::IntArrayRef normalized = c10::IntArrayRef(sizes).slice(axes);
  return {a.expr(reshaped(slopes, sizes)), a.expr(reshaped(sums[0], normalized)),
          a.expr(reshaped(sums[1], normalized))};
}

/// What `run_or_substitute` leaves of a batch norm: a matrix in training, and no running
/// statistics.
Value batch_norm_input(const Arguments& a, std::string_view is_training) {
  if (!a.value(is_training).toBool() || a.has("running_mean") || a.has("running_var") ||
      a["input"].dim() != 2) {
    throw NoKernel();
  }
  return a.matrix("input");
}

Results batch_norm_rule(const Arguments& a) {
  Graph& graph = a.graph();
  const Value x = batch_norm_input(a, "training");
  const auto count = static_cast<double>(x.sizes[0]);
  const Expr centre = mean(a.expr(x), {0});
  const Value centre_row = graph.as_matrix(centre.value, 0);

  const auto find_squares = [](const Routine::Call& call) {
    kernels::batch_norm_squares(call.in[0], call.in[1].data, call.accumulate, call.out[0].data);
  };
  const Value squares = graph.run(
      {.name = "batch_norm_squares", .sums_rows = true, .cost = kNormCost, .run = find_squares},
      {x, centre_row}, {centre_row.sizes})[0];
  const Expr rstd = 1 / sqrt(a.expr(squares) / count + a["eps"]);
  const Expr scale = a.has("weight") ? rstd * a["weight"] : rstd;

  const auto normalize = [](const Routine::Call& call) {
    kernels::batch_norm(call.in[0], call.in[1].data, call.in[2].data, call.in[3].data,
                        call.activation, call.out[0]);
  };
  const Value y = graph.run(
      {.name = "batch_norm", .takes_activation = true, .cost = kNormCost, .run = normalize},
      {x, centre_row, graph.as_matrix(scale.value, 0), a.row_or("bias", 0, x.sizes[1])},
      {x.sizes})[0];
  return {a.expr(y), centre, rstd};
}

// With u = x - mean: dx = rstd · weight · (dy - mean(dy) - u · rstd² · mean(dy · u)).
Results batch_norm_slope_rule(const Arguments& a) {
  Graph& graph = a.graph();
  const Value x = batch_norm_input(a, "train"), grad = a.matrix("grad_out");
  const Value centre = a.matrix("save_mean", 0);
  const auto find_sums = [](const Routine::Call& call) {
    kernels::batch_norm_backward_sums(call.in[0], call.in[1], call.in[2].data, call.accumulate,
                                      call.out[0].data, call.out[1].data);
  };
  const std::vector<Value> sums = graph.run({.name = "batch_norm_backward_sums",
                                             .row_operands = 2,
                                             .sums_rows = true,
                                             .cost = kNormCost,
                                             .run = find_sums},
                                            {grad, x, centre}, {centre.sizes, centre.sizes});
  const Expr rstd = a["save_invstd"], slopes = a.expr(sums[0]), products = a.expr(sums[1]);
  const Expr scale = a.has("weight") ? rstd * a["weight"] : rstd;
  const Expr share = scale / -static_cast<double>(x.sizes[0]);

  const auto find_slopes = [](const Routine::Call& call) {
    kernels::batch_norm_backward_input(call.in[0], call.in[1], call.in[2].data, call.in[3].data,
                                       call.in[4].data, call.in[5].data, call.out[0]);
  };
  const auto row = [&](const Expr& each) { return graph.as_matrix(each.value, 0); };
  const Value dx = graph.run(
      {.name = "batch_norm_backward_input",
       .row_operands = 2,
       .cost = kNormCost,
       .run = find_slopes},
      {grad, x, centre, row(scale), row(share * rstd * rstd * products), row(share * slopes)},
      {x.sizes})[0];
  return {a.expr(dx), products * rstd, slopes};
}

}  // namespace

Rules norm_rules() {
  return {
      {"native_layer_norm", tuned_layer_norm_rule},
      {"native_layer_norm_backward", layer_norm_slope_rule},
      {"native_batch_norm", batch_norm_rule},
      {"native_batch_norm_backward", batch_norm_slope_rule},
  };
}

}  // namespace wick::detail::graph
