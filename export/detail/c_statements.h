#pragma once
// The loops that compute each operation in C.
#include <wick/export/detail/graph.h>

#include <map>

namespace wick::detail::ir {

/// The array of each value but a view, and a constant of one element.
using CNames = std::map<Value, std::string>;

const char* c_type(Type type);
std::string c_literal(const Node& constant, int64_t place);

/// The statements that fill the array of `value`, which overlaps none of its operands'.
std::string c_statements(const Graph& graph, const CNames& names, Value value);
/// The statements that copy `value` to `array`, whose elements have this type.
std::string c_output(const Graph& graph, const CNames& names, Value value, const std::string& array,
                     Type type);

}  // namespace wick::detail::ir
