#pragma once
#include <torch/types.h>

#include <functional>
#include <map>
#include <ranges>
#include <string>

namespace wick {

using NamedTensors = std::map<std::string, torch::Tensor>;

class State;

/// Anything that changes during training. It lists what it holds; saving and loading are shared.
class Stateful {
 public:
  virtual ~Stateful() = default;
  virtual void expose(State& state) = 0;
};

/// A list of names for live variables, built by `Stateful::expose` and used at once.
class State {
 public:
  void add(const std::string& name, const torch::Tensor& tensor);
  /// Everything that `part` exposes, under "name.".
  void add(const std::string& name, Stateful& part);

  template <class T>
    requires std::is_arithmetic_v<T>
  void add(const std::string& name, T& number) {
    add_memory(name, &number, {}, c10::CppTypeToScalarType<T>::value);
  }
  /// An array or vector of numbers, whose length must be the same when it is loaded.
  template <std::ranges::contiguous_range Range>
  void add(const std::string& name, Range& numbers) {
    add_memory(name, std::ranges::data(numbers), std::ranges::ssize(numbers),
               c10::CppTypeToScalarType<std::ranges::range_value_t<Range>>::value);
  }

  /// As `add`, for a variable that older saved states lack. Loading one of those leaves it alone.
  template <class T>
  void add_optional(const std::string& name, T&& variable) {
    add(name, std::forward<T>(variable));
    mark_optional(full_name(name));
  }

  /// State whose keys or shapes are not known before it is loaded. A tensor with an empty key is
  /// saved under the name of the whole.
  struct Custom {
    std::function<NamedTensors()> save;
    /// Throws unless the tensors fit. Returns what copies them in, and changes nothing itself.
    std::function<std::function<void()>(const NamedTensors&)> prepare;
  };
  void add_custom(const std::string& name, Custom custom);
  /// Has `load` first give `check` all the tensors at this level, for parts that must agree.
  void add_check(std::function<void(const NamedTensors&)> check);
  /// Leaves out everything under "name.".
  void erase(const std::string& name);

  /// Whether a tensor, a number or an array has this whole name.
  bool contains(const std::string& name) const { return variables_.contains(name); }

  /// The tensors themselves, and copies of the numbers.
  NamedTensors tensors() const;

  /// Copies `source` into the variables, each on its own device and in its own floating type.
  /// Nothing changes unless the names and shapes all match.
  void load(const NamedTensors& source) const;

 private:
  void add_memory(const std::string& name, void* data, c10::IntArrayRef sizes, torch::Dtype dtype);
  void mark_optional(const std::string& name);
  std::string full_name(const std::string& name) const;

  struct Variable {
    torch::Tensor view;
    bool borrowed;  // The memory is not the tensor's own.
    bool optional = false;
  };
  std::string prefix_;
  std::map<std::string, Variable> variables_;
  std::map<std::string, Custom> customs_;
  std::multimap<std::string, std::function<void(const NamedTensors&)>> checks_;  // By prefix.
};

NamedTensors state_dict(Stateful& object);
void load_state_dict(Stateful& object, const NamedTensors& source);

}  // namespace wick
