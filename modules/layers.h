#pragma once
#include <wick/modules/description.h>

#include <typeindex>

// Registering a layer, so that policy files can describe it and `Policy::load` can build it.
// Exports need no registration, since they follow what the layer computes.
namespace wick {

/// A base for a layer that is made as Self(options, rng). It checks the options and keeps them, and
/// lets the layer be cloned, as for a target network.
template <class Self, class LayerOptions>
class Layer : public Module {
 public:
  using Options = LayerOptions;
  const Options& options() const { return options_; }

 private:
  friend Self;
  explicit Layer(const Options& options) : options_(checked(options)) {}

  std::shared_ptr<Module> rebuild(Cloner& /*cloner*/) const override {
    Rng unused;  // The cloner copies the weights.
    return std::make_shared<Self>(options_, unused);
  }

  Options options_;
};

/// How one class of modules is saved and built. `layer_type` makes it.
struct LayerType {
  /// Sets options, as from a config.
  using ReadOptions = std::function<void(const Fields& fields)>;

  std::string name;
  std::type_index type;
  std::function<void(const torch::nn::Module& layer, Description& description)> save;
  std::function<Network(const Description& description)> load;
  /// Makes a new one from [*, in] to [*, out]. It is empty unless the options have those two sizes.
  std::function<Network(int64_t in, int64_t out, const ReadOptions& read, Rng& rng)> build;
  std::string summary;
  std::vector<OptionInfo> options;
};

/// For any module or policy. `save(module, description)` describes one, and `load(description)`
/// returns a shared pointer to another like it.
template <std::derived_from<torch::nn::Module> M, class Save, class Load>
LayerType layer_type(std::string name, Save save, Load load) {
  return {std::move(name), typeid(M),
          [save](const torch::nn::Module& layer, Description& description) {
            save(dynamic_cast<const M&>(layer), description);
          },
          [load](const Description& description) { return Network(load(description)); }};
}

namespace detail {

template <class Options>
constexpr bool kHasSizes = requires(Options options) { options.in = options.out; };

template <class Options>
Fields saved_fields(Options& options) {
  if constexpr (kHasSizes<Options>) {
    return Fields{{"in", options.in, kPositive, ""}, {"out", options.out, kPositive, ""}} +
           options.fields();
  } else {
    return options.fields();
  }
}

}  // namespace detail

/// For a module that is made as M(options, rng), and returns those from `options()`, as a Layer
/// does. What is saved is the options' field table, with `in` and `out` if it has those members. So
/// every other option that changes what the layer computes must be in the table.
template <std::derived_from<torch::nn::Module> M>
LayerType layer_type(std::string name, std::string summary = {}) {
  using Options = std::remove_cvref_t<decltype(std::declval<const M&>().options())>;
  const auto save = [](const M& layer, Description& description) {
    Options options = layer.options();
    description.set_fields(detail::saved_fields(options));
  };
  const auto load = [](const Description& description) {
    Options options;
    description.read_fields(detail::saved_fields(options));
    Rng unused;
    return std::make_shared<M>(options, unused);
  };
  LayerType type = layer_type<M>(std::move(name), save, load);
  type.summary = std::move(summary);
  type.options = describe_options<Options>();
  if constexpr (detail::kHasSizes<Options>) {
    type.build = [](int64_t in, int64_t out, const LayerType::ReadOptions& read, Rng& rng) {
      Options options;
      options.in = in;
      options.out = out;
      read(options.fields());
      return Network(std::make_shared<M>(options, rng));
    };
  }
  return type;
}

/// Makes the layer known to the whole program, which must do so before it saves or loads one. Files
/// hold the name, so keep it when the class is renamed. Wick's own names never clash with it.
/// Registering a class again under the same name does nothing.
void register_layer(LayerType type);

/// The same, from the arguments of `layer_type`. To name it in configs too, call
/// Registry::add_layer instead.
template <std::derived_from<torch::nn::Module> M, class... Arguments>
void register_layer(std::string name, Arguments... arguments) {
  register_layer(layer_type<M>(std::move(name), std::move(arguments)...));
}

}  // namespace wick
