#pragma once
#include <wick/core/detail/host.h>
#include <wick/modules/detail/fused_mlp.h>
#include <wick/modules/keyed.h>
#include <wick/modules/normalizer.h>
#include <wick/modules/units.h>

#include <optional>

// Looking inside keyed networks, for shared trunks and for chains that kernels can run whole.
namespace wick::detail {

/// Its stages in order, with those of any inner Sequence in their place.
std::vector<TensorDictModule*> stages_of(TensorDictModule& network);

/// The outputs of two networks, running the stages that both begin with only once.
std::pair<torch::Tensor, torch::Tensor> outputs_of_both(TensorDictModule& first,
                                                        TensorDictModule& second,
                                                        const TensorDict& batch);

/// A network that is just fusable MLPs in a chain, perhaps after a Normalizer and a StandardAction.
/// It points at the weights, so it lasts for one public call.
struct PlainNetwork {
  static std::optional<PlainNetwork> match(const TensorDictModule& network);

  size_t in_features() const { return layers.front().weight.cols; }
  size_t out_features() const { return layers.back().weight.rows; }

  /// The first input, a float32 [*B, features] under `prefix`, as rows. Nothing if the batch's
  /// entry is not that or needs a gradient. `second_width` is that of the second input.
  std::optional<kernels::ConstMatrix> first_input(const TensorDict& batch, size_t second_width = 0,
                                                  const Key* prefix = nullptr) const;

  /// What the first layer reads: `first`, normalised, beside `second`, in standard units. It is
  /// `first` itself when there is nothing to do, and is otherwise built in `storage`.
  kernels::ConstMatrix input(kernels::ConstMatrix first, kernels::ConstMatrix second,
                             kernels::Buffer& storage) const;

  const Key* first_key = nullptr;
  const Key* second_key = nullptr;  // A Q-network's action.
  const Normalizer* normalizer = nullptr;
  const StandardAction* units = nullptr;  // Of the second input.
  KernelLayers layers;
  c10::SmallVector<const Linear*, 6> linears;
};

/// The entry as rows of `width` numbers of type T, if it is exactly that and needs no gradient. A
/// width of 1 may also be stored without its dimension.
template <class T>
const T* plain_rows(const TensorDict& batch, const Key& key, size_t width) {
  const torch::Tensor* leaf = batch.find(key);
  if (!leaf || leaf->requires_grad() || !is_plain(*leaf, c10::CppTypeToScalarType<T>::value)) {
    return nullptr;
  }
  const int64_t extra = leaf->dim() - batch.dim();
  const bool fits =
      extra == 1 ? std::cmp_equal(leaf->sizes().back(), width) : extra == 0 && width == 1;
  return fits ? static_cast<const T*>(leaf->const_data_ptr()) : nullptr;
}

/// As `plain_rows`, for an entry that must have its last dimension even if that is 1.
template <class T>
const T* plain_vectors(const TensorDict& batch, const Key& key, size_t width) {
  const T* rows = plain_rows<T>(batch, key, width);
  return rows && batch.at(key).dim() > batch.dim() ? rows : nullptr;
}

}  // namespace wick::detail
