#pragma once
#include <wick/modules/actors.h>
#include <wick/modules/detail/stages.h>

#include <algorithm>

// Policies on plain memory, for rollouts that make no tensor for each step.
namespace wick::detail {

struct RowRequest {
  /// Host tensors [envs, ...], which the collector rewrites in place before each step.
  const TensorDict& step;
  /// Null to act without exploring. A row policy draws from it exactly as the tensor one does.
  Rng* rng;
  /// How many steps will be taken.
  int64_t steps;
};

/// Where a discrete choice goes: an index for each row, or a one-hot vector.
struct ChoiceColumn {
  int64_t* data;
  size_t count;
  bool one_hot;
  int64_t start;

  void set(size_t row, size_t choice) const {
    if (!one_hot) {
      data[row] = start + static_cast<int64_t>(choice);
      return;
    }
    std::fill_n(data + row * count, count, 0);
    data[row * count + choice] = 1;
  }
};

/// It lasts for one rollout, during which the weights cannot change.
class RowPolicy {
 public:
  explicit RowPolicy(const RowRequest& request) : outputs_({}, request.step.batch_size()) {}
  virtual ~RowPolicy() = default;

  /// Reads the request's step, and rewrites `outputs` in place.
  virtual void act() = 0;
  const TensorDict& outputs() const { return outputs_; }

 protected:
  size_t rows() const { return outputs_.numel(); }
  /// Adds an output [envs, *shape].
  template <class T>
  T* add_output(const Key& key, c10::IntArrayRef shape = {}) {
    const torch::Tensor column =
        host_empty(join_sizes(outputs_.batch_size(), shape), c10::CppTypeToScalarType<T>::value);
    outputs_.set(key, column);
    return elements<T>(column).data();
  }
  ChoiceColumn add_choice(const Key& key, size_t count, bool one_hot, int64_t start) {
    const auto width = static_cast<int64_t>(count);
    return {add_output<int64_t>(key, c10::IntArrayRef(&width, one_hot ? 1 : 0)), count, one_hot,
            start};
  }
  /// Takes over an output of a wrapped policy, to change it in place.
  template <class T>
  T* share_output(const RowPolicy& inner, const Key& key) {
    outputs_.set(key, inner.outputs_.at(key));
    return elements<T>(outputs_.at(key)).data();
  }

 private:
  TensorDict outputs_;
};

/// A plain network, bound to the observations of a request.
class RowNetwork {
 public:
  /// Nothing unless the network is plain and the step has its input.
  static std::optional<RowNetwork> bind(const TensorDictModule& network, const RowRequest& request);

  size_t out_features() const { return plain_.out_features(); }
  void run(kernels::Matrix output);

 private:
  RowNetwork(PlainNetwork plain, kernels::ConstMatrix input, int64_t steps);

  PlainNetwork plain_;
  kernels::ConstMatrix input_;
  kernels::Buffer storage_;
  std::optional<kernels::PackedMlp> packed_;
};

/// The network of an actor that needs `per_action` outputs for each number of its action.
std::optional<RowNetwork> bind_continuous(const NetworkPolicy& actor, const ActionBounds& bounds,
                                          size_t per_action, const RowRequest& request);

/// Finds a batch's action mask, leaving `mask` null if it has none. False if it has one that is
/// not plain bools [*B, count].
inline bool find_plain_mask(const TensorDict& batch, const Key& key, size_t count,
                            const bool*& mask) {
  mask = plain_vectors<bool>(batch, key, count);
  return mask || !batch.find(key);
}

}  // namespace wick::detail
