#pragma once
#include <wick/export/detail/graph.h>
#include <wick/graph/detail/graph.h>

namespace wick::detail::ir {

/// Throws the error that ends an export. `reason` is a clause about the policy, such as "it ...".
[[noreturn]] void refuse(const std::string& reason);

/// Adds to `step` what `recorded` computes for each row of its batch, whose leaves are `inputs`.
/// Returns the values of its first `outputs`. Throws if it cannot, and says why.
std::vector<Value> add_one_step(Graph& step, const graph::Graph& recorded,
                                const std::vector<Value>& inputs, size_t outputs);

}  // namespace wick::detail::ir
