#pragma once
// Copies a network's weights into another that may scale its inputs and outputs differently.
#include <wick/envs/env.h>
#include <wick/modules/keyed.h>
#include <wick/modules/normalizer.h>

#include <set>

namespace wick::detail {

/// value = centre + scale · scaled, for each element. Without tensors it changes nothing.
struct Scaling {
  torch::Tensor centre, scale;
};

/// A network's own tensors, and what is needed to give them the same meaning in another.
struct NetworkWeights {
  Keys observations;                               // That it reads; empty if it does not say.
  std::vector<std::string> layers;                 // In words; the same.
  std::vector<torch::Tensor> parameters, buffers;  // Without those of `normalizers`.
  std::map<std::string, Normalizer*> normalizers;  // By observation.
  /// For a stage whose input is scaled: the index of its first parameter, and the scaling.
  std::map<size_t, Scaling> inputs;
  std::set<size_t> linear_starts;  // The indices at which a stage starts with a matrix product.
};

NetworkWeights weights_of(TensorDictModule& network, const EnvSpec& spec);

/// What the first `rows` outputs of two networks stand for. Any others are left as they are.
struct OutputMeaning {
  std::optional<int64_t> rows;  // By default all.
  Scaling from, to;
};

/// Gives each normaliser of `to` that has seen nothing the statistics of its like in `from`.
void copy_statistics(const NetworkWeights& from, const NetworkWeights& to);

/// Makes `to` compute what `from` does, apart from the clipping of normalised inputs. Throws if
/// they do not fit, naming the network as `role`.
void copy_weights(const NetworkWeights& from, const NetworkWeights& to,
                  const OutputMeaning& outputs, const std::string& role);

}  // namespace wick::detail
