#include <wick/modules/encoders.h>

#include <wick/core/checks.h>
#include <wick/core/detail/host.h>
#include <wick/core/detail/memory.h>
#include <wick/modules/detail/images.h>
#include <wick/modules/distributions.h>

#include <numeric>

namespace wick {
namespace {

using detail::Planes;

/// One of a list that may be empty.
int64_t for_layer(const std::vector<int64_t>& list, size_t layer, int64_t otherwise) {
  return list.empty() ? otherwise : list[layer];
}

void check_layer_lists(const ConvNetOptions& options) {
  using detail::are_sizes;
  const size_t layers = options.channels.size();
  TORCH_CHECK_VALUE(
      options.kernels.size() == layers && options.strides.size() == layers &&
          are_sizes(options.channels) && are_sizes(options.kernels) && are_sizes(options.strides) &&
          options.features > 0,
      "channels, kernels and strides need one positive number each for every layer, found ",
      c10::IntArrayRef(options.channels), ", ", c10::IntArrayRef(options.kernels), " and ",
      c10::IntArrayRef(options.strides), ".");
  const auto check_optional = [&](const char* name, c10::IntArrayRef list, int64_t least) {
    TORCH_CHECK_VALUE(list.empty() || (list.size() == layers && are_sizes(list, least)), name,
                      " needs a number of at least ", least, " for each of the ", layers,
                      " convolutions, or none at all, found ", list, ".");
  };
  check_optional("padding", options.padding, 0);
  check_optional("pooling", options.pooling, 1);
}

/// The input of each convolution, and then that of the fully connected layer.
std::vector<Planes> planes_of(const ConvNetOptions& options) {
  std::vector<Planes> all = {detail::planes_of_image(options.shape, options.channels_last)};
  check_layer_lists(options);
  for (size_t i = 0; i < options.channels.size(); ++i) {
    const int64_t kernel = options.kernels[i], stride = options.strides[i];
    const int64_t border = 2 * for_layer(options.padding, i, 0),
                  pool = for_layer(options.pooling, i, 1);
    const int64_t height = all.back().height + border, width = all.back().width + border;
    TORCH_CHECK_VALUE(kernel <= std::min(height, width), "Convolution ", i + 1, " has a kernel of ",
                      kernel, ", and its input is only ", height, " × ", width,
                      ". Use smaller kernels or strides, set channels_last if the colours come "
                      "last, or flatten a small image instead.");
    const Planes out{options.channels[i], (height - kernel) / stride + 1,
                     (width - kernel) / stride + 1};
    TORCH_CHECK_VALUE(pool <= std::min(out.height, out.width), "Convolution ", i + 1,
                      " has a pool of ", pool, ", and its output is only ", out.height, " × ",
                      out.width, ". Use smaller pools or strides, or more padding.");
    all.push_back({out.count, out.height / pool, out.width / pool});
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
      detail::join_sizes(detail::sizes_before(input, spec_.shape(), "Flatten"), spec_.numel()));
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
  int64_t index = 0;  // In the equivalent Sequential.
  const auto add_norm = [&](int64_t features) {
    norms_.push_back(norm_layer(options_.norm, features));
    if (norms_.back()) register_module(std::to_string(index++), norms_.back());
  };
  for (size_t i = 0; i < options_.kernels.size(); ++i) {
    const auto holder = register_module(std::to_string(index++), std::make_shared<Module>());
    Filter& filter = filters_.emplace_back(detail::draw_filter(
        *holder, planes[i].count, planes[i + 1].count, options_.kernels[i], options_.init, rng));
    filter.stride = options_.strides[i];
    filter.padding = for_layer(options_.padding, i, 0);
    add_norm(planes[i + 1].count);
    index += for_layer(options_.pooling, i, 1) > 1 ? 2 : 1;
  }
  const auto [count, height, width] = planes.back();
  last_ =
      register_module(std::to_string(index + 1),
                      std::make_shared<Linear>(count * height * width, options_.features, rng,
                                               options_.init, detail::hidden_gain(options_.init)));
  index += 2;
  add_norm(options_.features);
}

torch::Tensor ConvNet::forward(const torch::Tensor& input) const {
  const c10::IntArrayRef batch = detail::sizes_before(input, options_.shape, "ConvNet");
  torch::Tensor x = detail::as_float_images(input, options_.shape, options_.channels_last,
                                            last_->weight().scalar_type());
  for (size_t i = 0; i < filters_.size(); ++i) {
    x = filters_[i](x);
    if (norms_[i]) x = norms_[i]->forward(x.movedim(1, -1)).movedim(-1, 1);
    x = activate(x, options_.activation);
    if (const int64_t pool = for_layer(options_.pooling, i, 1); pool > 1)
      x = torch::max_pool2d(x, pool);
  }
  x = last_->forward(x.flatten(1));
  if (norms_.back()) x = norms_.back()->forward(x);
  return activate(x, options_.activation).view(detail::join_sizes(batch, options_.features));
}

std::shared_ptr<Module> ConvNet::rebuild(Cloner& /*cloner*/) const {
  Rng unused;
  return conv_net(options_, unused);
}

}  // namespace wick
