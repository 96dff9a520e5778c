#pragma once
#include <wick/core/spec.h>
#include <wick/modules/mlp.h>
#include <wick/modules/recurrent.h>

#include <nlohmann/json.hpp>

#include <array>

// What the writer and the reader of descriptions share.
namespace wick::detail {

using Json = nlohmann::json;

template <class Enum>
struct SavedName {
  const char* name;
  Enum value;
};
template <class Enum, size_t kCount>
using SavedNames = std::array<SavedName<Enum>, kCount>;

constexpr auto kSavedSpecKinds = std::to_array<SavedName<Spec::Kind>>({
    {"bounded", Spec::Kind::kBounded},
    {"unbounded", Spec::Kind::kUnbounded},
    {"categorical", Spec::Kind::kCategorical},
    {"one_hot", Spec::Kind::kOneHot},
    {"multi_categorical", Spec::Kind::kMultiCategorical},
    {"composite", Spec::Kind::kComposite},
});
constexpr auto kSavedActivations = std::to_array<SavedName<Activation>>({
    {"tanh", Activation::kTanh},
    {"relu", Activation::kRelu},
    {"elu", Activation::kElu},
    {"silu", Activation::kSilu},
    {"gelu", Activation::kGelu},
});
constexpr auto kSavedCells = std::to_array<SavedName<Cell>>({
    {"gru", Cell::kGRU},
    {"lstm", Cell::kLSTM},
});

/// Calls `read` on the parsed text. Any fault in the JSON becomes a ValueError.
template <class Read>
auto from_description(const std::string& text, Read read) {
  try {
    return read(Json::parse(text, [](int depth, auto, auto&) {
      TORCH_CHECK_VALUE(depth <= 64, "its description is nested too deeply.");
      return true;
    }));
  } catch (const Json::exception& error) {
    TORCH_CHECK_VALUE(false, "its description is malformed: ", error.what());
  }
}

}  // namespace wick::detail
