#include <wick/config/detail/encoder_recipe.h>

#include <wick/config/detail/built_in.h>
#include <wick/config/detail/sections.h>
#include <wick/config/detail/spelling.h>
#include <wick/modules/encoders.h>
#include <wick/modules/impala_net.h>
#include <wick/modules/normalizer.h>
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

template <class Options>
Options read_image_options(const Config& section, const Spec& image, Options options) {
  options.shape = image.shape().vec();
  options.channels_last = has_channels_last(options.shape);
  section.read(options.fields());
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
  ConvNetOptions options;
  return std::ranges::any_of(options.fields(),
                             [&](const Field& field) { return section.has(field.name); });
}

}  // namespace

void FeatureExtractor::add(std::string name, std::shared_ptr<TensorDictModule> stage,
                           int64_t size) {
  key = stage->out_keys().back();
  features = size;
  names.push_back(std::move(name));
  stages.push_back(std::move(stage));
}

std::shared_ptr<TensorDictModule> FeatureExtractor::before(
    std::shared_ptr<TensorDictModule> head) const {
  if (stages.empty()) return head;
  FeatureExtractor whole = *this;
  whole.add("head", std::move(head), 0);
  return std::make_shared<Sequence>(std::move(whole.stages), std::move(whole.names));
}

EncoderRecipe::EncoderRecipe(const Config& root, const Registry& registry,
                             const CompositeSpec& observation)
    : registry_(registry) {
  EnvKeys env;
  read_some(root.section("env"), env, {"normalize_observations"});
  normalizes_ = env.normalize_observations;
  const Config network = root.section("network");
  is_usual_ =
      !network.has("encoders") && std::ranges::all_of(observation.keys(), [](const Key& key) {
        return key == "observation" || key == "action_mask";
      });
  for (const auto& [key, spec] : observation) {
    if (key != "action_mask") add_input(root, key, spec);
  }
  const auto is_raw = [](const Input& input) { return input.normalizer.stages.empty(); };
  if (normalizes_ && std::ranges::all_of(inputs_, is_raw))
    root.section("env").note_unused("normalize_observations",
                                    "on images and discrete observations, and there are no others");
  if (inputs_.empty())
    network.fail("encoders",
                 c10::str("none of the observations ", observation.keys(), " is used."));
}

void EncoderRecipe::add_input(const Config& root, const Key& key, const Spec& spec) {
  std::vector<std::string> kinds = {"flatten", "conv", "ignore"};
  for (const auto& network : registry_.networks()) kinds.push_back(network.name);
  // A program may have had a network of that name first.
  const bool has_impala = std::ranges::count(kinds, "impala") == 0;
  if (has_impala) kinds.emplace_back("impala");

  const Config network = root.section("network");
  // The usual lone vector has no encoder to speak of, so the resolved config shows none.
  const bool usual = is_usual_ && is_float_vector(spec);
  is_usual_ = usual;
  const Config section =
      (usual ? network.overrides("encoders") : network.section("encoders")).section(key.str("/"));
  const bool is_picture = is_image(spec) && (root.edition() == 1 || suits_convolutions(spec) ||
                                             sets_convolutions(section));
  Input input{unused_name(key),
              key,
              key,
              spec,
              section,
              kinds[section.pick("name", kinds, is_picture ? 1 : 0)]};
  if (input.kind == "ignore") return;
  input.is_convolved = input.kind == "conv" || (input.kind == "impala" && has_impala);
  if (root.edition() == 1) {
    if (normalizes_ && !input.is_convolved && c10::isFloatingType(spec.dtype()) &&
        !spec.shape().empty())
      add_normalizer(input, spec.shape().back());
  } else if (!input.is_convolved && !spec.is_discrete()) {
    // A small picture would otherwise reach the network as numbers up to 255.
    EncoderKeys own{.normalize = normalizes_ || (is_image(spec) && uses_whole_byte(spec))};
    if (own.normalize != normalizes_ || section.has("normalize"))
      read_some(section, own, {"normalize"});
    if (own.normalize) normalize_each_element(input);
  }
  inputs_.push_back(std::move(input));
}

EncoderRecipe EncoderRecipe::with(const Config& root, const Key& key, const Spec& spec) const {
  EncoderRecipe wider = *this;
  wider.add_input(root, key, spec);
  return wider;
}

void EncoderRecipe::add_normalizer(Input& input, int64_t features) {
  const std::string suffix = input.name == "observation" ? "" : "_" + input.name;
  const Key from = std::exchange(input.key, Key("normalized" + suffix));
  input.normalizer.add("normalizer" + suffix,
                       keyed(std::make_shared<Normalizer>(features), {from}, {input.key}), 0);
}

