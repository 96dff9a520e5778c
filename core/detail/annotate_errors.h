#pragma once
#include <c10/util/Exception.h>

#include <exception>

namespace wick::detail {

/// Runs a call into one of several things, and says which it was if it fails: "Worker 2: ...".
template <class Name, class Call>
void annotate_errors(const char* kind, const Name& index, Call call) {
  try {
    call();
  } catch (const c10::Error& error) {
    TORCH_CHECK_VALUE(false, kind, " ", index, ": ", error.what_without_backtrace());
  } catch (const std::exception& error) {
    std::throw_with_nested(std::runtime_error(c10::str(kind, " ", index, ": ", error.what())));
  }
}

}  // namespace wick::detail
