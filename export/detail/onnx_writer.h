#pragma once
#include <wick/export/detail/graph.h>

namespace wick::detail::ir {

/// The bytes of an ONNX model that has passed ONNX's checker. The graph's ports must have distinct
/// names. Defined only with WICK_HAS_ONNX.
std::string onnx_model(const Graph& graph);

}  // namespace wick::detail::ir
