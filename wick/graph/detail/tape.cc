#include <wick/graph/detail/tape.h>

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

bool same_call(const Call& a, const Call& b) {
  const auto same_argument = [](const Argument& x, const Argument& y) {
    return x.tensors == y.tensors && same_value(x.value, y.value);
  };
  return a.name() == b.name() && a.stream == b.stream && a.results == b.results &&
         std::ranges::equal(a.arguments, b.arguments, same_argument);
}

}  // namespace

bool same_bytes(const torch::Tensor& a, const torch::Tensor& b) {
  if (!a.defined() || !b.defined()) return a.defined() == b.defined();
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

bool same_outside(const Tape& a, const Tape& b) {
  return std::ranges::equal(a.outside, b.outside, [](const auto& x, const auto& y) {
    return x.tensor.is_same(y.tensor) && x.place.layout == y.place.layout;
  });
}

bool has_effects(const c10::OperatorHandle& op) {
  return op.hasTag(at::Tag::nondeterministic_seeded) || op.schema().returns().empty() ||
         !op.operator_name().name.starts_with("aten::");
}

}  // namespace wick::detail::graph
