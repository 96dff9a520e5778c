#pragma once
#include <wick/config/detail/document.h>

namespace wick {
class Registry;
}

namespace wick::detail {

/// A key that nothing has read.
class UnknownKey : public InputError {
 public:
  UnknownKey(const std::string& message, std::string where, std::string key)
      : InputError(message), where_(std::move(where)), key_(std::move(key)) {}

  /// The same error; or, if other losses than `loss` take the key, one that names them.
  InputError explained(const Registry& registry, const std::string& loss) const;

 private:
  std::string where_, key_;
};

}  // namespace wick::detail
