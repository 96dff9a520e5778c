#include <wick/graph/detail/recurrence.h>

#include <wick/core/detail/host.h>
#include <wick/graph/detail/rules.h>
#include <wick/kernels/recurrence.h>

#include <torch/library.h>

namespace wick::detail::graph {
namespace {

/// One pass, which the operator runs on tensors and a plan on its own memory.
struct RecurrentPass {
  Routine routine;
  std::vector<int64_t> widths;  // Of its results.
};

/// Of inputs, stored, continues, the transposed weight and the bias.
RecurrentPass forward_pass(int64_t steps, int64_t gates, int64_t size) {
  const bool is_lstm = gates == 4 * size;
  const auto run = [=](const Routine::Call& call) {
    kernels::unroll({is_lstm, static_cast<size_t>(steps), call.in[2]}, call.in[0], call.in[1],
                    call.in[3], call.in[4].data, {call.out[0], call.out[1], call.out[2]});
  };
  const int64_t state = is_lstm ? 2 * size : size;
  return {{.name = c10::str("unroll ", steps), .row_operands = 3, .cost = size, .run = run},
          {state, state, 4 * size}};
}

/// Of the gradient, after, before, gates, continues and the weight.
RecurrentPass backward_pass(int64_t steps, int64_t gates, int64_t size) {
  const bool is_lstm = gates == 4 * size;
  const auto run = [=](const Routine::Call& call) {
    kernels::unroll_backward({is_lstm, static_cast<size_t>(steps), call.in[4]},
                             {call.in[1], call.in[2], call.in[3]}, call.in[0], call.in[5],
                             {call.out[0], call.out[1], call.out.back()});
  };
  const Routine routine{
      .name = c10::str("unroll_backward ", steps), .row_operands = 5, .cost = 3 * size, .run = run};
  if (is_lstm) return {routine, {gates, 2 * size}};
  return {routine, {gates, size, gates}};
}

std::vector<torch::Tensor> run_on_tensors(const RecurrentPass& pass,
                                          std::vector<torch::Tensor> operands) {
  std::vector<kernels::Matrix> in, out;
  for (torch::Tensor& operand : operands) in.push_back(matrix(operand = operand.contiguous()));
  std::vector<torch::Tensor> results;
  Shape sizes(operands[0].sizes());
  for (const int64_t width : pass.widths) {
    sizes.back() = width;
    out.push_back(matrix(results.emplace_back(host_empty(sizes))));
  }
  pass.routine.run({in, out});
  return results;
}

Results run_in_graph(const Arguments& a, const RecurrentPass& pass, std::vector<Value> operands,
                     Shape sizes) {
  // A block of the batch's rows must have whole sequences.
  const int64_t sequences = operands[0].sizes[0] / sizes[sizes.size() - 2];
  if (sequences % a.graph().rows() != 0) throw NoKernel();
  std::vector<Shape> shapes;
  for (const int64_t width : pass.widths) shapes.push_back({operands[0].sizes[0], width});
  Results results;
  for (const Value& result : a.graph().run(pass.routine, std::move(operands), shapes)) {
    sizes.back() = result.sizes[1];
    results.push_back(a.expr(reshaped(result, sizes)));
  }
  return results;
}

std::vector<torch::Tensor> unroll_tensors(const torch::Tensor& inputs, const torch::Tensor& stored,
                                          const torch::Tensor& continues,
                                          const torch::Tensor& weight, const torch::Tensor& bias) {
  return run_on_tensors(forward_pass(inputs.size(-2), weight.size(0), weight.size(1)),
                        {inputs, stored, continues, weight.t(), bias});
}

Results unroll_rule(const Arguments& a) {
  const Shape sizes = a["inputs"].value.sizes;
  const Value weight = a["weight"].value;
  const int64_t gates = weight.sizes[0], size = weight.sizes[1];
  return run_in_graph(a, forward_pass(sizes[sizes.size() - 2], gates, size),
                      {a.matrix("inputs"), a.matrix("stored"), a.matrix("continues"),
                       a.graph().spread_rows(weight.transpose()), a.matrix("bias")},
                      sizes);
}

std::vector<torch::Tensor> unroll_backward_tensors(
    const torch::Tensor& grad, const torch::Tensor& after, const torch::Tensor& before,
    const torch::Tensor& gates, const torch::Tensor& continues, const torch::Tensor& weight) {
  return run_on_tensors(backward_pass(grad.size(-2), weight.size(0), weight.size(1)),
                        {grad, after, before, gates, continues, weight});
}

Results unroll_slope_rule(const Arguments& a) {
  const Shape sizes = a["grad"].value.sizes;
  const Value weight = a["weight"].value;
  std::vector<Value> operands;
  for (const char* name : {"grad", "after", "before", "gates", "continues"})
    operands.push_back(a.matrix(name));
  operands.push_back(a.graph().spread_rows(weight));
  return run_in_graph(a, backward_pass(sizes[sizes.size() - 2], weight.sizes[0], weight.sizes[1]),
                      std::move(operands), sizes);
}

template <class Function>
c10::TypedOperatorHandle<Function> operator_named(const char* name) {
  return c10::Dispatcher::singleton().findSchemaOrThrow(name, "").typed<Function>();
}

}  // namespace

TORCH_LIBRARY(wick_kernels, library) {
  library.def(
      "unroll(Tensor inputs, Tensor stored, Tensor continues, Tensor weight, Tensor bias) -> "
      "Tensor[]",
      torch::dispatch(c10::DispatchKey::CPU, &unroll_tensors));
  library.def(
      "unroll_backward(Tensor grad, Tensor after, Tensor before, Tensor gates, Tensor continues, "
      "Tensor weight) -> Tensor[]",
      torch::dispatch(c10::DispatchKey::CPU, &unroll_backward_tensors));
}

Unrolled unroll(const torch::Tensor& inputs, const torch::Tensor& stored,
                const torch::Tensor& continues, const torch::Tensor& weight,
                const torch::Tensor& bias) {
  static const auto op = operator_named<decltype(unroll_tensors)>("wick_kernels::unroll");
  const std::vector<torch::Tensor> results = op.call(inputs, stored, continues, weight, bias);
  return {results[0], results[1], results[2]};
}

UnrolledSlopes unroll_backward(const torch::Tensor& grad, const Unrolled& steps,
                               const torch::Tensor& continues, const torch::Tensor& weight) {
  static const auto op =
      operator_named<decltype(unroll_backward_tensors)>("wick_kernels::unroll_backward");
  const std::vector<torch::Tensor> results =
      op.call(grad, steps.after, steps.before, steps.gates, continues, weight);
  return {results[0], results[1], results[results.size() > 2 ? 2 : 0]};
}

Rules recurrence_rules() {
  return {{"wick_kernels::unroll", unroll_rule},
          {"wick_kernels::unroll_backward", unroll_slope_rule}};
}

}  // namespace wick::detail::graph
