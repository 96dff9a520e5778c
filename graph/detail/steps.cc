#include <wick/graph/detail/steps.h>

#include <wick/kernels/dense.h>

namespace wick::detail::graph {
namespace {

/// Finds a block's part of a value.
struct Address {
  int buffer = 0;
  bool is_share = false;  // The first shard's share is the result itself.
  int64_t local = -1, offset = 0, row_bytes = 0;

  std::byte* in(const Block& block) const {
    if (local >= 0 && (!is_share || block.shard > 0)) return block.local + local + offset;
    return block.bindings.buffers[buffer] + offset + block.first * row_bytes;
  }
};

struct MatrixAddress {
  Address start;
  size_t rows, cols, stride;
  size_t per_row;  // How many of its rows each of the batch's has; 0 if it is not split.

  kernels::Matrix in(const Block& block) const {
    return {reinterpret_cast<float*>(start.in(block)), per_row ? per_row * block.rows : rows, cols,
            stride};
  }
};

/// A kernel over any number of axes: the last two are its tile's, and it is called along the rest.
struct Sweep {
  struct Axis {
    size_t size;
    std::array<int64_t, 4> bytes;
  };
  enum class Scaled { kNothing, kOuter, kRows, kCols };

  kernels::TileKernel kernel;
  kernels::Tile tile;
  c10::SmallVector<Address, 4> arrays;
  std::vector<Axis> outer;
  Scaled scaled = Scaled::kNothing;  // What grows with the block's rows,
  size_t per_row = 0;                // and by how much for each.
  bool accumulates = false;
  bool is_fixed = true;  // Whether all its arrays are in the plan's own memory.

  void operator()(const Block& block) {
    if (block.is_repeat && (is_fixed || !block.is_rebound) && outer.empty()) return kernel(tile);
    if (block.is_alone) return run(block, tile);
    kernels::Tile own = tile;
    run(block, own);
  }

  void run(const Block& block, kernels::Tile& own) const {
    for (size_t i = 0; i < arrays.size(); ++i) own.data[i] = arrays[i].in(block);
    if (scaled == Scaled::kRows) own.rows = per_row * block.rows;
    if (scaled == Scaled::kCols) own.cols = per_row * block.rows;
    own.accumulate = accumulates && block.accumulate;
    if (outer.empty()) return kernel(own);
    along(0, scaled == Scaled::kOuter ? per_row * block.rows : outer[0].size, own);
  }

  void along(size_t axis, size_t size, kernels::Tile own) const {
    for (size_t at = 0; at < size; ++at) {
      axis + 1 == outer.size() ? kernel(own) : along(axis + 1, outer[axis + 1].size, own);
      for (size_t i = 0; i < arrays.size(); ++i) own.data[i] += outer[axis].bytes[i];
    }
  }
};

class StepMaker {
 public:
  StepMaker(const Graph& graph, const MemoryPlan& memory, const Node& node)
      : graph_(graph), memory_(memory), node_(node) {}

  Step make() const {
    switch (node_.op) {
      case Op::kCopy:
        return copies();
      case Op::kMap:
        return map();
      case Op::kReduce:
        return reduce();
      case Op::kGather:
        return gather();
      case Op::kScatter:
        return scatter();
      case Op::kProduct:
        return product();
      case Op::kOuterSum:
        return outer_sum();
      case Op::kRoutine:
        return routine();
      case Op::kHost:
        return host_op();
      case Op::kOperator:
        break;
    }
    return make_operator_step(graph_, node_);
  }

 private:
  int64_t item_bytes(const Value& value) const {
    return static_cast<int64_t>(c10::elementSize(graph_.dtype(value)));
  }
  kernels::Element element(const Value& value) const {
    return element_of(graph_.dtype(value)).value();
  }
  bool is_float(const Value& value) const { return graph_.dtype(value) == torch::kFloat; }

