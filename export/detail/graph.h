#pragma once
#include <wick/kernels/tile.h>

#include <cstdint>
#include <deque>
#include <span>
#include <string>
#include <vector>

// One step of a policy as plain operations, which is all that the writers of files see. It has no
// LibTorch in it. A new operation needs a builder here and a case in each writer.
namespace wick::detail::ir {

using kernels::Function;
using kernels::Reducer;

/// Arithmetic is in kFloat or kInt64, and a comparison gives a kBool.
enum class Type { kFloat, kDouble, kBool, kUint8, kInt8, kInt16, kInt32, kInt64 };

enum class Op {
  kInput,
  kConstant,
  kView,  // `strides` and `offset` into the elements of its operand, which is no view.
  kCopy,  // The operand's elements in order, converted to `type`.
  kConcat,
  kMap,
  kReduce,
  kTake,
  kPut,
  kLinear,

  kConv,
  kMaxPool,
  kAveragePool,
};

/// Of one step. Every value but a constant also has a batch dimension, in front.
using Shape = std::vector<int64_t>;
/// The number of the node that computes it.
using Value = size_t;

int64_t count(const Shape& shape);
Shape row_major_strides(const Shape& shape);
/// Where each element of a view lies, in row-major order.
std::vector<int64_t> places_of(const Shape& shape, const Shape& strides, int64_t offset);

/// How a convolution or a pool moves over the last axes of its operand.
struct Window {
  Shape kernel, strides, padding, dilations;
  int64_t groups = 1;
  bool counts_padding = false;  // Whether an average does.

  bool operator==(const Window&) const = default;
};

struct Node {
  Op op = Op::kInput;
  std::vector<Value> operands;
  Shape shape;
  Type type = Type::kFloat;
  Function function = Function::kAdd;
  Reducer reducer = Reducer::kSum;
  size_t axis = 0;    // A concatenation's.
  bool adds = false;  // Whether a put does.
  Shape strides;
  int64_t offset = 0;
  Window window;
  std::vector<std::byte> bytes;  // A constant's elements, in row-major order.

  bool operator==(const Node&) const = default;

  template <class T>
  std::span<const T> numbers() const {
    return {reinterpret_cast<const T*>(bytes.data()), bytes.size() / sizeof(T)};
  }
};

/// An input or an output.
struct Port {
  std::string name;  // The user's text, which may be anything.
  Value value = 0;
  bool is_output = false;
  bool is_choice = false;  // Whether it is a discrete action: an int64 in ONNX, and an int in C.
  int64_t choices = 0;     // For an action that is one choice, how many there are to choose from.

  bool operator==(const Port&) const = default;
};

/// The builders work out shapes and share repeated work. They trust their callers to have checked
/// the operands.
class Graph {
 public:
  bool operator==(const Graph&) const = default;

  Value input(std::string name, Shape shape, Type type);
  void output(Port port);
  Value constant(Shape shape, Type type, std::span<const std::byte> bytes);
  Value integers(Shape shape, const std::vector<int64_t>& numbers);
  /// A float or an int64, of no dimensions.
  Value scalar(int64_t number, Type type);

  /// Some of the elements of `x`, which is no view.
  Value view(Value x, Shape shape, Shape strides, int64_t offset = 0);
  /// `x` itself if it is a view, and else all of it as one.
  Node as_view(Value x) const;
  /// Repeats `x` along its axes of size 1. It has the rank of `shape`.
  Value expand(Value x, const Shape& shape);
  Value reshape(Value x, Shape shape);
  Value cast(Value x, Type type);
  Value concat(std::vector<Value> parts, size_t axis);

  /// The operands broadcast. A condition is a kBool, and the others have one type.
  Value map(Function function, std::vector<Value> operands);
  /// The last axis is dropped.
  Value reduce(Reducer reducer, Value x);
  /// The elements of `x`, counted in row-major order, at each of `places`.
  Value take(Value x, Value places);
  /// All of `base` as a vector, with `x` put or added at `places`, which have the shape of `x`.
  Value put(Value base, Value x, Value places, bool adds);
  /// x [..., in], the constant [out, in], and perhaps the constant [out] -> [..., out]
  Value linear(std::vector<Value> operands);
  /// A convolution, of x, constant filters and perhaps a constant bias, or a pool of x.
  Value slide(Op op, std::vector<Value> operands, Window window, Shape shape);

  /// The reference lasts as long as the graph.
  const Node& operator[](Value value) const { return nodes_.at(value); }
  /// The values that the outputs depend on, each after its operands.
  std::vector<Value> schedule() const;
  /// The inputs that the outputs depend on, or else the first, and then the outputs.
  std::vector<Port> ports() const;

 private:
  Value add(Node node);

  std::deque<Node> nodes_;
  std::vector<Port> inputs_, outputs_;
};

}  // namespace wick::detail::ir
