#include <wick/modules/layers.h>

#include <wick/modules/detail/layer_types.h>

#include <mutex>

namespace wick {
namespace {

struct RegisteredLayers {
  std::mutex mutex;
  std::vector<LayerType> types;
};

RegisteredLayers& layers_of_program() {
  static RegisteredLayers layers;
  return layers;
}

}  // namespace

void register_layer(LayerType type) {
  TORCH_CHECK_VALUE(!type.name.empty(), "Every layer needs a name.");
  auto& [mutex, types] = layers_of_program();
  const std::scoped_lock lock(mutex);
  for (const LayerType& other : types) {
    if (other.type == type.type && other.name == type.name) return;
    TORCH_CHECK_VALUE(other.name != type.name, "The layer \"", type.name,
                      "\" is already registered, for another class. Choose another name.");
    TORCH_CHECK_VALUE(other.type != type.type, "The class of the layer \"", type.name,
                      "\" is already registered as \"", other.name, "\". Register it once.");
  }
  types.push_back(std::move(type));
}

std::vector<LayerType> detail::registered_layers() {
  auto& [mutex, types] = layers_of_program();
  const std::scoped_lock lock(mutex);
  return types;
}

}  // namespace wick
