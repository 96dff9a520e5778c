#pragma once
#include <wick/c.h>
#include <wick/envs/env.h>

struct wick_spec {
  wick::CompositeSpec observations;
  std::vector<wick::Spec::Part> action;
  bool has_mask = false;

  /// Throws if it is not complete.
  wick::EnvSpec whole() const;
};
