#include <wick/modules/encoders.h>

#include <wick/core/checks.h>
#include <wick/core/detail/host.h>
#include <wick/core/detail/memory.h>
#include <wick/modules/distributions.h>

#include <numbers>
#include <numeric>

namespace wick {
namespace {

/// The dimensions of `input` that come before an observation's `shape`.
c10::IntArrayRef sizes_before(const torch::Tensor& input, c10::IntArrayRef shape,
                              const char* module) {
  const int64_t dims = input.dim() - std::ssize(shape);
  TORCH_CHECK_VALUE(dims >= 0 && input.sizes().slice(dims) == shape, "This ", module,
                    " takes observations of shape ", shape, ", and its input has shape ",
                    input.sizes(), ".");
  return input.sizes().slice(0, dims);
}

struct Planes {
  int64_t count, height, width;
};

/// The input of each convolution, and then the output of the last.
std::vector<Planes> planes_of(const ConvNetOptions& options) {
  const std::vector<int64_t>& shape = options.shape;
  const size_t back = options.channels_last ? 3 : 2;
  const auto all_positive = [](const auto& sizes) {
    return std::ranges::all_of(sizes, [](int64_t size) { return size > 0 && size < 1 << 24; });
  };
  TORCH_CHECK_VALUE(shape.size() >= back && shape.size() <= 4 && all_positive(shape),
                    "A ConvNet needs images [..., height, width",
                    options.channels_last ? ", colours" : "",
                    "] of up to 4 dimensions, found the shape ", c10::IntArrayRef(shape), ".");
  TORCH_CHECK_VALUE(
      options.kernels.size() == options.channels.size() &&
          options.strides.size() == options.channels.size() && all_positive(options.channels) &&
          all_positive(options.kernels) && all_positive(options.strides) && options.features > 0,
      "channels, kernels and strides need one positive number each for every layer, found ",
      c10::IntArrayRef(options.channels), ", ", c10::IntArrayRef(options.kernels), " and ",
      c10::IntArrayRef(options.strides), ".");
  std::vector<Planes> all = {
      {c10::multiply_integers(shape.begin(), shape.end() - static_cast<int64_t>(back)) *
           (options.channels_last ? shape.back() : 1),
       shape[shape.size() - back], shape[shape.size() - back + 1]}};
  for (size_t i = 0; i < options.channels.size(); ++i) {
    const auto [count, height, width] = all.back();
    const int64_t kernel = options.kernels[i], stride = options.strides[i];
    TORCH_CHECK_VALUE(kernel <= std::min(height, width), "Convolution ", i + 1, " has a kernel of ",
                      kernel, ", and its input is only ", height, " × ", width,
                      ". Use smaller kernels or strides, set channels_last if the colours come "
                      "last, or flatten a small image instead.");
    all.push_back(
        {options.channels[i], (height - kernel) / stride + 1, (width - kernel) / stride + 1});
  }
  return all;
}

}  // namespace

int64_t Flatten::features() const {
  return spec_.is_discrete() ? std::reduce(spec_.counts().begin(), spec_.counts().end())
                             : spec_.numel();
}

torch::Tensor Flatten::forward(const torch::Tensor& input) const {
  const torch::Tensor flat = input.reshape(
      detail::join_sizes(sizes_before(input, spec_.shape(), "Flatten"), spec_.numel()));
  if (!spec_.is_discrete() || spec_.kind() == Spec::Kind::kOneHot)
    return flat.is_floating_point() ? flat : flat.to(torch::kFloat);
  std::vector<torch::Tensor> parts;
  for (size_t i = 0; i < spec_.counts().size(); ++i) {
    const torch::Tensor choice = flat.select(-1, static_cast<int64_t>(i));
    const int64_t start = spec_.starts()[i];
    parts.push_back(wick::one_hot(start == 0 ? choice : choice - start, spec_.counts()[i]));
  }
  return torch::cat(parts, -1).to(torch::kFloat);
}

double ConvNet::count_weights(const ConvNetOptions& options) {
  const std::vector<Planes> planes = planes_of(options);
  const auto product = [](auto... sizes) { return (static_cast<double>(sizes) * ...); };
  double total =
      product(planes.back().count, planes.back().height, planes.back().width, options.features);
  for (size_t i = 0; i < options.kernels.size(); ++i)
    total += product(planes[i].count, planes[i + 1].count, options.kernels[i], options.kernels[i]);
  return total;
}

ConvNet::ConvNet(ConvNetOptions options, Rng& rng) : options_(std::move(options)) {
  detail::check_weights_fit(count_weights(options_), "features");
  const std::vector<Planes> planes = planes_of(options_);
  const double gain = options_.init == Init::kOrthogonal ? std::numbers::sqrt2 : 1;
  for (size_t i = 0; i < options_.kernels.size(); ++i) {
    // A filter starts as a fully connected layer over one patch would.
    const int64_t kernel = options_.kernels[i], in = planes[i].count, out = planes[i + 1].count;
    const Linear drawn(in * kernel * kernel, out, rng, options_.init, gain);
    const auto layer = register_module(std::to_string(2 * i), std::make_shared<Module>());
    filters_.push_back(
        {layer->register_parameter("weight",
                                   drawn.weight().detach().view({out, in, kernel, kernel}).clone()),
         layer->register_parameter("bias", drawn.bias().detach().clone()), options_.strides[i]});
  }
  const auto [count, height, width] = planes.back();
  last_ = register_module(std::to_string(2 * filters_.size() + 1),
                          std::make_shared<Linear>(count * height * width, options_.features, rng,
                                                   options_.init, gain));
}

torch::Tensor ConvNet::forward(const torch::Tensor& input) const {
  const c10::IntArrayRef batch = sizes_before(input, options_.shape, "ConvNet");
  torch::Tensor x = options_.channels_last ? input.movedim(-1, -3) : input;
  const int64_t height = x.size(-2), width = x.size(-1);
  x = x.reshape({c10::multiply_integers(batch),
                 c10::multiply_integers(options_.shape) / (height * width), height, width})
          .to(last_->weight().scalar_type());
  if (input.scalar_type() == torch::kByte) x = x.div_(255);
  for (const Filter& filter : filters_)
    x = activate(torch::conv2d(x, filter.weight, filter.bias, filter.stride), options_.activation);
  return activate(last_->forward(x.flatten(1)), options_.activation)
      .view(detail::join_sizes(batch, options_.features));
}

std::shared_ptr<Module> ConvNet::rebuild(Cloner& /*cloner*/) const {
  Rng unused;
  return conv_net(options_, unused);
}

}  // namespace wick
