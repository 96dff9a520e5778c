// Convolutions and pools. Their results have the channels last in memory.
#include <wick/graph/detail/rules.h>

#include <wick/kernels/convolution.h>
#include <wick/kernels/pooling.h>

namespace wick::detail::graph {
namespace {

using kernels::Window;

/// [batch, channels, height, width]. A signal [batch, channels, length] is one line high.
Value as_images(const Arguments& a, std::string_view name) {
  const Value x = a[name].value;
  if (a.graph().dtype(x) != torch::kFloat || x.dim() < 3 || x.dim() > 4) throw NoKernel();
  return x.dim() == 3 ? x.unsqueeze(2) : x;
}

Value pixels_in_rows(Graph& graph, const Value& images) {
  return graph.as_matrix(images.move_axis(1, 3), 1);
}

Shape shape_of_pixels(int64_t images, size_t height, size_t width, int64_t channels) {
  return {images, static_cast<int64_t>(height), static_cast<int64_t>(width), channels};
}

/// `out` has the sizes of the result, whose last two are its height and width.
Window window_over(const Arguments& a, const Value& images, c10::IntArrayRef kernel,
                   c10::IntArrayRef out, bool is_signal) {
  const auto axis = [&](int64_t back) -> kernels::WindowAxis {
    if (is_signal && back == 2) return {1, 1, 1};
    // A list of one number stands for both axes.
    const auto pick = [&](c10::IntArrayRef list) {
      return static_cast<size_t>(list[std::max<int64_t>(std::ssize(list) - back, 0)]);
    };
    const Shape stride = a.value("stride").toDimVector();
    return {.in = pick(images.sizes),
            .out = pick(out),
            .kernel = pick(kernel),
            .stride = pick(stride.empty() ? kernel : c10::IntArrayRef(stride)),
            .padding = pick(a.value("padding").toDimVector()),
            .dilation = pick(a.value("dilation").toDimVector())};
  };
  return {axis(2), axis(1), static_cast<size_t>(images.sizes[1])};
}

std::string routine_name(const char* pass, const Window& window) {
  std::string name = c10::str(pass, ' ', window.channels);
  for (const auto& [in, out, kernel, stride, padding, dilation] : {window.y, window.x})
    name += c10::str(c10::ArrayRef<size_t>({in, out, kernel, stride, padding, dilation}));
  return name;
}

/// What both passes of a convolution know of it.
class Convolution {
 public:
  Convolution(const Arguments& a, c10::IntArrayRef out_sizes)
      : graph_(a.graph()),
        input_(as_images(a, "input")),
        weight_(as_images(a, "weight")),
        window_(window_over(a, input_, weight_.sizes, out_sizes, a["input"].dim() == 3)) {
    // The kernels keep offsets in 32 bits, and numbers of pixels in floats.
    constexpr size_t kLargestImage = 1 << 24;
    const size_t largest = std::max(window_.y.padded() * window_.x.padded() * window_.channels,
                                    window_.out_pixels() * static_cast<size_t>(filters()));
    if (a.value("transposed").toBool() || a.integer("groups") != 1 || largest > kLargestImage ||
        input_.strides[0] > int64_t{kLargestImage}) {
      throw NoKernel();
    }
    look_for_bytes();
    channels_first_ = !has_channels_last(input_);
  }

  Value forward(const Value& bias) const {
    const Value weight = channels_first_ ? weight_ : weight_.move_axis(1, 3);
    const auto run = [window = window_, images = reader()](const Routine::Call& call) {
      kernels::convolve(window, images(call.in[0]), call.in[1], call.in[2].data, call.activation,
                        call.out[0]);
    };
    return graph_
        .run({.name = name("convolve"), .takes_activation = true, .cost = cost(), .run = run},
             {input_rows(), graph_.as_matrix(weight.move_axis(0, 3), 3), bias},
             {shape_of_pixels(input_.sizes[0], window_.y.out, window_.x.out, filters())})[0]
        .move_axis(3, 1);
  }

  /// `slopes` has the gradient of each result in a row.
  Value input_gradient(const Value& slopes) const {
    const auto run = [window = window_](const Routine::Call& call) {
      kernels::convolve_backward_input(window, call.in[0], call.in[1], call.out[0]);
    };
    return graph_
        .run({.name = name("convolve_backward_input"), .cost = patch(), .run = run},
             {slopes, graph_.as_matrix(weight_.permute({2, 3, 0, 1}), 3)},
             {shape_of_pixels(input_.sizes[0], window_.y.in, window_.x.in, input_.sizes[1])})[0]
        .move_axis(3, 1);
  }

  std::pair<Value, Value> weight_gradients(const Value& slopes) const {
    const auto run = [window = window_, images = reader()](const Routine::Call& call) {
      kernels::convolve_backward_weight(window, images(call.in[0]), call.in[1], call.accumulate,
                                        call.out[0], call.out[1].data);
    };
    const std::vector<Value> sums =
        graph_.run({.name = name("convolve_backward_weight"),
                    .row_operands = 2,
                    .sums_rows = true,
                    .cost = cost(),
                    .run = run},
                   {input_rows(), slopes}, {{patch(), filters()}, {1, filters()}});
    const Value order = channels_first_ ? weight_ : weight_.move_axis(1, 3);
    const Value weight = reshaped(sums[0], order.move_axis(0, 3).sizes).move_axis(3, 0);
    return {channels_first_ ? weight : weight.move_axis(3, 1), sums[1]};
  }

