#pragma once
#include <wick/modules/actors.h>
#include <wick/modules/layers.h>

namespace wick::detail {

/// What the description of any actor has.
void save_network_and_keys(const NetworkPolicy& actor, Description& saved);

/// The registrations of Wick's own actors.
std::vector<LayerType> built_in_policies();

}  // namespace wick::detail
