// The registrations of Wick's own layers.
#include <wick/modules/detail/built_in_policies.h>
#include <wick/modules/detail/layer_types.h>
#include <wick/modules/encoders.h>
#include <wick/modules/impala_net.h>
#include <wick/modules/normalizer.h>
#include <wick/modules/q_actors.h>
#include <wick/modules/recurrent.h>
#include <wick/modules/renorm_mlp.h>
#include <wick/modules/residual_mlp.h>

namespace wick::detail {
namespace {

Fields hidden_layer_fields(MLPOptions& options) {
  return select_fields(options.fields(), {"activation", "norm", "dropout"});
}

void save_mlp(const MLP& mlp, Description& saved) {
  std::vector<int64_t> sizes = {mlp.in_features()};
  for (const auto& layer : mlp.layers()) sizes.push_back(layer->weight().size(0));
  MLPOptions options{.activation = mlp.activation(), .norm = mlp.norm(), .dropout = mlp.dropout()};
  saved.set("sizes", sizes);
  saved.set_fields(hidden_layer_fields(options));
  saved.set("activate_last", mlp.activate_last());
  saved.set("noisy", !find_modules(mlp, &Module::has_weight_noise).empty());
}

std::shared_ptr<MLP> load_mlp(const Description& saved) {
  const std::vector<int64_t> sizes = saved.integers("sizes");
  TORCH_CHECK_VALUE(sizes.size() >= 2, "it has an MLP without layers.");
  for (size_t i = 1; i < sizes.size(); ++i) saved.claim_weights(sizes[i - 1], sizes[i]);
  MLPOptions options{.in = sizes.front(),
                     .out = sizes.back(),
                     .hidden = {sizes.begin() + 1, sizes.end() - 1},
                     .activate_last = saved.flag("activate_last"),
                     .noisy_sigma = saved.flag("noisy") ? 1.0 : 0.0};
  saved.read_fields(hidden_layer_fields(options));
  Rng unused;
  return mlp(options, unused);
}

void claim_count(const Description& saved, double weights) {
  saved.claim_weights(static_cast<int64_t>(std::min(weights, 1e18)));
}

/// For a ConvNet or an ImpalaNet.
template <class Net, class Options>
LayerType image_network(const char* name) {
  const auto save = [](const Net& net, Description& saved) {
    Options options = net.options();
    saved.set("shape", options.shape);
    saved.set_fields(options.fields());
  };
  const auto load = [](const Description& saved) {
    Options options{.shape = saved.integers("shape")};
    saved.read_fields(options.fields());
    claim_count(saved, Net::count_weights(options));
    Rng unused;
    return std::make_shared<Net>(options, unused);
  };
  return layer_type<Net>(name, save, load);
}

/// For a ResidualMLP or a RenormMLP.
template <class Net>
LayerType dense_network(const char* name) {
  const auto save = [](const Net& net, Description& saved) {
    typename Net::Options options = net.options();
    saved.set_fields(saved_fields(options));
  };
  const auto load = [](const Description& saved) {
    typename Net::Options options;
    saved.read_fields(saved_fields(options));
    claim_count(saved, Net::count_weights(options));
    Rng unused;
    return std::make_shared<Net>(options, unused);
  };
  return layer_type<Net>(name, save, load);
}

void save_norm(const NormLayer& norm, Description& saved) {
  saved.set("features", norm.weight().numel());
}

std::shared_ptr<LayerNorm> load_layer_norm(const Description& saved) {
  saved.claim_weights(saved.integer("features"));
  return std::make_shared<LayerNorm>(saved.integer("features"));
}

void save_batch_norm(const BatchNorm& norm, Description& saved) {
  save_norm(norm, saved);
  BatchNormOptions options = norm.options();
  saved.set_fields(options.fields());
}

std::shared_ptr<BatchNorm> load_batch_norm(const Description& saved) {
  saved.claim_weights(saved.integer("features"));
  BatchNormOptions options;
  saved.read_fields(options.fields());
  return std::make_shared<BatchNorm>(saved.integer("features"), options);
}

Fields recurrent_fields(RecurrentOptions& options) {
  return {{"cell", options.cell, {{"gru", Cell::kGRU}, {"lstm", Cell::kLSTM}}, ""},
          {"in", options.in, ""},
          {"size", options.size, ""}};
}

void save_recurrent(const Recurrent& layer, Description& saved) {
  RecurrentOptions options = layer.options();
  saved.set_fields(recurrent_fields(options));
  saved.set("keys.input", options.keys.input.str());
  saved.set("keys.output", options.keys.output.str());
  saved.set("keys.state", options.keys.state.str());
  saved.set("keys.is_init", options.keys.is_init.str());
  saved.set("keys.continues", options.keys.continues.str());
}

std::shared_ptr<Recurrent> load_recurrent(const Description& saved) {
  RecurrentOptions options{.keys = {.input = saved.text("keys.input"),
                                    .output = saved.text("keys.output"),
                                    .state = saved.text("keys.state"),
                                    .is_init = saved.text("keys.is_init"),
                                    .continues = saved.text("keys.continues")}};
  saved.read_fields(recurrent_fields(options));
  saved.claim_weights(options.in, options.size);
  saved.claim_weights(options.size, options.size);
  Rng unused;
  return recurrent(options, unused);
}

void save_normalizer(const Normalizer& normalizer, Description& saved) {
  saved.set("features", normalizer.mean().numel());
  saved.set("clip", normalizer.clip());
}

std::shared_ptr<Normalizer> load_normalizer(const Description& saved) {
  saved.claim_weights(saved.integer("features"));
  return std::make_shared<Normalizer>(saved.integer("features"), saved.number("clip"));
}

void save_flatten(const Flatten& flatten, Description& saved) { saved.set("spec", flatten.spec()); }

std::shared_ptr<Flatten> load_flatten(const Description& saved) {
  return std::make_shared<Flatten>(saved.spec("spec"));
}

void save_keyed(const Keyed& keyed, Description& saved) {
  saved.set("in_keys", keyed.in_keys());
  saved.set("out_keys", keyed.out_keys());
  saved.set_layer("module", *keyed.module());
}

std::shared_ptr<Keyed> load_keyed(const Description& saved) {
  return saved.layer("module").keyed(saved.keys("in_keys"), saved.keys("out_keys"));
}

void save_sequence(const Sequence& sequence, Description& saved) {
  saved.set("names", sequence.named_children().keys());
  saved.set_layers("stages", sequence.stages());
}

std::shared_ptr<Sequence> load_sequence(const Description& saved) {
  return std::make_shared<Sequence>(saved.layers("stages"), saved.texts("names"));
}

template <class M>
LayerType layer_without_options(const char* name) {
  return layer_type<M>(
      name, [](const M&, Description&) {},
      [](const Description&) { return std::make_shared<M>(); });
}

std::vector<LayerType> list_built_in_layers() {
  std::vector<LayerType> types = {
      layer_type<MLP>("mlp", save_mlp, load_mlp),
      dense_network<ResidualMLP>("simba"),
      dense_network<RenormMLP>("renorm_mlp"),
      image_network<ConvNet, ConvNetOptions>("conv"),
      image_network<ImpalaNet, ImpalaNetOptions>("impala"),
      layer_type<LayerNorm>("layer_norm", save_norm, load_layer_norm),
      layer_type<BatchNorm>("batch_norm", save_batch_norm, load_batch_norm),
      layer_type<Recurrent>("recurrent", save_recurrent, load_recurrent),
      layer_type<Normalizer>("normalizer", save_normalizer, load_normalizer),
      layer_type<Flatten>("flatten", save_flatten, load_flatten),
      layer_type<Keyed>("keyed", save_keyed, load_keyed),
      layer_type<Sequence>("sequence", save_sequence, load_sequence),
      layer_without_options<DuelingHead>("dueling_head"),
      layer_without_options<Join>("join"),
  };
  std::ranges::copy(built_in_policies(), std::back_inserter(types));
  return types;
}

}  // namespace

const std::vector<LayerType>& built_in_layers() {
  static const std::vector<LayerType> types = list_built_in_layers();
  return types;
}

}  // namespace wick::detail
