#include <wick/modules/impala_net.h>

#include <wick/core/detail/host.h>
#include <wick/core/detail/memory.h>
#include <wick/modules/detail/images.h>

namespace wick {
namespace {

constexpr int64_t kImpalaSide = 3, kImpalaBlocks = 2;

/// The input of each stage, and then the output of the last.
std::vector<detail::Planes> planes_of(const ImpalaNetOptions& options) {
  std::vector all = {detail::planes_of_image(options.shape, options.channels_last)};
  TORCH_CHECK_VALUE(!options.channels.empty() && options.channels.size() <= 256 &&
                        detail::are_sizes(options.channels) && options.features > 0,
                    "An ImpalaNet needs 1 to 256 positive channels and positive features, found ",
                    c10::IntArrayRef(options.channels), " and ", options.features, ".");
  for (const int64_t channels : options.channels)
    all.push_back({channels, (all.back().height + 1) / 2, (all.back().width + 1) / 2});
  return all;
}

}  // namespace

double ImpalaNet::count_weights(const ImpalaNetOptions& options) {
  const std::vector<detail::Planes> planes = planes_of(options);
  const auto product = [](auto... sizes) { return (static_cast<double>(sizes) * ...); };
  double total =
      product(planes.back().count, planes.back().height, planes.back().width, options.features);
  for (size_t i = 1; i < planes.size(); ++i) {
    total += product(planes[i - 1].count + 2 * kImpalaBlocks * planes[i].count, planes[i].count,
                     kImpalaSide * kImpalaSide);
  }
  return total;
}

ImpalaNet::ImpalaNet(ImpalaNetOptions options, Rng& rng) : options_(std::move(options)) {
  detail::check_weights_fit(count_weights(options_), "features");
  const std::vector<detail::Planes> planes = planes_of(options_);
  for (size_t i = 0; i + 1 < planes.size(); ++i) {
    const int64_t channels = planes[i + 1].count;
    const auto holder = register_module(c10::str("stage", i), std::make_shared<Module>());
    const auto filter = [&](const std::string& name, int64_t in) {
      ConvNet::Filter drawn =
          detail::draw_filter(*holder->register_module(name, std::make_shared<Module>()), in,
                              channels, kImpalaSide, options_.init, rng);
      drawn.padding = 1;
      return drawn;
    };
    Stage& stage = stages_.emplace_back(Stage{filter("first", planes[i].count)});
    for (int64_t block = 0; block < kImpalaBlocks; ++block) {
      const ConvNet::Filter inner = filter(c10::str("inner", block), channels);
      stage.blocks.emplace_back(inner, filter(c10::str("outer", block), channels));
    }
  }
  const auto [count, height, width] = planes.back();
  last_ = register_module(
      "last", std::make_shared<Linear>(count * height * width, options_.features, rng,
                                       options_.init, detail::hidden_gain(options_.init)));
}

torch::Tensor ImpalaNet::forward(const torch::Tensor& input) const {
  const c10::IntArrayRef batch = detail::sizes_before(input, options_.shape, "ImpalaNet");
  const auto activated = [&](const torch::Tensor& x) { return activate(x, options_.activation); };
  torch::Tensor x = detail::as_float_images(input, options_.shape, options_.channels_last,
                                            last_->weight().scalar_type());
  for (const Stage& stage : stages_) {
    x = torch::max_pool2d(stage.first(x), kImpalaSide, /*stride=*/2, /*padding=*/1);
    for (const auto& [inner, outer] : stage.blocks) x = x + outer(activated(inner(activated(x))));
  }
  return activated(last_->forward(activated(x).flatten(1)))
      .view(detail::join_sizes(batch, options_.features));
}

std::shared_ptr<Module> ImpalaNet::rebuild(Cloner& /*cloner*/) const {
  Rng unused;
  return std::make_shared<ImpalaNet>(options_, unused);
}

}  // namespace wick
