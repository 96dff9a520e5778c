#pragma once
#include <wick/core/random.h>
#include <wick/core/tensor_dict.h>

namespace wick {

/// One shuffled pass over the steps of a batch, for a range-based `for`. The batch dimensions are
/// flattened; the last minibatch may be short. Each is gathered when the loop reaches it.
class Minibatches {
 public:
  Minibatches(const TensorDict& batch, int64_t size, Rng& rng);

  class Iterator {
   public:
    Iterator(const Minibatches& all, int64_t index) : all_(&all), index_(index) {}
    TensorDict operator*() const { return (*all_)[index_]; }
    Iterator& operator++() {
      ++index_;
      return *this;
    }
    bool operator==(const Iterator&) const = default;

   private:
    const Minibatches* all_;
    int64_t index_;
  };

  int64_t count() const { return (std::ssize(order_) + size_ - 1) / size_; }
  TensorDict operator[](int64_t index) const;
  Iterator begin() const { return {*this, 0}; }
  Iterator end() const { return {*this, count()}; }

 private:
  TensorDict steps_;
  int64_t size_;
  std::vector<int64_t> order_;
};

}  // namespace wick
