#include <wick/export/detail/fold.h>

#include <wick/core/detail/host.h>

namespace wick::detail::ir {
namespace {

torch::Tensor fold_map(graph::Function function, std::vector<torch::Tensor> operands) {
  const torch::Tensor result = host_empty(operands[0].sizes(), operands[0].scalar_type());
  kernels::Tile tile = {.data = {bytes(result)},
                        .cols = static_cast<size_t>(result.numel()),
                        .col_stride = {1, 1, 1, 1}};
  for (size_t i = 0; i < operands.size(); ++i)
    tile.data.at(i + 1) = bytes(operands[i] = operands[i].contiguous());
  (result.is_floating_point() ? kernels::map_kernel : kernels::integer_map_kernel)(function)(tile);
  return result;
}

torch::Tensor fold_reduction(graph::Reducer reducer, const torch::Tensor& x) {
  using enum graph::Reducer;
  if (reducer == kSum) return x.sum(-1);
  if (reducer == kMax || reducer == kMin) return reducer == kMax ? x.amax(-1) : x.amin(-1);
  return reducer == kArgMax ? x.argmax(-1) : x.argmin(-1);
}

}  // namespace

torch::Tensor fold(const graph::Node& node, const std::vector<torch::Tensor>& operands) {
  const torch::Tensor& x = operands[0];
  switch (node.op) {
    case graph::Op::kMap:
      return fold_map(node.function, operands);
    case graph::Op::kReduce:
      return fold_reduction(node.reducer, x);
    case graph::Op::kGather:
      return x.gather(-1, operands[1]);
    case graph::Op::kScatter:
      return node.adds ? x.scatter_add(-1, operands[2], operands[1])
                       : x.scatter(-1, operands[2], operands[1]);
    default:
      return operands.size() > 2 ? x.mm(operands[1]) + operands[2] : x.mm(operands[1]);
  }
}

}  // namespace wick::detail::ir
