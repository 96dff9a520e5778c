// LibTorch has a copy of ONNX of its own, so this file compiles alone and includes none of it.
#include <wick/export/detail/onnx_file.h>

#include <wick/version.h>

#include <onnx/checker.h>
#include <onnx/onnx_pb.h>

#include <bit>
#include <stdexcept>

namespace wick::detail::ir {
namespace {

constexpr int64_t kOpset = 17;
constexpr int64_t kIrVersion = 8;  // The oldest that goes with that opset.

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
      return onnx::TensorProto::INT64;
  }
  throw std::logic_error("The ONNX writer does not know this type.");
}

void set_attribute(onnx::AttributeProto& attribute, int64_t number) {
  attribute.set_type(onnx::AttributeProto::INT);
  attribute.set_i(number);
}
void set_attribute(onnx::AttributeProto& attribute, const Shape& numbers) {
  attribute.set_type(onnx::AttributeProto::INTS);
  for (const int64_t number : numbers) attribute.add_ints(number);
}
void set_attribute(onnx::AttributeProto& attribute, Type type) {
  set_attribute(attribute, onnx_type(type));
}
void set_attribute(onnx::AttributeProto& attribute, const std::string& text) {
  attribute.set_type(onnx::AttributeProto::STRING);
  attribute.set_s(text);
}

}  // namespace

struct OnnxFile::Model {
  onnx::ModelProto proto;
  onnx::GraphProto& graph = *proto.mutable_graph();
};

OnnxFile::OnnxFile() : model_(std::make_unique<Model>()) {
  model_->proto.set_ir_version(kIrVersion);
  model_->proto.set_producer_name("Wick");
  model_->proto.set_producer_version(WICK_VERSION);
  onnx::OperatorSetIdProto& opset = *model_->proto.add_opset_import();
  opset.set_domain("");
  opset.set_version(kOpset);
  model_->graph.set_name("policy");
}

OnnxFile::~OnnxFile() = default;

void OnnxFile::declare(const Port& port, const Shape& shape, Type type) {
  ports_.insert(port.name);
  onnx::ValueInfoProto& info =
      port.is_output ? *model_->graph.add_output() : *model_->graph.add_input();
  info.set_name(port.name);
  auto& tensor = *info.mutable_type()->mutable_tensor_type();
  tensor.set_elem_type(onnx_type(type));
  tensor.mutable_shape()->add_dim()->set_dim_param("batch");
  for (const int64_t size : shape) tensor.mutable_shape()->add_dim()->set_dim_value(size);
}

std::string OnnxFile::constant(const Shape& shape, Type type, std::span<const std::byte> bytes) {
  static_assert(std::endian::native == std::endian::little, "ONNX's raw data is little-endian.");
  onnx::TensorProto& tensor = *model_->graph.add_initializer();
  tensor.set_name(fresh_name());
  tensor.set_data_type(onnx_type(type));
  for (const int64_t size : shape) tensor.add_dims(size);
  tensor.set_raw_data(bytes.data(), bytes.size());
  return tensor.name();
}

std::string OnnxFile::call(const char* op, const Names& inputs, const Attributes& attributes) {
  onnx::NodeProto& node = *model_->graph.add_node();
  node.set_op_type(op);
  for (const std::string& input : inputs) node.add_input(input);
  node.add_output(fresh_name());
  for (const auto& [name, value] : attributes) {
    onnx::AttributeProto& attribute = *node.add_attribute();
    attribute.set_name(name);
    std::visit([&](const auto& given) { set_attribute(attribute, given); }, value);
  }
  return node.output(0);
}

void OnnxFile::set_output(const std::string& port, const std::string& value) {
  call("Identity", {value});
  model_->graph.mutable_node()->rbegin()->set_output(0, port);
}

std::string OnnxFile::bytes() const {
  onnx::checker::check_model(model_->proto, /*full_check=*/true);
  std::string bytes;
  if (!model_->proto.SerializeToString(&bytes)) {
    throw std::length_error("The policy is too large for an ONNX file, which holds 2 GiB.");
  }
  return bytes;
}

std::string OnnxFile::fresh_name() {
  std::string name = "value_";
  name += std::to_string(next_name_++);
  return ports_.contains(name) ? fresh_name() : name;
}

}  // namespace wick::detail::ir
