#pragma once
#include <wick/config/config.h>
#include <wick/config/detail/document.h>

namespace wick::detail {

/// Refuses, at the first such key, a resolved config that differs from the `saved` one in anything
/// that the saved state depends on.
void check_resumable(const Config& root, const Node& resolved, const Node& saved);

}  // namespace wick::detail
