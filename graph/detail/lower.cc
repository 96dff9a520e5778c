#include <wick/graph/detail/lower.h>

#include <wick/graph/detail/rules.h>

#include <algorithm>

namespace wick::detail::graph {
namespace {

Rules merged(std::initializer_list<Rules> parts) {
  Rules all;
  for (Rules part : parts) all.merge(part);
  return all;
}

/// The rules to try in turn.
c10::SmallVector<Rule, 2> rules_for(const c10::OperatorHandle& op, Nodes nodes) {
  static const Rules plain = merged(
      {arithmetic_rules(), activation_rules(), reduction_rules(), loss_rules(), indexing_rules()});
  static const Rules tuned = merged(
      {tuned_activation_rules(), image_rules(), norm_rules(), recurrence_rules(), sorting_rules()});
  if (has_effects(op) || std::ranges::any_of(op.schema().arguments(), &c10::Argument::is_out))
    return {};
  std::string_view name = op.operator_name().name;
  if (name.starts_with("aten::")) name.remove_prefix(std::string_view("aten::").size());
  if (name.ends_with('_')) name.remove_suffix(1);
  c10::SmallVector<Rule, 2> found;
  if (nodes == Nodes::kTuned && tuned.contains(name)) found.push_back(tuned.at(name));
  if (plain.contains(name)) found.push_back(plain.at(name));
  return found;
}

/// A rule's result, in the shape that the operator gave.
Value shaped_as(const Value& value, const Shape& sizes) {
  if (value.numel() != c10::multiply_integers(sizes)) return value.expand(sizes);
  Value shaped{{sizes, Shape(sizes.size(), 0), value.offset}, value.buffer};
  for (int64_t from = 0, to = 0; to < shaped.dim(); ++to) {
    if (sizes[to] == 1) continue;
    while (value.sizes[from] == 1) ++from;
    shaped.strides[to] = value.strides[from++];
  }
  return shaped;
}

/// Follows a tape, and knows at each call which value a storage holds.
class Lowering {
 public:
  Lowering(const Tape& tape, int64_t rows, Nodes nodes)
      : tape_(tape), nodes_(nodes), graph_(rows), held_(tape.storages.size()) {
    for (size_t i = 0; i < held_.size(); ++i) {
      const Storage& storage = tape.storages[i];
      const bool is_argument = storage.kind == Storage::Kind::kArgument;
      if (storage.kind == Storage::Kind::kConstant) {
        held_[i] = graph_.constant(storage.contents);
      } else if (storage.kind != Storage::Kind::kComputed) {
        held_[i] = graph_.add_buffer({.dtype = storage.dtype,
                                      .size = storage.size,
                                      .row_stride = is_argument ? storage.size / rows : 0,
                                      .storage = static_cast<int>(i),
                                      .varies = is_argument || storage.is_written});
      }
    }
  }

  Graph run() && {
    for (const Call& call : tape_.calls) {
      if (std::holds_alternative<HostOp>(call.op)) {
        add_host_op(call);
      } else if (!add_by_rule(call)) {
        add_operator(call);
      }
    }
    for (const Place& result : tape_.results)
      graph_.outputs.push_back(result.storage < 0 ? Value()
                                                  : as_output(read(result), dtype(result)));
    for (size_t i = 0; i < held_.size(); ++i) {
      const Storage& storage = tape_.storages[i];
      if (storage.kind != Storage::Kind::kOutside || !storage.is_written) continue;
      graph_.outputs.push_back(as_output(held_[i], storage.dtype));
      graph_.written.push_back(static_cast<int>(i));
    }
    return std::move(graph_);
  }

 private:
  torch::Dtype dtype(const Place& place) const { return tape_.storages[place.storage].dtype; }

  Value read(const Place& place) {
    Value& held = held_[place.storage];
    if (place.layout.numel() == 0) return {{place.layout.sizes, place.layout.strides}, held.buffer};
    if (const auto view = view_of(held, place.layout)) return *view;
    held = graph_.copy(held, graph_.dtype(held));
    return view_of(held, place.layout).value();
  }

  /// The tensor with its own type and strides, for code that is not Wick's kernels.
  Value as_recorded(const Place& place) {
    Value value = read(place);
    bool fits = graph_.dtype(value) == dtype(place);
    for (int64_t axis = 0; axis < value.dim(); ++axis)
      fits = fits && (value.sizes[axis] <= 1 || value.strides[axis] == place.layout.strides[axis]);
    if (!fits)
      value = view_of(graph_.copy(held_[place.storage], dtype(place)), place.layout).value();
    value.strides = place.layout.strides;
    return value;
  }

  void write(const Place& place, const Value& value) {
    Value& held = held_[place.storage];
    if (place.layout.numel() == 0) return;
    const Shape order = place.layout.memory_order();
    const bool is_dense =
        place.layout.offset == 0 && Value{place.layout}.permute(order).is_contiguous();
    if (is_dense && (held.buffer < 0 || held.numel() == value.numel())) {
      held = value.permute(order);
      return;
    }
    if (held.buffer < 0) throw NoKernel();
    Value old = dtype(place) == torch::kBool ? graph_.cast(held, torch::kFloat) : held;
    // A constant starts as one vector, which would hide the rows of what is written into it.
    if (const int64_t rows = graph_.rows(); old.dim() == 1 && old.numel() % rows == 0)
      old = view_of(old, Layout::contiguous({rows, old.numel() / rows})).value();
    held = graph_.assemble(old.sizes, {{Layout::contiguous(old.sizes), old},
                                       {place.layout, graph_.cast(value, graph_.dtype(old))}});
  }

