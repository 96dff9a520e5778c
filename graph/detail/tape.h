#pragma once
// What a function did on one call: the operators that it ran, and the memory that they touched.
#include <wick/core/detail/host_op.h>
#include <wick/graph/detail/layout.h>

#include <ATen/core/dispatch/Dispatcher.h>

#include <variant>

namespace wick::detail::graph {

/// A piece of memory that tensors view. Operators may write to it more than once.
struct Storage {
  enum class Kind {
    kArgument,  // A leaf of the batch.
    kOutside,   // A weight, a buffer, or any other tensor that outlives the call.
    kConstant,  // It starts as `contents`, which depend on neither of those.
    kComputed,
  };

  Kind kind;
  torch::Dtype dtype;
  int64_t size;
  torch::Tensor contents;
  bool is_written = false;
};

/// A tensor. It is known by its memory, since autograd hands saved ones back as new objects.
struct Place {
  Layout layout;
  int storage = -1;  // Negative for an undefined tensor.

  bool operator==(const Place&) const = default;
};

struct Argument {
  c10::IValue value;  // Only for one that has no `tensors`, such as a number.
  c10::SmallVector<Place, 1> tensors;
  c10::TypePtr list_of;  // The type of the elements, if the tensors are a list.
  bool is_written = false;
};

struct Call {
  std::variant<c10::OperatorHandle, HostOp> op;
  std::vector<Argument> arguments;
  /// Every tensor that it returned. One that is a view of an argument counts as undefined.
  c10::SmallVector<Place, 1> results;
  int stream = -1;  // Which of the recording's streams a host operation drew from.

  /// Such as "aten::add".
  std::string name() const;
};

/// The arguments of a call of an operator, with the tensors that `tensor_at` gives.
torch::jit::Stack stack_of(
    const Call& call, c10::function_ref<torch::Tensor(const Argument&, const Place&)> tensor_at);
/// Visits each tensor that the call has left on the stack, unless its place is undefined.
void for_each_result(const Call& call, const torch::jit::Stack& stack,
                     c10::function_ref<void(const Place&, torch::Tensor)> visit);

/// A tensor from outside, as it was when it was recorded.
struct OutsideTensor {
  torch::Tensor tensor;
  Place place;
};

/// Views and operators on constants are not on it.
struct Tape {
  std::vector<Storage> storages;  // The first are the leaves of the batch, in order.
  std::vector<Call> calls;
  std::vector<Place> results;
  std::vector<OutsideTensor> outside;
};

/// Whether both did the same, to the same tensors from outside and with the same constants.
bool operator==(const Tape& a, const Tape& b);
bool same_outside(const Tape& a, const Tape& b);
/// For recordings on batches of two sizes: whether the size has entered no number.
bool same_but_for_rows(const Tape& fewer, const Tape& more);

/// All of a tensor's memory, as a vector of its type.
torch::Tensor whole_storage(const torch::Tensor& tensor);
/// For contiguous tensors, or undefined ones.
bool same_bytes(const torch::Tensor& a, const torch::Tensor& b);

/// Whether a call does more than compute its results from its arguments.
bool has_effects(const c10::OperatorHandle& op);

}  // namespace wick::detail::graph
