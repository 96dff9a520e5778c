#pragma once
#include <wick/modules/keyed.h>
#include <wick/modules/normalizer.h>

namespace wick::detail {

/// The modules that keep statistics of their input, in an agent's keyed networks, and how to find
/// what each is given.
class Normalizers {
 public:
  /// Adds those below `root` that are not known yet.
  void add(torch::nn::Module& root);

  bool empty() const { return known_.empty(); }
  bool all_updated() const;

  /// Updates each with its input for these steps, apart from any that are "discarded".
  void update(const TensorDict& batch) const;

 private:
  struct OnKey {
    Key key;
    Module* normalizer;
  };
  /// Normalizers whose input is found only by running these stages of a network.
  struct Inner {
    TensorDictModule* network;
    std::vector<TensorDictModule*> stages;
    std::vector<Module*> normalizers;
  };

  void add_network(TensorDictModule& network);
  static void update_inner(const Inner& inner, TensorDict batch);

  std::vector<const Module*> known_;
  std::vector<OnKey> on_keys_;
  std::vector<Inner> inner_;
};

}  // namespace wick::detail
