#pragma once
// A computation as a few kinds of node, which plans run and exports write. Each buffer is written
// once, by one node, and a view costs nothing.
#include <wick/graph/detail/routine.h>
#include <wick/graph/detail/tape.h>
#include <wick/kernels/matrix.h>
#include <wick/kernels/tile.h>

#include <map>

namespace wick::detail::graph {

using kernels::Function;
using kernels::Reducer;

struct Buffer {
  torch::Dtype dtype;
  int64_t size;
  /// If positive, row r of the batch owns the places from r · row_stride up to the next row's.
  int64_t row_stride = 0;
  int storage = -1;        // For an input, which of the tape's it is.
  bool varies = false;     // For an input, whether it changes between the steps of a rollout.
  torch::Tensor contents;  // For a constant.
};

/// Nodes compute in float32 or int64, and a bool is a float that is 0 or 1.
enum class Op {
  kCopy,      // Each operand in turn goes to its result, converted. The results view one buffer.
  kMap,       // `function` of the operands, which have the result's shape.
  kReduce,    // `reducer` over the operand's last axis.
  kGather,    // x and index, along the last axis.
  kScatter,   // A copy of the base, with x put at index along the last axis, or added if `adds`.
  kProduct,   // a [m, k] times b [k, n], plus a bias [n] if there is a third operand.
  kOuterSum,  // aᵀ b, for a [k, m] and b [k, n]: the gradient of a weight.
  kRoutine,   // `routine`, whose operands and results are matrices.
  kHost,      // `call`, which is a HostOp.
  kOperator,  // `call`, which has no kernel. Its results are the arguments that it writes, then its
              // own.
};

/// How a node's work divides among the rows of the batch.
enum class Split {
  kNone,
  kRows,    // Along axis 0 of its results, and of each operand that is no weight.
  kAcross,  // Each row adds its share: along a reduction's last axis, or else along axis 0.
};

struct Node {
  Op op;
  std::vector<Value> operands, results;
  Split split = Split::kNone;
  Function function = Function::kAdd;
  Reducer reducer = Reducer::kSum;
  bool adds = false;
  /// A product or a routine applies it. With `has_slope` a product multiplies by its slope instead,
  /// and its third operand is the activation's output.
  kernels::Activation activation = kernels::Activation::kIdentity;
  bool has_slope = false;
  std::shared_ptr<const Call> call;
  std::shared_ptr<const Routine> routine;

  /// The axis of an operand that follows the rows, or -1 if each row needs all of it.
  int64_t split_axis(size_t operand) const;
  /// Whether it must run even if nothing uses its results.
  bool has_effects() const;
};

inline bool has_contiguous_rows(const Value& matrix) {
  return matrix.sizes[1] == 1 || matrix.strides[1] == 1;
}

/// Whether images [batch, channels, height, width] have the channels of each pixel side by side.
inline bool has_channels_last(const Value& x) {
  return x.dim() == 4 && x.sizes[1] > 1 && x.strides[1] == 1 && x.sizes[3] > 1 && x.strides[3] > 1;
}

/// Floats, rounded up to an odd number of cache lines: with that stride, a column of a matrix
/// spreads over every cache set.
inline int64_t in_odd_lines(int64_t floats) { return ((floats + 15) / 16 | 1) * 16; }

/// Thrown by a builder that is asked for what no kernel does.
struct NoKernel {};

/// Nothing for a type that no kernel reads.
std::optional<kernels::Element> element_of(torch::Dtype dtype);

/// The builders share repeated work, compute what is broadcast only once, and lay each result out
/// with the batch's rows outermost.
class Graph {
 public:
  /// `rows` is the size of the batch's first dimension.
  explicit Graph(int64_t rows) : rows_(rows) {}

  int64_t rows() const { return rows_; }
  const Buffer& buffer_of(const Value& value) const { return buffers[value.buffer]; }
  torch::Dtype dtype(const Value& value) const { return buffer_of(value).dtype; }
  /// The axis along which each row of the batch views only what it owns, or -1. Its size is a
  /// multiple of the rows.
  int64_t row_axis(const Value& value) const;
  /// The number, if the value is one constant repeated.
  std::optional<double> number(const Value& value) const;

  /// All of a new buffer, as a vector.
  Value add_buffer(Buffer buffer);
  /// A new buffer, with `row_axis` outermost unless that is -1.
  Value allocate(c10::IntArrayRef sizes, torch::Dtype dtype, int64_t row_axis, bool padded = true);
  Value constant(const torch::Tensor& vector);
  Value scalar(const c10::Scalar& number, torch::Dtype dtype = torch::kFloat);

  Value cast(const Value& x, torch::Dtype dtype);
  /// A copy whose elements lie in order, in a buffer of its own.
  Value copy(const Value& x, torch::Dtype dtype);
  /// A contiguous array of `sizes`, with each value written in turn to its place.
  Value assemble(c10::IntArrayRef sizes, const std::vector<std::pair<Layout, Value>>& pieces);
  /// The operands broadcast, and have one type.
  Value map(Function function, std::vector<Value> operands);
  /// The axis is dropped.
  Value reduce(Reducer reducer, const Value& x, int64_t axis);
  Value gather(const Value& x, const Value& index, int64_t axis);
  Value scatter(const Value& base, const Value& x, const Value& index, int64_t axis, bool adds);
  Value product(const Value& a, const Value& b, const std::optional<Value>& bias = {});
  /// The elements in order as contiguous rows, one for each place along the first `axes`.
  Value as_matrix(const Value& x, int64_t axes);
  /// A copy of a matrix of weights, with rows that spread over the cache.
  Value spread_rows(const Value& matrix);
  /// The operands are such matrices. Each result is returned in its shape, and is given to the
  /// routine as a matrix with a row for each place along its first axis.
  std::vector<Value> run(Routine routine, std::vector<Value> operands,
                         const std::vector<Shape>& results);
  /// The node whose first result is in the value's buffer, if there is one.
  const Node* maker_of(const Value& value) const;

  std::vector<Buffer> buffers;
  std::vector<Node> nodes;  // Each comes after those that it reads.
  /// One for each of the tape's results, with no buffer where that is undefined. Then, for each of
  /// the storages that are `written`, what the call leaves in it. Each is a `copy`, or like one.
  std::vector<Value> outputs;
  std::vector<int> written;

 private:
  /// Adds a node whose one result has `sizes`. It splits along the first of its leading `axes`
  /// that an operand has its rows on.
  Value add_node(Node node, c10::IntArrayRef sizes, torch::Dtype dtype, int64_t axes);
  /// What equal nodes have in common.
  static std::vector<int64_t> identity_of(const Node& node, torch::Dtype dtype);
  /// Adds the node unless an equal one is there. `allocate_result` is called only if it is added.
  Value share(Node node, torch::Dtype dtype, c10::function_ref<Value()> allocate_result);
  Value map_in_order(Function function, std::vector<Value> operands);
  Value with_contiguous_rows(const Value& matrix);
  std::optional<Value> simplified(Function function, const std::vector<Value>& operands);

  int64_t rows_;
  std::map<std::vector<int64_t>, Value> known_;
  std::map<std::pair<std::string, std::vector<int64_t>>, std::vector<Value>> known_routines_;
};

}  // namespace wick::detail::graph
