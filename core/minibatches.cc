#include <wick/core/minibatches.h>

#include <numeric>

namespace wick {

Minibatches::Minibatches(const TensorDict& batch, int64_t size, Rng& rng)
    : steps_(batch.flatten()),
      size_(std::min(size, std::max<int64_t>(batch.numel(), 1))),
      order_(batch.numel()) {
  TORCH_CHECK_VALUE(size > 0, "A minibatch needs a positive size, found ", size, ".");
  std::iota(order_.begin(), order_.end(), 0);
  rng.shuffle(order_);
}

TensorDict Minibatches::operator[](int64_t index) const {
  TORCH_CHECK_INDEX(index >= 0 && index < count(), "There are ", count(),
                    " minibatches, so none is ", "number ", index, ".");
  const int64_t first = index * size_;
  return steps_.take(std::span(order_).subspan(first, std::min(size_, std::ssize(order_) - first)));
}

}  // namespace wick
