#include <wick/config/detail/front.h>

#include <wick/config/detail/built_in.h>
#include <wick/modules/encoders.h>
#include <wick/replay/detail/images.h>

#include <array>
#include <numbers>

namespace wick::detail {
namespace {

bool is_float_vector(const Spec& spec) {
  return spec.shape().size() == 1 && c10::isFloatingType(spec.dtype());
}

bool has_channels_last(c10::IntArrayRef shape) { return shape.size() > 2 && shape.back() <= 4; }

bool uses_whole_byte(const Spec& bytes) {
  return bytes.high().empty() || std::ranges::max(bytes.high()) >= 128;
}

ConvNetOptions read_conv(const Config& section, const Spec& image, Init init) {
  const c10::IntArrayRef shape = image.shape();
  ConvNetOptions options{
      .shape = shape.vec(), .channels_last = has_channels_last(shape), .init = init};
  section.read("channels_last", options.channels_last);
  section.read("channels", options.channels);
  section.read("kernels", options.kernels);
  section.read("strides", options.strides);
  section.read("features", options.features);
  section.choose("activation", options.activation, kActivationNames);
  return options;
}

/// Whether bytes in rows and columns are a picture that the usual convolutions fit. A board or a
/// grid of small codes is not.
bool suits_convolutions(const Spec& spec) {
  constexpr int64_t kSmallestSide = 36;
  const c10::IntArrayRef shape = spec.shape();
  const size_t rows = shape.size() - (has_channels_last(shape) ? 3 : 2);
  return uses_whole_byte(spec) && shape.size() <= 4 &&
         std::min(shape[rows], shape[rows + 1]) >= kSmallestSide;
}

bool sets_convolutions(const Config& section) {
  return std::ranges::any_of(
      std::array{"channels_last", "channels", "kernels", "strides", "features", "activation"},
      [&](const char* key) { return section.has(key); });
}

}  // namespace

void Front::add(std::string name, std::shared_ptr<TensorDictModule> stage, int64_t size) {
  key = stage->out_keys().back();
  features = size;
  names.push_back(std::move(name));
  stages.push_back(std::move(stage));
}

std::shared_ptr<TensorDictModule> Front::before(std::shared_ptr<TensorDictModule> head) const {
  if (stages.empty()) return head;
  Front whole = *this;
  whole.add("head", std::move(head), 0);
  return std::make_shared<Sequence>(std::move(whole.stages), std::move(whole.names));
}

EncoderRecipe::EncoderRecipe(const Config& root, const Registry& registry,
                             const CompositeSpec& observation)
    : registry_(registry) {
  bool normalize = false;
  root.section("env").read("normalize_observations", normalize);
  std::vector<std::string> kinds = {"flatten", "conv", "ignore"};
  for (const auto& network : registry.networks()) kinds.push_back(network.name);

  const Config network = root.section("network");
  for (const auto& [key, spec] : observation) {
    if (key == "action_mask") continue;
    // The usual lone vector has no encoder to speak of, so the resolved config shows none.
    const bool usual = key == "observation" && is_float_vector(spec) && !network.has("encoders");
    const Config section =
        (usual ? network.overrides("encoders") : network.section("encoders")).section(key.str("/"));
    const bool is_picture = is_image(spec) && (root.edition() == 1 || suits_convolutions(spec) ||
                                               sets_convolutions(section));
    Input input{unused_name(key), key, spec, section,
                kinds[section.pick("name", kinds, is_picture ? 1 : 0)]};
    if (input.kind == "ignore") continue;
    if (root.edition() == 1) {
      if (normalize && input.kind != "conv" && c10::isFloatingType(spec.dtype()) &&
          !spec.shape().empty())
        add_normalizer(input, spec.shape().back());
    } else if (input.kind != "conv" && !spec.is_discrete()) {
      // A small picture would otherwise reach the network as numbers up to 255.
      bool own = normalize || (is_image(spec) && uses_whole_byte(spec));
      if (own != normalize || section.has("normalize")) section.read("normalize", own);
      if (own) normalize_each_element(input);
    }
    inputs_.push_back(std::move(input));
  }
  if (normalize && start_.stages.empty())
    root.section("env").note_unused("normalize_observations",
                                    "on images and discrete observations, and there are no others");
  if (inputs_.empty())
    network.fail("encoders",
                 c10::str("none of the observations ", observation.keys(), " is used."));
}

void EncoderRecipe::add_normalizer(Input& input, int64_t features) {
  const std::string suffix = input.name == "observation" ? "" : "_" + input.name;
  const Key from = std::exchange(input.key, Key("normalized" + suffix));
  start_.add("normalizer" + suffix,
             keyed(std::make_shared<Normalizer>(features), {from}, {input.key}), 0);
}

void EncoderRecipe::normalize_each_element(Input& input) {
  if (!is_float_vector(input.spec)) {
    const std::string name = "flatten_" + input.name;
    start_.add(name,
               keyed(std::make_shared<Flatten>(input.spec), {input.key}, {Key::literal(name)}), 0);
    input.key = start_.key;
    input.spec = Spec::unbounded({input.spec.numel()});
  }
  add_normalizer(input, input.spec.numel());
}

std::string EncoderRecipe::unused_name(const Key& key) const {
  std::string name = key.str("_");
  std::ranges::replace(name, '.', '_');
  while (std::ranges::count(inputs_, name, &Input::name) > 0) name += '_';
  return name;
}

void EncoderRecipe::add_encoder(Front& front, const Input& input, const MLPOptions& defaults,
                                Rng& rng) const {
  front.key = input.key;
  front.features = input.spec.numel();
  const auto add = [&](const std::string& role, const Network& module, int64_t size) {
    front.add(role + "_" + input.name,
              module.reading({front.key}, Key::literal(role + "_" + input.name)), size);
  };
  if (input.kind == "conv") {
    const ConvNetOptions options = read_conv(input.section, input.spec, defaults.init);
    return add("encoder", blaming(input.section, "", [&] { return conv_net(options, rng); }),
               options.features);
  }
  if (!is_float_vector(input.spec)) {
    const auto flatten = std::make_shared<Flatten>(input.spec);
    add("flatten", flatten, flatten->features());
  }
  if (input.kind == "flatten") return;
  NetworkRequest request{
      {.in = front.features,
       .out = 64,
       .hidden = {},
       .activation = defaults.activation,
       .activate_last = true,
       .init = defaults.init,
       .output_gain = defaults.init == Init::kOrthogonal ? std::numbers::sqrt2 : 1},
      rng,
      {input.section}};
  input.section.read("features", request.layers.out);
  const auto kind =
      std::ranges::find(registry_.networks(), input.kind, &Registry::NetworkEntry::name);
  add("encoder", kind->build(request), request.layers.out);
}

void EncoderRecipe::add_encoders(Front& front, const MLPOptions& defaults, Rng& rng) const {
  Keys encoded;
  int64_t total = 0;
  for (const Input& input : inputs_) {
    add_encoder(front, input, defaults, rng);
    encoded.push_back(front.key);
    total += front.features;
  }
  if (encoded.size() > 1)
    front.add("join", keyed(std::make_shared<Join>(), encoded, {"joined"}), total);
}

}  // namespace wick::detail
