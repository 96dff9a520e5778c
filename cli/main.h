#pragma once

namespace wick {

class Registry;

/// The `wick` program. Returns its exit status: 0, 2 for bad input, or 1 for any other failure.
int main(int argc, const char* const* argv);
/// The same, with your own losses, environments, layers, samplers and hooks.
int main(int argc, const char* const* argv, const Registry& registry);

}  // namespace wick
