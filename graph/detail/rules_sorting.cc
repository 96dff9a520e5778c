#include <wick/graph/detail/rules.h>

#include <algorithm>
#include <bit>

namespace wick::detail::graph {
namespace {

/// A number that orders as the float does, with NaN last.
uint32_t sorting_key(float value) {
  if (std::isnan(value)) return UINT32_MAX;
  const auto bits = std::bit_cast<uint32_t>(value + 0.0F);  // -0 becomes 0.
  return bits >> 31 != 0 ? ~bits : bits | 0x8000'0000;
}

/// Equal elements keep their order.
void sort_rows(const Routine::Call& call, bool descending) {
  const kernels::Matrix &x = call.in[0], &values = call.out[0], &indices = call.out[1];
  std::vector<uint64_t> order(x.cols);
  for (size_t row = 0; row < x.rows; ++row) {
    for (size_t i = 0; i < x.cols; ++i) {
      const uint32_t key = sorting_key(x(row, i));
      order[i] = uint64_t{descending ? ~key : key} << 32 | i;
    }
    std::ranges::sort(order);
    for (size_t i = 0; i < x.cols; ++i) {
      const auto from = static_cast<uint32_t>(order[i]);
      values(row, i) = x(row, from);
      indices(row, i) = static_cast<float>(from);
    }
  }
}

Results sort_rule(const Arguments& a) {
  constexpr int64_t kMostExactIndices = 1 << 24;
  const Shape& sizes = a.result_sizes();
  const int64_t axis = a.integer("dim");
  if (sizes.empty() || (axis != -1 && axis != std::ssize(sizes) - 1) ||
      sizes.back() > kMostExactIndices) {
    throw NoKernel();
  }
  const bool descending = a.value("descending").toBool();
  const Value x = a.matrix("self");
  const Shape unpadded = {x.sizes[0], 1, x.sizes[1]};
  const std::vector<Value> out = a.graph().run(
      {.name = descending ? "sort descending" : "sort",
       .cost = 256,
       .run = [descending](const Routine::Call& call) { sort_rows(call, descending); }},
      {x}, {unpadded, unpadded});
  return {a.expr(reshaped(out[0], sizes)),
          a.expr(a.graph().cast(reshaped(out[1], sizes), torch::kLong))};
}

}  // namespace

Rules sorting_rules() { return {{"sort", sort_rule}}; }

}  // namespace wick::detail::graph
