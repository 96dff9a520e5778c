#pragma once
#include <wick/core/checks.h>
#include <wick/core/random.h>

#include <functional>
#include <variant>

namespace wick {

/// What a scripted player sees of one agent's turn.
class ScriptInput {
 public:
  /// `rows` are contiguous, and on the host.
  ScriptInput(const TensorDict& rows, int64_t row, Rng& rng) : rng(rng), rows_(rows), row_(row) {}

  Rng& rng;  // Draw from nothing else, and runs repeat.

  /// The elements of an observation, in row-major order. T is its spec's type.
  template <class T = float>
  std::span<const T> observation(const Key& key = "observation") const {
    const torch::Tensor& all = required(rows_, key, "the environment");
    TORCH_CHECK_VALUE(all.scalar_type() == c10::CppTypeToScalarType<T>::value, "The observation \"",
                      key, "\" is ", all.dtype(), ". Use observation<T>() with that type.");
    const int64_t size = all.numel() / rows_.numel();
    return {static_cast<const T*>(all.const_data_ptr()) + row_ * size, static_cast<size_t>(size)};
  }
  std::span<const bool> action_mask() const { return observation<bool>("action_mask"); }
  /// The agent's place in its group.
  int64_t agent() const { return observation<int64_t>("agent")[0]; }

 private:
  const TensorDict& rows_;
  int64_t row_;
};

/// One choice, or the numbers of any other action.
using ScriptedAction = std::variant<int64_t, std::vector<float>>;
/// A player in plain C++. Workers may call it from several threads at once.
using Script = std::function<ScriptedAction(const ScriptInput& in)>;

}  // namespace wick
