#pragma once
#include <wick/core/key.h>

namespace wick::detail {

/// Whether an entry of a loss's result is minimised, or is only a diagnostic.
inline bool is_loss_term(const Key& key) { return key.str().starts_with("loss"); }

}  // namespace wick::detail
