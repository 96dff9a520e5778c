#include <wick/export/detail/lower_module.h>

#include <wick/core/detail/host.h>
#include <wick/modules/detail/exactly.h>
#include <wick/modules/encoders.h>
#include <wick/modules/noisy_linear.h>
#include <wick/modules/normalizer.h>
#include <wick/modules/q_actors.h>

namespace wick::detail::ir {
namespace {

constexpr const char* kUseItsOwnSpecs =
    "Export with the specs of the environment that it was made for.";

Op activation_op(Activation activation) {
  switch (activation) {
    case Activation::kTanh:
      return Op::kTanh;
    case Activation::kRelu:
      return Op::kRelu;
    case Activation::kElu:
      return Op::kElu;
    case Activation::kSilu:
      return Op::kSilu;
    case Activation::kGelu:
      return Op::kGelu;
  }
  TORCH_CHECK_VALUE(false, "Unknown activation.");
}

void check_input_shape(const torch::nn::Module& module, c10::IntArrayRef expected,
                       const Node& input) {
  TORCH_CHECK_VALUE(expected.equals(input.shape), "The policy's ", module.name(),
                    " takes the shape ", expected, ", and is given ", c10::IntArrayRef(input.shape),
                    ". ", kUseItsOwnSpecs);
}

// The weight and bias of a noisy layer are its means.
Value lower_linear(Graph& graph, const Linear& layer, Value x) {
  if (!is_one_of<Linear, NoisyLinear>(layer)) refuse(layer, "Linear and NoisyLinear layers");
  x = float_vector(graph, x, layer);
  check_width(layer, layer.weight().size(1), graph[x]);
  return affine(graph, x, layer.weight(), layer.bias());
}

Value lower_mlp(Graph& graph, const MLP& network, Value x) {
  const auto& layers = network.layers();
  for (size_t i = 0; i < layers.size(); ++i) {
    x = lower_linear(graph, *layers[i], x);
    if (i + 1 < layers.size() || network.activate_last()) {
      x = graph.unary(activation_op(network.activation()), x);
    }
  }
  return x;
}

Value lower_normalizer(Graph& graph, const Normalizer& normalizer, Value x) {
  x = graph.to_float(x);
  check_width(normalizer, normalizer.mean().numel(), graph[x]);
  x = graph.binary(Op::kSub, x, tensor_constant(graph, normalizer.mean()));
  x = graph.binary(Op::kDiv, x, tensor_constant(graph, normalizer.scale()));
  x = graph.binary(Op::kMax, x, graph.scalar(-normalizer.clip()));
  return graph.binary(Op::kMin, x, graph.scalar(normalizer.clip()));
}

Value lower_flatten(Graph& graph, const Flatten& flatten, Value x) {
  const Spec& spec = flatten.spec();
  check_input_shape(flatten, spec.shape(), graph[x]);
  x = graph.reshape(x, {spec.numel()});
  if (!spec.is_discrete() || spec.kind() == Spec::Kind::kOneHot) return graph.to_float(x);
  TORCH_CHECK_VALUE(graph[x].type == Type::kInt64, "The policy's ", flatten.name(), " takes ", spec,
                    ", and its input is not an int64. ", kUseItsOwnSpecs);
  std::vector<Value> parts;
  for (size_t i = 0; i < spec.counts().size(); ++i) {
    const Value choice = graph.slice(x, static_cast<int64_t>(i), 1);
    parts.push_back(graph.one_hot(graph.shift(choice, -spec.starts()[i]), spec.counts()[i]));
  }
  return graph.to_float(graph.concat(parts));
}

/// An image -> floats [channels, height, width]
Value image_planes(Graph& graph, Value image, bool channels_last) {
  const Shape& shape = graph[image].shape;
  const size_t rows_axis = shape.size() - (channels_last ? 3 : 2);
  const int64_t height = shape[rows_axis], width = shape[rows_axis + 1];
  const int64_t planes = count(shape) / (height * width);
  Value x = graph.to_float(image);
  if (graph[image].type == Type::kUint8) x = graph.binary(Op::kDiv, x, graph.scalar(255));
  if (channels_last) {
    x = graph.transpose(graph.reshape(x, {planes / shape.back(), height * width, shape.back()}));
  }
  return graph.reshape(x, {planes, height, width});
}

Value lower_conv_net(Graph& graph, const ConvNet& network, Value x) {
  const ConvNetOptions& options = network.options();
  check_input_shape(network, options.shape, graph[x]);
  const Op activation = activation_op(options.activation);
  x = image_planes(graph, x, options.channels_last);
  for (const ConvNet::Filter& filter : network.filters()) {
    const Value weight = tensor_constant(graph, filter.weight);
    const Value bias = tensor_constant(graph, filter.bias);
    x = graph.unary(activation, graph.conv(x, weight, bias, filter.stride));
  }
  x = graph.reshape(x, {count(graph[x].shape)});
  return graph.unary(activation, lower_linear(graph, network.last(), x));
}

Value lower_dueling(Graph& graph, const std::vector<Value>& streams) {
  TORCH_CHECK_VALUE(streams.size() == 2, "A DuelingHead reads two keys, and this one has ",
                    streams.size(), ".");
  const int64_t atoms = count(graph[streams[0]].shape);
  const Value value = graph.reshape(streams[0], {atoms, 1});
  const Value advantage = split_by_action(graph, streams[1], atoms);
  const Value offset = graph.binary(Op::kSub, value, graph.mean(advantage, 1));
  return graph.reshape(graph.binary(Op::kAdd, advantage, offset), graph[streams[1]].shape);
}

std::vector<Value> float_vectors(Graph& graph, std::vector<Value> inputs,
                                 const torch::nn::Module& reader) {
  for (Value& input : inputs) input = float_vector(graph, input, reader);
  return inputs;
}

}  // namespace

Value lower_module(Graph& graph, const torch::nn::Module& module,
                   const std::vector<Value>& inputs) {
  if (is_one_of<DuelingHead>(module))
    return lower_dueling(graph, float_vectors(graph, inputs, module));
  // A lone input keeps its shape and type, which the encoders go by.
  const Value x =
      inputs.size() == 1 ? inputs.front() : graph.concat(float_vectors(graph, inputs, module));
  if (is_one_of<Join>(module)) return x;
  if (const auto* flatten = exactly<Flatten>(module)) return lower_flatten(graph, *flatten, x);
  if (const auto* network = exactly<ConvNet>(module)) return lower_conv_net(graph, *network, x);
  if (const auto* network = exactly<MLP>(module)) return lower_mlp(graph, *network, x);
  if (const auto* stats = exactly<Normalizer>(module)) return lower_normalizer(graph, *stats, x);
  if (const auto* layer = dynamic_cast<const Linear*>(&module)) {
    return lower_linear(graph, *layer, x);
  }
  refuse(module,
         "Wick's MLP, Linear, NoisyLinear, Normalizer, DuelingHead, ConvNet, Flatten and Join");
}

void refuse(const torch::nn::Module& module, std::string_view known) {
  TORCH_CHECK_VALUE(false, "Cannot export ", module.name(), ": only ", known,
                    " can be exported, and no subclass of them. Build the policy from those, or ",
                    "run it with Wick.");
}

Value float_vector(Graph& graph, Value x, const torch::nn::Module& reader) {
  const Shape& shape = graph[x].shape;
  TORCH_CHECK_VALUE(shape.size() <= 1, "To be exported, ", reader.name(),
                    " must be given numbers or vectors, ", "and it is given the shape ",
                    c10::IntArrayRef(shape), ". Put a Flatten before it.");
  return graph.reshape(graph.to_float(x), {count(shape)});
}

void check_width(const torch::nn::Module& module, int64_t expected, const Node& input) {
  const int64_t width = input.shape.empty() ? 1 : input.shape.back();
  TORCH_CHECK_VALUE(width == expected, "The policy's ", module.name(), " takes ", expected,
                    " features, and is given ", width, ". ", kUseItsOwnSpecs);
}

torch::Tensor host_floats(const torch::Tensor& tensor) {
  return tensor.detach().to(torch::kCPU).to(torch::kFloat).contiguous();
}

Value tensor_constant(Graph& graph, const torch::Tensor& tensor) {
  const torch::Tensor host = host_floats(tensor);
  const std::span<float> numbers = elements(host);
  return graph.constant(host.sizes().vec(), std::vector<float>(numbers.begin(), numbers.end()));
}

Value affine(Graph& graph, Value x, const torch::Tensor& weight, const torch::Tensor& bias) {
  const Value matrix = tensor_constant(graph, weight);
  return graph.linear(x, matrix, tensor_constant(graph, bias));
}

Value split_by_action(Graph& graph, Value x, int64_t each) {
  const int64_t size = count(graph[x].shape);
  TORCH_CHECK_VALUE(size % each == 0, "The network must give ", each,
                    " numbers for each action, and it gives ", size, " in all.");
  return graph.reshape(x, {each, size / each});
}

}  // namespace wick::detail::ir
