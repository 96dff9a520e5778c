// LibTorch has a copy of ONNX of its own, so this file compiles alone and includes none of it.
#include <wick/export/detail/onnx_writer.h>

#include <wick/version.h>

#include <onnx/checker.h>
#include <onnx/onnx_pb.h>

#include <algorithm>
#include <limits>
#include <map>
#include <numbers>
#include <numeric>
#include <stdexcept>

namespace wick::detail::ir {
namespace {

constexpr int64_t kOpset = 17;
constexpr int64_t kIrVersion = 8;  // The oldest that goes with that opset.

using OnnxNames = std::vector<std::string>;
using OnnxIntegers = std::map<std::string, int64_t>;

onnx::TensorProto::DataType onnx_type(Type type) {
  switch (type) {
    case Type::kFloat:
      return onnx::TensorProto::FLOAT;
    case Type::kDouble:
      return onnx::TensorProto::DOUBLE;
    case Type::kBool:
      return onnx::TensorProto::BOOL;
    case Type::kUint8:
      return onnx::TensorProto::UINT8;
    case Type::kInt8:
      return onnx::TensorProto::INT8;
    case Type::kInt16:
      return onnx::TensorProto::INT16;
    case Type::kInt32:
      return onnx::TensorProto::INT32;
    case Type::kInt64:
    case Type::kChoice:
      return onnx::TensorProto::INT64;
  }
  throw std::logic_error("The ONNX writer does not know this type.");
}

class OnnxWriter {
 public:
  OnnxWriter(const Graph& graph, onnx::GraphProto& proto) : graph_(graph), proto_(proto) {}

  void write() {
    for (const Port& port : ports_) {
      declare(port);
      if (!port.is_output) names_.emplace(port.value, port.name);
    }
    for (const Value value : graph_.schedule()) {
      if (graph_[value].op != Op::kInput) names_.emplace(value, translate(graph_[value]));
    }
    for (const Port& port : ports_) {
      if (port.is_output) add_node("Identity", {names_.at(port.value)}, port.name);
    }
  }

 private:
  /// Adds what computes the node, and returns the name of the result.
  std::string translate(const Node& node) {
    OnnxNames in;
    for (const Value operand : node.operands) in.push_back(names_.at(operand));
    const auto axis = static_cast<int64_t>(node.axis) + 1;  // After the batch's.
    switch (node.op) {
      case Op::kConstant:
        return floats(node.shape, node.numbers);
      case Op::kToFloat:
        return cast(in[0], Type::kFloat);
      case Op::kReshape:
        return reshape(in[0], node.shape);
      case Op::kConcat:
        return call("Concat", in, {{"axis", 1}});
      case Op::kSlice:
        return call("Slice", {in[0], integers({node.first}), integers({node.first + node.shape[0]}),
                              integers({1})});
      case Op::kLinear:
        return call("Gemm", in, {{"transB", 1}});
      case Op::kTranspose:
        return call_with_list("Transpose", in, "perm", {0, 1, 3, 2});
      case Op::kConv:
        return call_with_list("Conv", in, "strides", {node.stride, node.stride});
      case Op::kTanh:
        return call("Tanh", in);
      case Op::kSigmoid:
        return call("Sigmoid", in);
      case Op::kRelu:
        return call("Relu", in);
      case Op::kElu:
        return call("Elu", in);
      case Op::kSilu:
        return binary("Mul", in[0], call("Sigmoid", in));
      case Op::kGelu:
        return gelu(in[0]);
      case Op::kRound:
        return call("Round", in);
      case Op::kAdd:
        return call("Add", in);
      case Op::kSub:
        return call("Sub", in);
      case Op::kMul:
        return call("Mul", in);
      case Op::kDiv:
        return call("Div", in);
      case Op::kMin:
        return call("Min", in);
      case Op::kMax:
        return call("Max", in);
      case Op::kSum:
        return binary("ReduceSum", in[0], integers({axis}));
      case Op::kSoftmax:
        return call("Softmax", in, {{"axis", axis}});
      case Op::kBest:
        return best(in[0]);
      case Op::kBestLegal:
        return best_legal(in[0], in[1]);
      case Op::kOneHot:
        return one_hot(in[0], node.shape[0]);
      case Op::kShift:
        return binary("Add", in[0], integers({node.first}));
      case Op::kInput:
        break;
    }
    throw std::logic_error("The ONNX writer does not know this operation.");
  }

  std::string cast(const std::string& x, Type type) {
    return call("Cast", {x}, {{"to", onnx_type(type)}});
  }

  std::string reshape(const std::string& x, const Shape& shape) {
    Shape batched(shape.size() + 1);  // A 0 keeps the batch's size.
    std::ranges::copy(shape, batched.begin() + 1);
    return binary("Reshape", x, integers(batched));
  }

  // ONNX has no Gelu before opset 20.
  std::string gelu(const std::string& x) {
    const std::string erf = call("Erf", {binary("Div", x, scalar(std::numbers::sqrt2_v<float>))});
    const std::string twice = binary("Mul", x, binary("Add", erf, scalar(1)));
    return binary("Mul", twice, scalar(0.5F));
  }

