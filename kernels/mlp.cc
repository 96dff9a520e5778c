#include <wick/kernels/mlp.h>

#include <wick/kernels/dense.h>

#include <algorithm>
#include <array>
#include <new>

namespace wick::kernels {
namespace {

constexpr std::size_t kLineFloats = 16;
constexpr std::align_val_t kLine{kLineFloats * sizeof(float)};

/// An odd number of cache lines, so that a column of a matrix spreads over every cache set.
std::size_t padded(std::size_t cols) {
  return ((cols + kLineFloats - 1) / kLineFloats | 1) * kLineFloats;
}

/// Two matrices that successive layers write in turn.
Matrix alternate(std::size_t turn, std::size_t rows, std::size_t cols) {
  thread_local std::array<Buffer, 2> buffers;
  return {buffers[turn % 2].reserve(rows * padded(cols)), rows, cols, padded(cols)};
}

/// Where the output of hidden layer `index` starts in a saved buffer.
std::size_t saved_offset(std::span<const Layer> layers, std::size_t index, std::size_t rows) {
  std::size_t offset = 0;
  for (const Layer& layer : layers.first(index)) offset += rows * padded(layer.weight.rows);
  return offset;
}

Matrix saved_output(std::span<const Layer> layers, std::size_t index, std::size_t rows,
                    const Buffer& saved) {
  const std::size_t cols = layers[index].weight.rows;
  return {saved.data() + saved_offset(layers, index, rows), rows, cols, padded(cols)};
}

/// Calls `body(first, count)` on blocks of nearly equal size.
template <class Body>
void for_blocks(std::size_t rows, Body body) {
  if (rows <= kBlockRows) return body(std::size_t{0}, rows);
  const std::size_t blocks = (rows + kBlockRows - 1) / kBlockRows;
  const std::size_t size = (rows + blocks - 1) / blocks;
  for (std::size_t first = 0; first < rows; first += size)
    body(first, std::min(size, rows - first));
}

}  // namespace

void Buffer::Free::operator()(float* data) const { ::operator delete(data, kLine); }

float* Buffer::reserve(std::size_t count) {
  if (count > capacity_) {
    storage_.reset(static_cast<float*>(::operator new(count * sizeof(float), kLine)));
    capacity_ = count;
  }
  return storage_.get();
}

void mlp_infer(std::span<const Layer> layers, ConstMatrix x, Matrix y) {
  for_blocks(x.rows, [&](std::size_t first, std::size_t count) {
    ConstMatrix in = x.slice_rows(first, count);
    for (std::size_t l = 0; l < layers.size(); ++l) {
      const Matrix out = l + 1 == layers.size() ? y.slice_rows(first, count)
                                                : alternate(l, count, layers[l].weight.rows);
      dense_forward(in, layers[l].weight, layers[l].bias, layers[l].activation, out);
      in = out;
    }
  });
}

void mlp_forward(std::span<const Layer> layers, ConstMatrix x, Buffer& saved, Matrix y) {
  saved.reserve(saved_offset(layers, layers.size() - 1, x.rows));
  for_blocks(x.rows, [&](std::size_t first, std::size_t count) {
    ConstMatrix in = x.slice_rows(first, count);
    for (std::size_t l = 0; l < layers.size(); ++l) {
      const Matrix all = l + 1 == layers.size() ? y : saved_output(layers, l, x.rows, saved);
      const Matrix out = all.slice_rows(first, count);
      dense_forward(in, layers[l].weight, layers[l].bias, layers[l].activation, out);
      in = out;
    }
  });
}

void mlp_backward(std::span<const Layer> layers, ConstMatrix x, const Buffer& saved, ConstMatrix y,
                  ConstMatrix dy, std::span<const LayerGrad> grads, InputGrad input) {
  // Nothing below the lowest wanted gradient is computed.
  std::size_t lowest = 0;
  if (!input.grad.data) {
    while (lowest < grads.size() && !grads[lowest].weight && !grads[lowest].bias) ++lowest;
    if (lowest == grads.size()) return;
  }
  for_blocks(x.rows, [&](std::size_t first, std::size_t count) {
    ConstMatrix delta = dy.slice_rows(first, count);
    if (layers.back().activation != Activation::kIdentity) {
      const Matrix before = alternate(layers.size(), count, dy.cols);
      activation_backward(y.slice_rows(first, count), layers.back().activation, delta, before);
      delta = before;
    }
    for (std::size_t l = layers.size(); l-- > lowest;) {
      const ConstMatrix weight = layers[l].weight;
      const ConstMatrix all = l == 0 ? x : ConstMatrix(saved_output(layers, l - 1, x.rows, saved));
      const ConstMatrix in = all.slice_rows(first, count);
      if (!grads.empty()) {
        const LayerGrad& grad = grads[l];
        const bool add = grad.accumulate || first > 0;
        if (grad.weight)
          dense_backward_weight(delta, in, add, {grad.weight, weight.rows, weight.cols});
        if (grad.bias) dense_backward_bias(delta, add, grad.bias);
      }
      if (l > lowest) {
        const Matrix below = alternate(l, count, weight.cols);
        dense_backward_input(delta, weight, in, layers[l - 1].activation, below);
        delta = below;
      } else if (input.grad.data) {
        dense_backward_input(delta, weight.slice_cols(input.first_column, input.grad.cols), {},
                             Activation::kIdentity, input.grad.slice_rows(first, count));
      }
    }
  });
}

}  // namespace wick::kernels
