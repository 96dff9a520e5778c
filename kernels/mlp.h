#pragma once
#include <wick/kernels/matrix.h>

#include <memory>
#include <span>
#include <vector>

// Whole passes through a stack of dense layers.
namespace wick::kernels {

/// Rows handled at a time, so that their activations stay in the second-level cache.
constexpr std::size_t kBlockRows = 256;

/// Floats aligned to a cache line. It only grows, and growing loses the contents.
class Buffer {
 public:
  float* reserve(std::size_t count);
  /// A matrix without gaps between its rows.
  Matrix matrix(std::size_t rows, std::size_t cols) { return {reserve(rows * cols), rows, cols}; }
  float* data() const { return storage_.get(); }

 private:
  struct Free {
    void operator()(float* data) const;
  };
  std::unique_ptr<float, Free> storage_;
  std::size_t capacity_ = 0;
};

struct Layer {
  ConstMatrix weight;  // [out, in]
  const float* bias;
  Activation activation;
};

/// Where a layer's gradients go. A null pointer skips that gradient.
struct LayerGrad {
  float* weight = nullptr;
  float* bias = nullptr;
  bool accumulate = false;  // Add, instead of overwriting.
};

/// Where the gradient of some neighbouring input columns goes.
struct InputGrad {
  Matrix grad;
  std::size_t first_column = 0;
};

/// y = layers(x), keeping nothing.
void mlp_infer(std::span<const Layer> layers, ConstMatrix x, Matrix y);

/// y = layers(x), keeping the hidden activations in `saved` for `mlp_backward`.
void mlp_forward(std::span<const Layer> layers, ConstMatrix x, Buffer& saved, Matrix y);

/// Back-propagates dy, the gradient of y. `grads` has an entry for each layer, or none at all.
void mlp_backward(std::span<const Layer> layers, ConstMatrix x, const Buffer& saved, ConstMatrix y,
                  ConstMatrix dy, std::span<const LayerGrad> grads, InputGrad input = {});

}  // namespace wick::kernels
