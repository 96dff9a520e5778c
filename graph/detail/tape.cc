#include <wick/graph/detail/tape.h>

#include <wick/graph/detail/watch.h>

#include <algorithm>
#include <bit>
#include <cstring>

namespace wick::detail::graph {
namespace {

bool same_value(const c10::IValue& a, const c10::IValue& b) {
  if (a.isTensor()) return b.isTensor() && same_bytes(a.toTensor(), b.toTensor());
  if (a.isDouble() && b.isDouble())
    return std::bit_cast<uint64_t>(a.toDouble()) == std::bit_cast<uint64_t>(b.toDouble());
  return a == b;
}

/// What a live_scalar gives now. Two that captured different numbers are different.
std::optional<uint32_t> live_value(const Call& call) {
  const auto* op = std::get_if<HostOp>(&call.op);
  if (!op || op->rng || op->uses_generator || !call.arguments.empty()) return std::nullopt;
  float value = 0;
  op->run({.out = {&value, 1}});
  return std::bit_cast<uint32_t>(value);
}

bool same_argument(const Argument& a, const Argument& b) {
  return a.tensors == b.tensors && same_value(a.value, b.value);
}

bool same_call(const Call& a, const Call& b) {
  return a.name() == b.name() && live_value(a) == live_value(b) && a.stream == b.stream &&
         a.results == b.results && std::ranges::equal(a.arguments, b.arguments, same_argument);
}

}  // namespace

torch::jit::Stack stack_of(
    const Call& call, c10::function_ref<torch::Tensor(const Argument&, const Place&)> tensor_at) {
  torch::jit::Stack stack;
  for (const Argument& argument : call.arguments) {
    if (argument.tensors.empty()) {
      stack.push_back(argument.value);
    } else if (!argument.list_of) {
      stack.emplace_back(tensor_at(argument, argument.tensors[0]));
    } else {
      const c10::impl::GenericList list(argument.list_of);
      for (const Place& place : argument.tensors)
        list.push_back(place.storage < 0 ? c10::IValue() : c10::IValue(tensor_at(argument, place)));
      stack.emplace_back(list);
    }
  }
  return stack;
}

void for_each_result(const Call& call, const torch::jit::Stack& stack,
                     c10::function_ref<void(const Place&, torch::Tensor)> visit) {
  const Place* next = call.results.data();
  for (const c10::IValue& returned : stack) {
    auto tensors = tensors_in(returned);
    if (returned.isTensor() && tensors.empty()) ++next;
    for (torch::Tensor& tensor : tensors) {
      const Place& place = *next++;
      if (place.storage >= 0) visit(place, std::move(tensor));
    }
  }
}

torch::Tensor whole_storage(const torch::Tensor& tensor) {
  const auto size = static_cast<int64_t>(tensor.storage().nbytes() / tensor.itemsize());
  return tensor.detach().as_strided({size}, {1}, 0);
}

bool same_bytes(const torch::Tensor& a, const torch::Tensor& b) {
  if (!a.defined() || !b.defined()) return a.defined() == b.defined();
  if (!a.is_cpu() || !b.is_cpu()) return same_bytes(a.cpu(), b.cpu());
  return a.nbytes() == b.nbytes() &&
         (a.nbytes() == 0 || std::memcmp(a.const_data_ptr(), b.const_data_ptr(), a.nbytes()) == 0);
}

std::string Call::name() const {
  const auto* handle = std::get_if<c10::OperatorHandle>(&op);
  return handle ? handle->operator_name().name : std::string("wick::") + std::get<HostOp>(op).name;
}

bool operator==(const Tape& a, const Tape& b) {
  const auto same_storage = [](const Storage& x, const Storage& y) {
    return x.kind == y.kind && x.dtype == y.dtype && x.size == y.size &&
           same_bytes(x.contents, y.contents);
  };

  return a.results == b.results && std::ranges::equal(a.storages, b.storages, same_storage) &&
         same_outside(a, b) && std::ranges::equal(a.calls, b.calls, same_call);
}

bool same_but_for_rows(const Tape& fewer, const Tape& more) {
  const auto same_numbers = [](const Argument& a, const Argument& b) {
    return a.value.isIntList() || same_value(a.value, b.value);
  };
  const auto same_operator = [&](const Call& a, const Call& b) {
    return a.name() == b.name() && live_value(a) == live_value(b) &&
           std::ranges::equal(a.arguments, b.arguments, same_numbers);
  };
  const auto is_start_of = [](const Storage& a, const Storage& b) {
    if (!a.contents.defined() || !b.contents.defined()) return a.kind == b.kind;
    return a.size <= b.size && same_bytes(a.contents, b.contents.narrow(0, 0, a.size));
  };
  return std::ranges::equal(fewer.calls, more.calls, same_operator) &&
         std::ranges::equal(fewer.storages, more.storages, is_start_of);
}

bool same_outside(const Tape& a, const Tape& b) {
  return std::ranges::equal(a.outside, b.outside, [](const auto& x, const auto& y) {
    return x.tensor.is_same(y.tensor) && x.place.layout == y.place.layout;
  });
}

bool has_effects(const c10::OperatorHandle& op) {
  const std::string& name = op.operator_name().name;
  return op.hasTag(at::Tag::nondeterministic_seeded) || op.schema().returns().empty() ||
         !(name.starts_with("aten::") || name.starts_with("wick_kernels::"));
}

}  // namespace wick::detail::graph