void EncoderRecipe::normalize_each_element(Input& input) {
  if (!is_float_vector(input.spec)) {
    const std::string name = "flatten_" + input.name;
    input.normalizer.add(
        name, keyed(std::make_shared<Flatten>(input.spec), {input.key}, {Key::literal(name)}), 0);
    input.key = input.normalizer.key;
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

void EncoderRecipe::add_encoder(FeatureExtractor& extractor, const Input& input,
                                const MLPOptions& defaults, Rng& rng) const {
  extractor.key = input.key;
  extractor.features = input.spec.numel();
  const auto add = [&](const std::string& role, const Network& module, int64_t size) {
    extractor.add(role + "_" + input.name,
                  module.reading({extractor.key}, Key::literal(role + "_" + input.name)), size);
  };
  if (input.kind == "conv") {
    const ConvNetOptions options = read_image_options(
        input.section, input.spec, ConvNetOptions{.init = defaults.init, .norm = defaults.norm});
    return add("encoder",
               report_errors_at(input.section, "", [&] { return conv_net(options, rng); }),
               options.features);
  }
  if (input.is_convolved) {
    const ImpalaNetOptions options =
        read_image_options(input.section, input.spec, ImpalaNetOptions{.init = defaults.init});
    const auto build = [&] { return std::make_shared<ImpalaNet>(options, rng); };
    return add("encoder", report_errors_at(input.section, "", build), options.features);
  }
  if (!is_float_vector(input.spec)) {
    const auto flatten = std::make_shared<Flatten>(input.spec);
    add("flatten", flatten, flatten->features());
  }
  if (input.kind == "flatten") return;
  EncoderKeys own;
  read_some(input.section, own, {"features"});
  MLPOptions layers;
  layers.in = extractor.features;
  layers.out = own.features;
  layers.hidden.clear();
  layers.activation = defaults.activation;
  layers.activate_last = true;
  layers.init = defaults.init;
  layers.norm = defaults.norm;
  layers.dropout = defaults.dropout;
  layers.output_gain = defaults.init == Init::kOrthogonal ? std::numbers::sqrt2 : 1;
  const NetworkRequest request{layers, rng, {input.section}};

  const auto kind =
      std::ranges::find(registry_.networks(), input.kind, &Registry::NetworkEntry::name);
  add("encoder", kind->build(request), request.layers.out);
}

EncoderRecipe EncoderRecipe::narrowed(const Config& role, const Keys& names) const {
  // Gymnasium's entries are under "observation", and the encoders' keys are written with slashes.
  const auto covers = [](const Key& name, const Input& input) {
    std::string dotted = name.str();
    std::ranges::replace(dotted, '/', '.');
    const std::string observed = input.observed.str() + ".";
    return observed.starts_with(dotted + ".") ||
           observed.starts_with("observation." + dotted + ".");
  };
  std::vector<std::string> valid;
  for (const Input& input : inputs_) {
    const Key& key = input.observed;
    valid.push_back((key.is_under("observation") ? key.below("observation") : key).str());
  }
  for (const Key& name : names) {
    if (name == "action_mask" || std::ranges::any_of(inputs_, std::bind_front(covers, name)))
      continue;
    const std::optional<std::string> guess = nearest_name(name.str(), valid, true);
    role.fail("inputs",
              c10::str("there is no observation \"", name, "\", or its encoder ignores it. ",
                       guess ? "Did you mean \"" + *guess + "\"? " : "",
                       "Valid: ", c10::Join(", ", valid), "."));
  }
  EncoderRecipe own = *this;
  std::erase_if(own.inputs_, [&](const Input& input) {
    return std::ranges::none_of(names, [&](const Key& name) { return covers(name, input); });
  });
  if (own.inputs_.empty())
    role.fail("inputs",
              c10::str("a network needs at least one. Valid: ", c10::Join(", ", valid), "."));
  return own;
}

FeatureExtractor EncoderRecipe::encode(const MLPOptions& defaults, Rng& rng) const {
  FeatureExtractor extractor;
  for (const Input& input : inputs_) {
    for (size_t i = 0; i < input.normalizer.stages.size(); ++i)
      extractor.add(input.normalizer.names[i], input.normalizer.stages[i], 0);
  }
  Keys encoded;
  int64_t total = 0;
  for (const Input& input : inputs_) {
    add_encoder(extractor, input, defaults, rng);
    encoded.push_back(extractor.key);
    total += extractor.features;
  }
  if (encoded.size() > 1)
    extractor.add("join", keyed(std::make_shared<Join>(), encoded, {"joined"}), total);
  return extractor;
}

}  // namespace wick::detail
