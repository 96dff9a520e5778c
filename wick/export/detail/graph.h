#pragma once
#include <cstddef>
#include <cstdint>
#include <deque>
#include <optional>
#include <string>
#include <vector>

// A policy as plain operations, which is all that the writers of files see. It has no LibTorch in
// it. A new operation needs a builder here and a case in each writer.
namespace wick::detail::ir {

/// kChoice is the type of discrete actions: an int64 in ONNX, and an int in C.
enum class Type { kFloat, kDouble, kBool, kUint8, kInt8, kInt16, kInt32, kInt64, kChoice };

enum class Op {
  kInput,
  kConstant,
  kToFloat,
  kReshape,
  kConcat,
  kSlice,
  kLinear,
  // For images, which only ONNX takes.
  kTranspose,
  kConv,
  // For `unary`.
  kTanh,
  kSigmoid,
  kRelu,
  kElu,
  kSilu,
  kGelu,
  kRound,
  // For `binary`.
  kAdd,
  kSub,
  kMul,
  kDiv,
  kMin,
  kMax,
  // Along an axis.
  kSum,
  kSoftmax,
  // Discrete actions.
  kBest,
  kBestLegal,
  kOneHot,
  kShift,
};

/// Of one step. Every value but a constant also has a batch dimension, in front.
using Shape = std::vector<int64_t>;
/// The number of the node that computes it.
using Value = size_t;

/// The product of the sizes, from the axis `first` on.
int64_t count(const Shape& shape, size_t first = 0);

struct Node {
  Op op = Op::kInput;
  std::vector<Value> operands;
  Shape shape;
  Type type = Type::kFloat;
  size_t axis = 0;
  int64_t first = 0;           // A slice's, or what a shift adds.
  int64_t stride = 1;          // A convolution's.
  std::vector<float> numbers;  // A constant's, in row-major order.
};

/// An input or an output.
struct Port {
  std::string name;  // The user's text, which may be anything.
  Value value = 0;
  bool is_output = false;
  int64_t choices = 0;  // For an action that is one choice, how many there are to choose from.
};

/// The builders work out shapes, and trust their callers to have checked the operands'.
class Graph {
 public:
  Value input(std::string name, Shape shape, Type type);
  void output(std::string name, Value value, int64_t choices = 0);
  Value constant(Shape shape, std::vector<float> numbers);
  Value scalar(double number) { return constant({}, {static_cast<float>(number)}); }

  Value to_float(Value x);
  Value reshape(Value x, Shape shape);
  /// One or more vectors of the same type, end to end.
  Value concat(const std::vector<Value>& parts);
  /// `size` elements of a vector, from the place `first` on.
  Value slice(Value x, int64_t first, int64_t size);
  /// [in], with the constants [out, in] and [out] -> [out]
  Value linear(Value x, Value weight, Value bias);
  /// [k, m, n] -> [k, n, m]
  Value transpose(Value x);
  /// [in, height, width], with the constants [out, in, kernel, kernel] and [out]. No padding.
  Value conv(Value x, Value weight, Value bias, int64_t stride);

  Value unary(Op op, Value x);
  /// `b` broadcasts to the shape of `a`. Its sizes other than 1 must be next to each other.
  Value binary(Op op, Value a, Value b);
  /// The axis stays, with a size of 1.
  Value sum(Value x, size_t axis);
  Value mean(Value x, size_t axis);
  Value softmax(Value x, size_t axis);

  /// [n] -> [1]: the index of the first highest score that `legal` allows; -1 if it allows none.
  Value best(Value scores, std::optional<Value> legal);
  /// [1] -> [choices], all zeros if the index, a choice or an int64, is out of range.
  Value one_hot(Value index, int64_t choices);
  /// Adds a whole number to a choice or an int64.
  Value shift(Value index, int64_t amount);

  /// The reference lasts as long as the graph.
  const Node& operator[](Value value) const { return nodes_.at(value); }
  /// The values that the outputs depend on, each after its operands.
  std::vector<Value> schedule() const;
  /// The inputs that the outputs depend on, then the outputs.
  std::vector<Port> ports() const;

 private:
  Value add(Node node);

  std::deque<Node> nodes_;
  std::vector<Port> inputs_, outputs_;
};

}  // namespace wick::detail::ir
