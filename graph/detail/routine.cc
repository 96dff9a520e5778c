// The builders of a graph that routines need.
#include <wick/graph/detail/graph.h>

#include <algorithm>

namespace wick::detail::graph {

Value Graph::as_matrix(const Value& x, int64_t axes) {
  const int64_t rows = c10::multiply_integers(c10::IntArrayRef(x.sizes).slice(0, axes));
  const Layout matrix = Layout::contiguous({rows, x.numel() / rows});
  const std::optional<Value> view = view_of(x, matrix);
  if (view && has_contiguous_rows(*view)) return *view;
  // Both passes of a layer ask for the same copy.
  const auto [known, is_new] =
      known_routines_.try_emplace({"as_matrix", identity_of({Op::kCopy, {x}}, dtype(x))});
  if (is_new) known->second = {copy(x, dtype(x))};
  return view_of(known->second[0], matrix).value();
}

Value Graph::spread_rows(const Value& matrix) {
  return share({Op::kCopy, {matrix}}, torch::kFloat, [&] {
    const int64_t cols = matrix.sizes[1];
    return allocate({matrix.sizes[0], in_odd_lines(cols)}, torch::kFloat, -1).narrow(1, 0, cols);
  });
}

std::vector<Value> Graph::run(Routine routine, std::vector<Value> operands,
                              const std::vector<Shape>& results) {
  Node node{.op = Op::kRoutine, .operands = std::move(operands)};
  const auto [known, is_new] =
      known_routines_.try_emplace({routine.name, identity_of(node, torch::kFloat)});
  if (!is_new) return known->second;

  if (std::ranges::any_of(std::span(node.operands).first(routine.row_operands),
                          [&](const Value& x) { return row_axis(x) == 0; })) {
    node.split = routine.sums_rows ? Split::kAcross : Split::kRows;
  }
  for (const Shape& sizes : results) {
    known->second.push_back(allocate(sizes, torch::kFloat, node.split == Split::kRows ? 0 : -1));
    node.results.push_back(as_matrix(known->second.back(), 1));
  }
  node.routine = std::make_shared<Routine>(std::move(routine));
  nodes.push_back(std::move(node));
  return known->second;
}

const Node* Graph::maker_of(const Value& value) const {
  const auto found = std::ranges::find_if(nodes, [&](const Node& node) {
    return !node.results.empty() && node.results[0].buffer == value.buffer;
  });
  return found == nodes.end() ? nullptr : &*found;
}

}  // namespace wick::detail::graph