  int64_t filters() const { return weight_.sizes[0]; }

 private:
  /// Bytes that were only converted and scaled are read as they are, at a quarter of the memory.
  void look_for_bytes() {
    const auto source = [&](const Value& x, Op op) -> const Node* {
      const Node* maker = graph_.maker_of(x);
      const bool fits = maker && maker->op == op && maker->results.size() == 1 &&
                        same_elements(maker->results[0], x);
      return fits ? maker : nullptr;
    };
    Value floats = input_;
    double scale = 1;
    if (const Node* map = source(floats, Op::kMap)) {
      const bool divides = map->function == Function::kDiv;
      if (!divides && map->function != Function::kMul) return;
      const double number = graph_.number(map->operands[1]).value_or(0);
      if (!std::isnormal(number)) return;
      scale = divides ? 1 / number : number;
      floats = map->operands[0];
    }
    const Node* cast = source(floats, Op::kCopy);
    const torch::Dtype type = cast ? graph_.dtype(cast->operands[0]) : torch::kFloat;
    if (type != torch::kByte && type != torch::kBool) return;
    input_ = cast->operands[0];
    byte_scale_ = static_cast<float>(scale);
  }

  Value input_rows() const {
    return channels_first_ ? graph_.as_matrix(input_, 1) : pixels_in_rows(graph_, input_);
  }

  std::function<kernels::Images(kernels::Matrix)> reader() const {
    return [scale = byte_scale_, first = channels_first_](kernels::Matrix x) -> kernels::Images {
      if (!scale) return {.pixels = kernels::ConstMatrix(x), .channels_first = first};
      const auto* const bytes = reinterpret_cast<const uint8_t*>(x.data);
      return {kernels::MatrixView<const uint8_t>{bytes, x.rows, x.cols, x.stride}, *scale, first};
    };
  }

  std::string name(const char* pass) const {
    return c10::str(routine_name(pass, window_), channels_first_, std::hexfloat,
                    byte_scale_.value_or(0));
  }
  int64_t patch() const { return weight_.numel() / filters(); }
  int64_t cost() const {
    return weight_.numel() * static_cast<int64_t>(window_.out_pixels()) /
           (input_.numel() / input_.sizes[0]);
  }

  Graph& graph_;
  Value input_, weight_;
  Window window_;
  std::optional<float> byte_scale_;  // If the input is bytes.
  bool channels_first_ = false;
};

Results convolution_rule(const Arguments& a) {
  const Convolution convolution(a, a.result_sizes());
  return a.expr(convolution.forward(a.row_or("bias", 0, convolution.filters())));
}

Results convolution_slope_rule(const Arguments& a) {
  const Value grad = as_images(a, "grad_output");
  const Convolution convolution(a, grad.sizes);
  const Value slopes = pixels_in_rows(a.graph(), grad);
  const auto [weight, bias] = convolution.weight_gradients(slopes);
  return {a.expr(convolution.input_gradient(slopes)), a.expr(weight), a.expr(bias)};
}

Window pool_window(const Arguments& a, c10::IntArrayRef out_sizes) {
  const Value x = a["self"].value;
  if (x.dim() != 4 || x.sizes[2] * x.sizes[3] > 1 << 24) throw NoKernel();
  return window_over(a, as_images(a, "self"), a.value("kernel_size").toDimVector(), out_sizes,
                     false);
}

Results max_pool_rule(const Arguments& a) {
  const Window window = pool_window(a, a.result_sizes());
  const Value x = a["self"].value, rows = pixels_in_rows(a.graph(), x);
  const auto pooled = [&](const char* name, auto kernel) {
    const auto run = [=](const Routine::Call& call) { kernel(window, call.in[0], call.out[0]); };
    const Shape shape = shape_of_pixels(x.sizes[0], window.y.out, window.x.out, x.sizes[1]);
    return a.expr(
        a.graph()
            .run({.name = routine_name(name, window), .cost = 16, .run = run}, {rows}, {shape})[0]
            .move_axis(3, 1));
  };
  return {pooled("max_pool", kernels::max_pool), pooled("winners", kernels::max_pool_winners)};
}

/// It finds the winners again, which is quicker than keeping their indices.
Results max_pool_slope_rule(const Arguments& a) {
  const Value x = a["self"].value, grad = a["grad_output"].value;
  const Window window = pool_window(a, grad.sizes);
  const auto run = [window](const Routine::Call& call) {
    kernels::max_pool_backward(window, call.in[0], call.in[1], call.out[0]);
  };
  Graph& graph = a.graph();
  const Routine routine{
      .name = routine_name("max_pool_backward", window), .row_operands = 2, .cost = 32, .run = run};
  return a.expr(graph
                    .run(routine, {pixels_in_rows(graph, x), pixels_in_rows(graph, grad)},
                         {x.move_axis(1, 3).sizes})[0]
                    .move_axis(3, 1));
}

}  // namespace

Rules image_rules() {
  return {
      {"convolution", convolution_rule},
      {"convolution_backward", convolution_slope_rule},
      {"max_pool2d_with_indices", max_pool_rule},
      {"max_pool2d_with_indices_backward", max_pool_slope_rule},
  };
}

}  // namespace wick::detail::graph
