#pragma once
#include <wick/core/execution.h>
#include <wick/modules/detail/stages.h>

#include <deque>

// Gear 3: the one network pass that every built-in loss shares. A loss binds its networks and
// inputs, any of which may be refused, and then runs its own kernel on blocks of rows.
namespace wick::detail {

/// A network that has been bound for one call.
struct DirectNetwork {
  PlainNetwork plain;
  c10::SmallVector<int, 12> slots;  // Of each weight and bias in turn; -1 if it gets no gradient.
};

/// A block of rows of the batch, on one thread.
class DirectBlock {
 public:
  /// A forward pass that can be differentiated: fill `d_output`, then call `backward`.
  struct Pass {
    const DirectNetwork& network;
    kernels::ConstMatrix input, output;
    kernels::Matrix d_output;
    const kernels::Buffer& saved;
  };

  size_t first() const { return first_; }
  size_t rows() const { return rows_; }
  /// This block's part of a whole batch's rows. Null stays null.
  kernels::ConstMatrix of(kernels::ConstMatrix all) const { return all.slice_rows(first_, rows_); }
  template <class T>
  T* of(T* all, size_t width = 1) const {
    return all ? all + first_ * width : nullptr;
  }

  /// [rows, cols], valid until the block ends.
  kernels::Matrix scratch(size_t cols) { return next_buffer().matrix(rows_, cols); }

  /// `second` is a Q-network's action.
  kernels::Matrix infer(const DirectNetwork& network, kernels::ConstMatrix first,
                        kernels::ConstMatrix second = {});
  Pass forward(const DirectNetwork& network, kernels::ConstMatrix first,
               kernels::ConstMatrix second = {});
  /// Adds to the gradients of the network's parameters.
  void backward(const Pass& pass);
  /// Writes the gradient of the second input, and leaves the parameters alone.
  void backward_to_second(const Pass& pass, kernels::Matrix d_second);

  /// Where to add the gradient of a bound parameter; null if it gets none.
  float* grad(int slot) const { return slot < 0 ? nullptr : grads_[slot]; }

 private:
  friend class DirectPass;
  kernels::Buffer& next_buffer();

  size_t first_ = 0, rows_ = 0, used_ = 0;
  std::deque<kernels::Buffer> buffers_;
  std::vector<float*> grads_;
  kernels::Buffer own_grads_;  // For every thread but the first, which writes the real ones.
};

class DirectPass {
 public:
  void begin(const TensorDict& batch);

  /// Records why gear 3 does not apply. The first reason stands.
  std::nullopt_t refuse(const char* reason);
  /// Null while nothing has been refused. Nothing that was bound may be used otherwise.
  const char* refusal() const { return refusal_; }

  size_t rows() const { return batch_->numel(); }

  /// A network with `outputs` outputs (0: any number), trained unless it is a target.
  const DirectNetwork* bind(const TensorDictModule& network, size_t outputs, bool trained = true);
  /// A parameter outside the networks. Returns its slot for `DirectBlock::grad`.
  int bind(const torch::Tensor& parameter);
  /// The network's first input, from under `prefix`.
  kernels::ConstMatrix input(const DirectNetwork* network, size_t second_width = 0,
                             const Key* prefix = nullptr);

  /// One number a step.
  template <class T = float>
  const T* column(const Key& key) {
    return checked(plain_rows<T>(*batch_, key, 1));
  }
  /// `width` floats a step.
  kernels::ConstMatrix vectors(const Key& key, size_t width) {
    return {checked(plain_vectors<float>(*batch_, key, width)), rows(), width};
  }
  /// Discrete actions as indices, each of which is checked.
  const int64_t* choices(const Key& key, size_t count, bool one_hot, int64_t start);
  /// An action mask, or null if the batch has none. Every row has a legal action, or is `exempt`.
  const bool* mask(const Key& key, size_t count, const bool* exempt = nullptr);
  /// Standard-normal rows for each key: the batch's, or else drawn in this order. Call it last,
  /// because it draws only if nothing has been refused.
  template <size_t kCount>
  std::array<kernels::ConstMatrix, kCount> noises(const std::array<Key, kCount>& keys, size_t width,
                                                  Rng& rng) {
    std::array<kernels::ConstMatrix, kCount> all;
    for (size_t i = 0; i < kCount; ++i) {
      if (batch_->find(keys[i])) all[i] = vectors(keys[i], width);
    }
    const size_t size = rows() * width;
    float* const storage = noise_.reserve(kCount * size);
    for (size_t i = 0; i < kCount && !refusal_; ++i) {
      if (all[i].data) continue;
      rng.fill_normal({storage + i * size, size});
      all[i] = {storage + i * size, rows(), width};
    }
    return all;
  }
  /// The values of a coefficient or another buffer.
  const float* values(const torch::Tensor& buffer) {
    return checked(is_plain_float(buffer) ? elements(buffer).data() : nullptr);
  }
  float value(const torch::Tensor& buffer) { return values(buffer) ? *values(buffer) : 0; }

  /// Calls `body(block, sums)` on blocks that cover the batch, on several threads if there is
  /// enough work, and returns the total of the sums. The order of every addition is fixed.
  template <class Sums, class Body>
  Sums run(Body body) {
    struct alignas(64) Share {
      Sums sums{};
    };
    std::vector<Share> shares(count_shards());
    run_blocks(shares.size(),
               [&](DirectBlock& block, size_t shard) { body(block, shares[shard].sums); });
    for (size_t i = 1; i < shares.size(); ++i) shares[0].sums += shares[i].sums;
    return shares[0].sums;
  }

 private:
  template <class T>
  const T* checked(const T* data) {
    if (!data)
      refuse("an entry of the batch is missing, or not a contiguous CPU tensor of the usual type");
    return data;
  }
  size_t count_shards() const;
  void prepare_gradients();
  void run_blocks(size_t shards, c10::function_ref<void(DirectBlock&, size_t)> body);

  const TensorDict* batch_ = nullptr;
  const char* refusal_ = nullptr;
  std::deque<DirectNetwork> networks_;
  std::vector<const torch::Tensor*> parameters_;
  std::vector<int64_t> choices_;
  kernels::Buffer noise_;
  // Only memory outlives a call: gradient tensors that nobody else holds, and scratch space.
  std::vector<torch::Tensor> spare_grads_;
  std::vector<std::unique_ptr<DirectBlock>> blocks_;
};

}  // namespace wick::detail
