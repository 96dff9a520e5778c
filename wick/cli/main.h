#pragma once

namespace wick {

/// The `wick` program. Returns its exit status: 0, 2 for bad input, or 1 for any other failure.
int main(int argc, const char* const* argv);

}  // namespace wick