  std::string best(const std::string& scores) { return call("ArgMax", {scores}, {{"axis", 1}}); }

  // A legal score of -inf or NaN is raised first, so that it still beats every masked one.
  std::string best_legal(const std::string& scores, const std::string& legal) {
    using Limits = std::numeric_limits<float>;
    const std::string lowest = scalar(Limits::lowest());
    const std::string raised = call("Where", {binary("Greater", scores, lowest), scores, lowest});
    const std::string index = best(call("Where", {legal, raised, scalar(-Limits::infinity())}));
    const std::string allowed = binary("ReduceSum", cast(legal, Type::kFloat), integers({1}));
    return call("Where", {binary("Greater", allowed, scalar(0)), index, integers({-1})});
  }

  // ONNX's OneHot would take -1 for the last choice.
  std::string one_hot(const std::string& index, int64_t choices) {
    std::vector<int64_t> all(static_cast<size_t>(choices));
    std::iota(all.begin(), all.end(), int64_t{0});
    return cast(binary("Equal", index, integers(all)), Type::kChoice);
  }

  std::string binary(const char* op, const std::string& a, const std::string& b) {
    return call(op, {a, b});
  }

  std::string call(const char* op, const OnnxNames& inputs, const OnnxIntegers& attributes = {}) {
    std::string result = fresh_name();
    onnx::NodeProto& node = add_node(op, inputs, result);
    for (const auto& [name, number] : attributes) {
      onnx::AttributeProto& attribute = *node.add_attribute();
      attribute.set_name(name);
      attribute.set_type(onnx::AttributeProto::INT);
      attribute.set_i(number);
    }
    return result;
  }

  std::string call_with_list(const char* op, const OnnxNames& inputs, const char* name,
                             const std::vector<int64_t>& numbers) {
    std::string result = fresh_name();
    onnx::AttributeProto& attribute = *add_node(op, inputs, result).add_attribute();
    attribute.set_name(name);
    attribute.set_type(onnx::AttributeProto::INTS);
    for (const int64_t number : numbers) attribute.add_ints(number);
    return result;
  }

  onnx::NodeProto& add_node(const char* op, const OnnxNames& inputs, const std::string& result) {
    onnx::NodeProto& node = *proto_.add_node();
    node.set_op_type(op);
    for (const std::string& input : inputs) node.add_input(input);
    node.add_output(result);
    return node;
  }

  std::string scalar(float number) { return floats({}, {number}); }

  std::string floats(const Shape& shape, const std::vector<float>& numbers) {
    onnx::TensorProto& tensor = add_initializer(shape, Type::kFloat);
    for (const float number : numbers) tensor.add_float_data(number);
    return tensor.name();
  }

  std::string integers(const std::vector<int64_t>& numbers) {
    onnx::TensorProto& tensor = add_initializer({std::ssize(numbers)}, Type::kInt64);
    for (const int64_t number : numbers) tensor.add_int64_data(number);
    return tensor.name();
  }

  onnx::TensorProto& add_initializer(const Shape& shape, Type type) {
    onnx::TensorProto& tensor = *proto_.add_initializer();
    tensor.set_name(fresh_name());
    tensor.set_data_type(onnx_type(type));
    for (const int64_t size : shape) tensor.add_dims(size);
    return tensor;
  }

  void declare(const Port& port) {
    onnx::ValueInfoProto& info = port.is_output ? *proto_.add_output() : *proto_.add_input();
    info.set_name(port.name);
    auto& tensor = *info.mutable_type()->mutable_tensor_type();
    tensor.set_elem_type(onnx_type(graph_[port.value].type));
    auto& shape = *tensor.mutable_shape();
    shape.add_dim()->set_dim_param("batch");
    for (const int64_t size : graph_[port.value].shape) shape.add_dim()->set_dim_value(size);
  }

  std::string fresh_name() {
    std::string name = "value_";
    name += std::to_string(next_name_++);
    return std::ranges::count(ports_, name, &Port::name) > 0 ? fresh_name() : name;
  }

  const Graph& graph_;
  onnx::GraphProto& proto_;
  std::vector<Port> ports_ = graph_.ports();
  std::map<Value, std::string> names_;
  size_t next_name_ = 0;
};

}  // namespace

std::string onnx_model(const Graph& graph) {
  onnx::ModelProto model;
  model.set_ir_version(kIrVersion);
  model.set_producer_name("Wick");
  model.set_producer_version(WICK_VERSION);
  onnx::OperatorSetIdProto& opset = *model.add_opset_import();
  opset.set_domain("");
  opset.set_version(kOpset);
  model.mutable_graph()->set_name("policy");
  OnnxWriter(graph, *model.mutable_graph()).write();
  onnx::checker::check_model(model, /*full_check=*/true);
  std::string bytes;
  if (!model.SerializeToString(&bytes)) {
    throw std::length_error("The policy is too large for an ONNX file, which holds 2 GiB.");
  }
  return bytes;
}

}  // namespace wick::detail::ir