  Address address(const Value& value, int64_t split_axis) const {
    const Placement& placement = memory_.placements[value.buffer];
    const int64_t row_stride =
        split_axis < 0 ? 0 : value.strides[split_axis] * value.sizes[split_axis] / graph_.rows();
    // Once its stage is over, a sum across rows is an ordinary value.
    const bool is_share =
        placement.is_share && std::ranges::count(node_.results, value.buffer, &Value::buffer) > 0;
    return {value.buffer, is_share, placement.is_share && !is_share ? -1 : placement.local,
            value.offset * item_bytes(value), row_stride * item_bytes(value)};
  }

  MatrixAddress matrix(const Value& value, bool is_split) const {
    const auto rows = static_cast<size_t>(value.sizes[0]),
               cols = static_cast<size_t>(value.sizes[1]);
    return {address(value, is_split ? 0 : -1), rows, cols,
            rows == 1 ? cols : static_cast<size_t>(value.strides[0]),
            is_split ? rows / static_cast<size_t>(graph_.rows()) : 0};
  }

  /// The result comes first. With `keeps_last`, the last axis is the one that the kernel works
  /// along.
  Sweep sweep(kernels::TileKernel kernel, std::vector<Value> values, bool keeps_last) const {
    Sweep sweep{kernel};
    const bool across = node_.split == Split::kAcross;
    const int64_t split_axis = node_.split == Split::kNone ? -1 : across ? values[0].dim() - 1 : 0;
    for (const Value& value : values) {
      sweep.arrays.push_back(address(value, split_axis));
      const Placement& placement = memory_.placements[value.buffer];
      sweep.is_fixed &= placement.shared >= 0 || placement.local >= 0 ||
                        graph_.buffer_of(value).contents.defined();
    }
    if (across) sweep.arrays[0] = address(node_.results[0], -1);

    collapse(values, keeps_last ? 1 : 0);
    const Shape sizes = values.back().sizes;
    const int64_t dims = std::ssize(sizes);
    for (int64_t axis = 0; axis + 2 < dims; ++axis)
      sweep.outer.push_back({static_cast<size_t>(sizes[axis])});
    if (dims >= 2) sweep.tile.rows = sizes[dims - 2];
    if (dims >= 1) sweep.tile.cols = sizes[dims - 1];
    for (size_t i = 0; i < values.size(); ++i) {
      const Shape& strides = values[i].strides;
      for (int64_t axis = 0; axis + 2 < dims; ++axis)
        sweep.outer[axis].bytes[i] = strides[axis] * item_bytes(values[i]);
      if (dims >= 2) sweep.tile.row_stride[i] = strides[dims - 2];
      if (dims >= 1) sweep.tile.col_stride[i] = strides[dims - 1];
    }
    if (split_axis < 0) return sweep;
    using enum Sweep::Scaled;
    sweep.scaled = across || dims == 1 ? kCols : dims == 2 ? kRows : kOuter;
    sweep.per_row = (across ? sizes.back() : sizes.front()) / graph_.rows();
    sweep.accumulates = across;
    return sweep;
  }

  Sweep copy(const Value& from, const Value& to) const {
    return sweep(kernels::copy_kernel(element(from), element(to)), {to, from}, false);
  }

  static Step in_turn(std::vector<Sweep> sweeps) {
    if (sweeps.size() == 1) return sweeps[0];
    return [sweeps = std::move(sweeps)](const Block& block) mutable {
      for (Sweep& each : sweeps) each(block);
    };
  }

  Step copies() const {
    std::vector<Sweep> all;
    for (size_t i = 0; i < node_.operands.size(); ++i) {
      if (node_.operands[i].numel() > 0) all.push_back(copy(node_.operands[i], node_.results[i]));
    }
    return in_turn(std::move(all));
  }

  std::vector<Value> result_and_operands() const {
    std::vector<Value> all = node_.operands;
    all.insert(all.begin(), node_.results[0]);
    return all;
  }

  Step map() const {
    return sweep(is_float(node_.results[0]) ? kernels::map_kernel(node_.function)
                                            : kernels::integer_map_kernel(node_.function),
                 result_and_operands(), false);
  }

  Step reduce() const {
    const Value &x = node_.operands[0], &result = node_.results[0];
    return sweep(is_float(x) ? kernels::reduce_kernel(node_.reducer)
                             : kernels::integer_reduce_kernel(node_.reducer),
                 {result.unsqueeze(result.dim()), x}, true);
  }

