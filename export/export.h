#pragma once
#include <wick/envs/env.h>
#include <wick/modules/policy.h>

#include <filesystem>
#include <string>

// Policies for use outside Wick. Each export computes `Policy::act` in float32, from the raw
// observations that the policy reads to the scaled action. A recurrent policy also takes its state
// and returns the next. An export writes the operators that `act` runs in evaluation mode, so a
// user's own modules export too. If one cannot be written, the error names it and no file is made.
// The policy's parameters, buffers and modes end as they were; anything else that `act` changes
// stays changed. No other thread may use it meanwhile. See docs/how-to/deployment.md.
namespace wick {

/// Writes an ONNX model, whose inputs and outputs are named by their keys and take any batch size.
/// Throws if Wick was built without ONNX.
void export_onnx(const std::filesystem::path& path, const Policy& policy, const EnvSpec& spec);

struct CHeaderOptions {
  std::string prefix = "policy";  // A C identifier, which begins every name that is defined.
};

/// Writes a header for C99 and C++ with one function, `<prefix>_act`, which acts on one step. It is
/// reentrant, uses no heap, and needs only <math.h>.
void export_c_header(const std::filesystem::path& path, const Policy& policy, const EnvSpec& spec,
                     const CHeaderOptions& options = {});

}  // namespace wick
