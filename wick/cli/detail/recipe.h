#pragma once
#include <wick/cli/detail/document.h>
#include <wick/trainers/trainer.h>

namespace wick::detail {

/// A whole config, checked and built. Nothing has been written or trained.
struct Recipe {
  std::unique_ptr<Trainer> trainer;
  Node resolved;
  std::string title;  // Such as "clip_ppo on CartPole-v1".
};

/// Throws InputError for any mistake in the config. The trainer will write to `folder`.
Recipe build_recipe(Node document, const std::filesystem::path& folder = {});

}  // namespace wick::detail