  Step gather() const {
    Sweep picks =
        sweep(kernels::gather_kernel(element(node_.results[0])), result_and_operands(), true);
    picks.tile.extent = node_.operands[0].sizes.back();
    return picks;
  }

  Step scatter() const {
    const Value& result = node_.results[0];
    Sweep puts = sweep(kernels::scatter_kernel(node_.adds),
                       {result, node_.operands[1], node_.operands[2]}, true);
    puts.tile.extent = result.sizes.back();
    return in_turn({copy(node_.operands[0], result), puts});
  }

  Step product() const {
    const bool is_split = node_.split == Split::kRows;
    const Value& right = node_.operands[1];
    const MatrixAddress a = matrix(node_.operands[0], is_split),
                        y = matrix(node_.results[0], is_split);
    const kernels::Activation activation = node_.activation;
    if (node_.has_slope) {
      return [=, b = matrix(right, false),
              output = matrix(node_.operands[2], is_split)](const Block& block) {
        kernels::dense_backward_input(a.in(block), b.in(block), output.in(block), activation,
                                      y.in(block));
      };
    }
    // Where b is one row or one column, it can be read either way.
    const bool by_rows =
        right.sizes[1] > 1 ? right.strides[1] == 1 : right.sizes[0] > 1 && right.strides[0] != 1;
    const auto kernel = by_rows ? kernels::dense_forward_transposed : kernels::dense_forward;
    const MatrixAddress b = matrix(by_rows ? right : right.transpose(), false);
    const auto bias =
        node_.operands.size() > 2 ? std::optional(address(node_.operands[2], -1)) : std::nullopt;
    return [=](const Block& block) {
      kernel(a.in(block), b.in(block), bias ? reinterpret_cast<float*>(bias->in(block)) : nullptr,
             activation, y.in(block));
    };
  }

  Step outer_sum() const {
    return [a = matrix(node_.operands[0], true), b = matrix(node_.operands[1], true),
            total = matrix(node_.results[0], false)](const Block& block) {
      kernels::dense_backward_weight(a.in(block), b.in(block), block.accumulate, total.in(block));
    };
  }

  Step routine() const {
    std::vector<MatrixAddress> all;
    for (size_t i = 0; i < node_.operands.size(); ++i)
      all.push_back(matrix(node_.operands[i], node_.split_axis(i) == 0));
    for (const Value& result : node_.results)
      all.push_back(matrix(result, node_.split == Split::kRows));
    return
        [all, operands = node_.operands.size(), routine = node_.routine,
         activation = node_.activation, sums = node_.split == Split::kAcross](const Block& block) {
          c10::SmallVector<kernels::Matrix, 10> matrices;
          for (const MatrixAddress& address : all) matrices.push_back(address.in(block));
          const std::span<const kernels::Matrix> both(matrices);
          routine->run(
              {both.first(operands), both.subspan(operands), sums && block.accumulate, activation});
        };
  }

  Step host_op() const {
    const auto floats = [&](const std::vector<Value>& values, bool by_rows) {
      if (values.empty()) return MatrixAddress{};
      const int64_t rows = by_rows && graph_.row_axis(values[0]) == 0 ? graph_.rows() : 1;
      return matrix({Layout::contiguous({rows, values[0].numel() / rows}), values[0].buffer},
                    rows > 1);
    };
    return [op = std::get<HostOp>(node_.call->op).run, stream = node_.call->stream,
            in = floats(node_.operands, node_.split == Split::kRows),
            out = floats(node_.results, true)](const Block& block) {
      const auto span = [&](const MatrixAddress& address) {
        const kernels::Matrix all = address.rows > 0 ? address.in(block) : kernels::Matrix();
        return std::span(all.data, all.rows * all.cols);
      };
      op({span(in), span(out), stream < 0 ? nullptr : block.bindings.streams[stream]});
    };
  }

  const Graph& graph_;
  const MemoryPlan& memory_;
  const Node& node_;
};

}  // namespace

Step make_step(const Graph& graph, const MemoryPlan& memory, const Node& node) {
  return StepMaker(graph, memory, node).make();
}

}  // namespace wick::detail::graph
