// Operators that move elements: copies, joins, gathers and scatters.
#include <wick/graph/detail/rules.h>

#include <wick/core/detail/host.h>

namespace wick::detail::graph {
namespace {

using Pieces = std::vector<std::pair<Layout, Value>>;

Value whole_result(const Arguments& a) { return {Layout::contiguous(a.result_sizes())}; }

Results join_rule(const Arguments& a) {
  const Value whole = whole_result(a);
  const int64_t axis = c10::maybe_wrap_dim(a.integer("dim"), whole.dim());
  const std::vector<Expr> parts = a.list("tensors");
  Pieces pieces;
  int64_t first = 0;
  for (const Expr& part : parts) {
    const Value piece = part.dim() < whole.dim() ? part.value.unsqueeze(axis) : part.value;
    pieces.emplace_back(whole.narrow(axis, first, piece.sizes[axis]), piece);
    first += piece.sizes[axis];
  }
  if (parts.size() == 1) return parts[0].with(pieces[0].second);
  return parts[0].with(parts[0].graph->assemble(whole.sizes, pieces));
}

Results repeat_rule(const Arguments& a) {
  const Shape& sizes = a.result_sizes();
  Value x = a["self"].value;
  while (x.dim() < std::ssize(sizes)) x = x.unsqueeze(0);
  for (int64_t axis = x.dim() - 1; axis >= 0; --axis) {
    x = x.unsqueeze(axis);
    x.sizes[axis] = sizes[axis] / x.sizes[axis + 1];
  }
  const Layout whole = Layout::contiguous(sizes);
  Graph& graph = *a["self"].graph;
  const std::optional<Value> view = view_of(x, whole);
  return a["self"].with(view ? *view : view_of(graph.copy(x, graph.dtype(x)), whole).value());
}

Results pad_rule(const Arguments& a) {
  const Expr x = a["self"];
  const Value whole = whole_result(a);
  const Shape pad = a.value("pad").toDimVector();
  Value place = whole, kept = x.value;
  for (int64_t i = 0, axis = x.dim() - 1; i < std::ssize(pad); i += 2, --axis) {
    // A negative width, which the gradient has, crops.
    const int64_t cropped = std::max<int64_t>(-pad[i], 0);
    const int64_t size = kept.sizes[axis] - cropped + std::min<int64_t>(pad[i + 1], 0);
    if (size <= 0) throw NoKernel();
    kept = kept.narrow(axis, cropped, size);
    place = place.narrow(axis, pad[i] + cropped, size);
  }
  if (kept.sizes == whole.sizes) return x.with(kept);
  return x.with(x.graph->assemble(whole.sizes,
                                  {{whole, a["value"].value.expand(whole.sizes)}, {place, kept}}));
}

/// Zeros, with the gradient at its `place`.
Expr gradient_at(const Arguments& a, const Layout& place) {
  Expr grad = a["grad_output"];
  const Value whole = whole_result(a);
  if (place.numel() == whole.numel()) return grad;
  const Value zeros = a.scalar(0).value.expand(whole.sizes);
  return grad.with(grad.graph->assemble(whole.sizes, {{whole, zeros}, {place, grad.value}}));
}

Results select_slope_rule(const Arguments& a) {
  const Value whole = whole_result(a);
  const int64_t axis = c10::maybe_wrap_dim(a.integer("dim"), whole.dim());
  return gradient_at(
      a, whole.select(axis, c10::maybe_wrap_dim(a.integer("index"), whole.sizes[axis])));
}

Results slice_slope_rule(const Arguments& a) {
  const Value whole = whole_result(a);
  const int64_t axis = c10::maybe_wrap_dim(a.integer("dim"), whole.dim()),
                start = a.integer("start");
  Value place =
      whole.narrow(axis, start < 0 ? std::max<int64_t>(start + whole.sizes[axis], 0) : start,
                   a["grad_output"].value.sizes[axis]);
  place.strides[axis] *= a.integer("step");
  return gradient_at(a, place);
}

Results diagonal_slope_rule(const Arguments& a) {
  const torch::Tensor model = torch::empty(a.result_sizes(), torch::kByte);
  return gradient_at(
      a, Layout::of(model.diagonal(a.integer("offset"), a.integer("dim1"), a.integer("dim2"))));
}

Value index_of(const Arguments& a) {
  const Value index = a.as("index", torch::kLong).value;
  if (index.dim() == 0 || a["self"].dim() == 0) throw NoKernel();
  return index;
}

template <bool kAdds>
Results scatter_rule(const Arguments& a) {
  if (a.has("reduce")) throw NoKernel();
  const Expr base = a["self"];
  const Value index = index_of(a);
  const Value x = a.has("src") ? a["src"].value : a["value"].value.expand(index.sizes);
  return base.with(base.graph->scatter(base.value, x, index, base.axis(a.integer("dim")), kAdds));
}

/// [*index, *rest]: for each index, that slice of the table along its first axis.
Value look_up(Graph& graph, const Value& table, Value index) {
  Value source = table.move_axis(0, table.dim() - 1);
  Shape sizes = join_sizes(index.sizes, source.sizes);
  source = source.expand(sizes);
  while (index.dim() < source.dim()) index = index.unsqueeze(index.dim());
  sizes.back() = 1;
  return graph.gather(source, index.expand(sizes), source.dim() - 1).select(source.dim() - 1, 0);
}

Results index_select_rule(const Arguments& a) {
  const Expr x = a["self"];
  const int64_t axis = x.axis(a.integer("dim"));
  const Value index = index_of(a);
  return x.with(look_up(*x.graph, x.value.move_axis(axis, 0), index).move_axis(0, axis));
}

Results index_add_rule(const Arguments& a) {
  const Expr base = a["self"];
  const int64_t axis = base.axis(a.integer("dim")), last = base.dim() - 1;
  const Value x = (a["source"] * a["alpha"]).value.move_axis(axis, last);
  const Value index = index_of(a).expand(x.sizes);
  return base.with(base.graph->scatter(base.value.move_axis(axis, last), x, index, last, true)
                       .move_axis(last, axis));
}

/// Indices as LibTorch takes them, with negative ones counted from the end.
Value wrapped(const Expr& index, int64_t size) {
  return (index + (index < 0) * static_cast<double>(size)).value;
}

/// The columns, [rows, 1, *rest], of x[arange(rows), columns]: how a loss picks each step's action.
Value column_of_each_row(const Arguments& a) {
  const Value x = a["self"].value;
  const std::vector<Expr> indices = a.list("indices", torch::kLong);
  const Shape rows = {x.sizes[0]};
  if (x.dim() < 2 || indices.size() != 2) throw NoKernel();
  for (const Expr& index : indices) {
    if (index.is_flag || index.value.sizes != rows) throw NoKernel();
  }
  const Value& first = indices[0].value;
  const torch::Tensor& contents = indices[0].graph->buffer_of(first).contents;
  for (int64_t r = 0; r < rows[0]; ++r) {
    if (!contents.defined() ||
        elements<int64_t>(contents)[first.offset + r * first.strides[0]] != r)
      throw NoKernel();
  }
  Value column = wrapped(indices[1], x.sizes[1]);
  while (column.dim() < x.dim()) column = column.unsqueeze(1);
  return column.expand(x.narrow(1, 0, 1).sizes);
}

Results index_tensor_rule(const Arguments& a) {
  const Expr x = a["self"];
  const std::vector<Expr> indices = a.list("indices", torch::kLong);
  if (indices.size() > 1) return x.with(x.graph->gather(x.value, column_of_each_row(a), 1));
  return x.with(look_up(*x.graph, x.value, wrapped(indices[0], x.value.sizes[0])));
}

Results index_put_rule(const Arguments& a) {
  const Expr base = a["self"];
  const Value index = column_of_each_row(a);
  if (a["values"].dim() >= base.dim()) throw NoKernel();
  const Value x = a["values"].value.expand(index.select(1, 0).sizes).unsqueeze(1);
  return base.with(base.graph->scatter(base.value, x, index, 1, a.value("accumulate").toBool()));
}

}  // namespace

Rules indexing_rules() {
  using A = const Arguments&;
  return {
      {"cat", join_rule},
      {"stack", join_rule},
      {"select_backward", select_slope_rule},
      {"slice_backward", slice_slope_rule},
      {"repeat", repeat_rule},
      {"constant_pad_nd", pad_rule},
      {"diagonal_backward", diagonal_slope_rule},
      {"scatter", scatter_rule<false>},
      {"scatter_add", scatter_rule<true>},
      {"index_select", index_select_rule},
      {"index_add", index_add_rule},
      {"index_put", index_put_rule},
      {"_index_put_impl", index_put_rule},
      {"clone", [](A a) -> Results { return a["self"]; }},
      {"_to_copy", [](A a) -> Results { return a.converted("self"); }},
      {"copy", [](A a) -> Results { return a.converted("src"); }},
      {"fill", [](A a) -> Results { return a["value"]; }},
      {"zero", [](A a) -> Results { return a.scalar(0); }},
      {"gather",
       [](A a) -> Results {
         const Expr x = a["self"];
         return x.with(x.graph->gather(x.value, index_of(a), x.axis(a.integer("dim"))));
       }},
      {"index", index_tensor_rule},
      {"embedding",
       [](A a) -> Results {
         const Expr table = a["weight"];
         return table.with(look_up(*table.graph, table.value, a.as("indices", torch::kLong).value));
       }},
  };
}

}  // namespace wick::detail::graph
