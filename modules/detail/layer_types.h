#pragma once
// Finding a layer's registration.
#include <wick/modules/layers.h>

namespace wick::detail {

/// Wick's own layers and policies. Their names and keys are part of the policy file's format.
const std::vector<LayerType>& built_in_layers();

/// Those that `register_layer` has been given so far.
std::vector<LayerType> registered_layers();

}  // namespace wick::detail
