#pragma once
#include <wick/core/random.h>
#include <wick/core/tensor_dict.h>

#include <vector>

namespace wick {

/// The shape, type and possible values of one step's observation or action. It has no device:
/// `zero` and `rand` make tensors on the default one.
class Spec {
 public:
  enum class Kind { kBounded, kUnbounded, kCategorical, kOneHot, kMultiCategorical, kComposite };
  struct Part;

  /// Every element lies in [low, high].
  static Spec bounded(c10::IntArrayRef shape, double low, double high,
                      torch::Dtype dtype = torch::kFloat);
  /// Each element has bounds of its own, which may be infinite.
  static Spec bounded(c10::IntArrayRef shape, std::vector<float> low, std::vector<float> high,
                      torch::Dtype dtype = torch::kFloat);
  static Spec unbounded(c10::IntArrayRef shape, torch::Dtype dtype = torch::kFloat);
  /// An int64 of shape [], from `start` to start + count - 1.
  static Spec categorical(int64_t count, int64_t start = 0);
  /// An int64 of shape [count], with a single 1.
  static Spec one_hot(int64_t count);
  /// An int64 of shape [counts.size()]: one choice for each count, from its start or from 0.
  static Spec multi_categorical(std::vector<int64_t> counts, std::vector<int64_t> starts = {});
  /// An action of named parts, which lie end to end in one vector. If they are all discrete, it is
  /// multi-categorical, and if all continuous, bounded. Otherwise it is kComposite: float32, with
  /// each choice as a whole number.
  static Spec composite(std::vector<Part> parts);
  /// This continuous spec, for an action whose elements are rounded to whole numbers before the
  /// environment gets them: all, or those that `which` marks.
  Spec rounded(std::vector<bool> which = {}) const;

  Kind kind() const { return kind_; }
  bool is_discrete() const { return !counts_.empty() && kind_ != Kind::kComposite; }
  c10::IntArrayRef shape() const { return shape_; }
  torch::Dtype dtype() const { return dtype_; }
  int64_t numel() const { return c10::multiply_integers(shape_); }
  /// The bounds of each element, if the spec is bounded or composite.
  const std::vector<float>& low() const { return low_; }
  const std::vector<float>& high() const { return high_; }
  bool has_finite_bounds() const;
  /// Which elements are whole numbers. Empty if the spec is neither rounded nor kComposite.
  const std::vector<bool>& whole() const { return whole_; }
  /// The number of values of each choice, and the first of them.
  const std::vector<int64_t>& counts() const { return counts_; }
  const std::vector<int64_t>& starts() const { return starts_; }
  /// The same, of a categorical or one-hot spec.
  int64_t count() const;
  int64_t start() const;
  const std::vector<Part>& parts() const { return parts_; }

  /// A composite action [*B, numel] as its parts, each with its own name, shape and type.
  TensorDict split(const torch::Tensor& action) const;
  /// Moves the whole elements of these actions, laid end to end, to the nearest possible values.
  void round(std::span<float> actions) const;

  torch::Tensor zero(c10::IntArrayRef batch_size = {}) const;
  /// Uniform where the values are bounded, and normal where they are not.
  torch::Tensor rand(c10::IntArrayRef batch_size, Rng& rng) const;
  /// Whether `value`, of shape [*B, *shape], has this type and only possible, finite values.
  bool contains(const torch::Tensor& value) const;

  bool operator==(const Spec&) const;

 private:
  template <class T>
  void fill_randomly(std::span<T> values, Rng& rng) const;

  Spec(Kind kind, c10::IntArrayRef shape, torch::Dtype dtype);

  Kind kind_;
  std::vector<int64_t> shape_;
  torch::Dtype dtype_;
  std::vector<float> low_, high_;
  std::vector<bool> whole_;
  std::vector<int64_t> counts_, starts_;
  std::vector<Part> parts_;
};

struct Spec::Part {
  Key name;
  Spec spec;
  bool operator==(const Part&) const = default;
};

/// Specs under nested keys: what a TensorDict holds.
class CompositeSpec {
 public:
  struct Entry {
    Key key;
    Spec spec;
    bool operator==(const Entry&) const = default;
  };

  CompositeSpec() = default;
  CompositeSpec(std::initializer_list<Entry> entries);
  /// A lone spec goes under "observation".
  CompositeSpec(Spec observation);  // NOLINT(*-explicit-*)

  auto begin() const { return entries_.begin(); }
  auto end() const { return entries_.end(); }
  bool empty() const { return entries_.empty(); }
  Keys keys() const;
  const Spec* find(const Key& key) const;
  const Spec& at(const Key& key) const;
  CompositeSpec& set(Key key, Spec spec);

  TensorDict zero(c10::IntArrayRef batch_size = {}) const;
  TensorDict rand(c10::IntArrayRef batch_size, Rng& rng) const;
  /// Whether `values` has every key, with values that its spec contains.
  bool contains(const TensorDict& values) const;

  bool operator==(const CompositeSpec&) const = default;

 private:
  std::vector<Entry> entries_;
};

std::ostream& operator<<(std::ostream& out, const Spec& spec);
std::ostream& operator<<(std::ostream& out, const CompositeSpec& spec);

}  // namespace wick