  bool add_by_rule(const Call& call) {
    return std::ranges::any_of(rules_for(std::get<c10::OperatorHandle>(call.op), nodes_),
                               [&](Rule rule) { return add_by_rule(call, rule); });
  }

  bool add_by_rule(const Call& call, Rule rule) {
    const auto& targets = call.arguments[0].is_written ? call.arguments[0].tensors : call.results;
    const auto is_defined = [](const Place& place) { return place.storage >= 0; };
    const auto is_empty = [&](const Place& place) {
      return is_defined(place) && place.layout.numel() == 0;
    };
    const auto* const first = std::ranges::find_if(targets, is_defined);
    if (first == targets.end() || std::ranges::any_of(targets, is_empty) ||
        std::ranges::any_of(call.arguments, [&](const auto& a) {
          return std::ranges::any_of(a.tensors, is_empty);
        })) {
      return false;
    }
    try {
      const auto reader = [this](const Place& place) { return read(place); };
      const Results results = rule(Arguments(graph_, tape_, call, *first, reader));
      for (size_t i = 0; i < targets.size(); ++i) {
        if (!is_defined(targets[i])) continue;
        const bool is_bool = dtype(targets[i]) == torch::kBool;
        const Value value = is_bool ? graph_.cast(truth(results.at(i)).value, torch::kFloat)
                                    : graph_.cast(results.at(i).value, dtype(targets[i]));
        write(targets[i], shaped_as(value, targets[i].layout.sizes));
      }
    } catch (const NoKernel&) {
      return false;
    }
    return true;
  }

  /// The storage of a call's own result, which is laid out as it was recorded.
  Value add_result(const Place& place, bool may_have_rows) {
    const Layout& layout = place.layout;
    const int64_t size = layout.offset + layout.span();
    const bool has_rows = may_have_rows && layout.dim() > 0 &&
                          layout.sizes[0] % graph_.rows() == 0 &&
                          layout.sizes[0] * layout.strides[0] == size;
    held_[place.storage] =
        graph_.add_buffer({dtype(place), size, has_rows ? size / graph_.rows() : 0});
    return {layout, held_[place.storage].buffer};
  }

  void add_host_op(const Call& call) {
    Node node{.op = Op::kHost, .call = std::make_shared<Call>(call)};
    if (!call.arguments.empty()) {
      const Value input = graph_.copy(read(call.arguments[0].tensors[0]), torch::kFloat);
      if (std::get<HostOp>(call.op).is_check && graph_.row_axis(input) == 0)
        node.split = Split::kRows;
      node.operands.push_back(input);
    }
    if (call.results[0].layout.numel() > 0)
      node.results.push_back(add_result(call.results[0], call.stream >= 0));
    graph_.nodes.push_back(std::move(node));
  }

  void add_operator(const Call& call) {
    Node node{.op = Op::kOperator, .call = std::make_shared<Call>(call)};
    std::vector<Place> written;
    for (const Argument& argument : call.arguments) {
      for (const Place& place : argument.tensors) {
        if (place.storage < 0) continue;
        node.operands.push_back(as_recorded(place));
        if (!argument.is_written) continue;
        // It writes to a copy, in the same order in memory, since that orders its draws.
        const Shape order = place.layout.memory_order();
        const Value dense =
            graph_.allocate(Value{place.layout}.permute(order).sizes, dtype(place), -1);
        Value& result =
            node.results.emplace_back(Value{{place.layout.sizes, dense.strides}, dense.buffer});
        for (size_t i = 0; i < order.size(); ++i) result.strides[order[i]] = dense.strides[i];
        written.push_back(place);
      }
    }
    for (const Place& place : call.results) {
      if (place.storage >= 0) node.results.push_back(add_result(place, true));
    }
    graph_.nodes.push_back(node);
    for (size_t i = 0; i < written.size(); ++i) write(written[i], node.results[i]);
  }

  /// The value itself if a kernel writes it, and nothing else, to its buffer; otherwise a copy.
  Value as_output(const Value& value, torch::Dtype type) {
    const Buffer& buffer = graph_.buffer_of(value);
    const auto in_buffer = [&](const Value& other) { return other.buffer == value.buffer; };
    const auto makes_it = [&](const Node& node) {
      return node.op != Op::kOperator && std::ranges::any_of(node.results, in_buffer);
    };
    const bool is_own = buffer.dtype == type && buffer.size == value.numel() &&
                        value.is_contiguous() && std::ranges::none_of(graph_.outputs, in_buffer) &&
                        std::ranges::any_of(graph_.nodes, makes_it);
    return is_own ? value : graph_.copy(value, type);
  }

  const Tape& tape_;
  Nodes nodes_;
  Graph graph_;
  /// For each storage, a value whose elements, taken in order, are the storage's.
  std::vector<Value> held_;
};

}  // namespace

Graph lower(const Tape& tape, int64_t rows, Nodes nodes) {
  Graph graph = Lowering(tape, rows, nodes).run();
  prune(graph);
  return graph;
}

void prune(Graph& graph) {
  std::vector<bool> is_needed(graph.buffers.size());
  for (const Value& output : graph.outputs) {
    if (output.buffer >= 0) is_needed[output.buffer] = true;
  }
  std::vector<Node> kept;
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
    const auto needed = [&](const Value& result) { return is_needed[result.buffer]; };
    if (!node->has_effects() && std::ranges::none_of(node->results, needed)) continue;
    for (const Value& operand : node->operands) is_needed[operand.buffer] = true;
    kept.push_back(std::move(*node));
  }
  std::ranges::reverse(kept);
  graph.nodes = std::move(kept);
}

}  // namespace wick::detail::graph
