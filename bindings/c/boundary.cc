#include <wick/bindings/c/boundary.h>

#include <wick/config/detail/document.h>
#include <wick/core/detail/memory.h>
#include <wick/version.h>

#include <cfenv>

namespace wick::detail {
namespace {

std::string& last_message() {
  thread_local std::string message;
  return message;
}

/// A simulator may trap floating-point exceptions, and Wick computes with infinities.
class WithoutTraps {
 public:
  WithoutTraps() { std::feholdexcept(&hosts_); }
  ~WithoutTraps() { std::fesetenv(&hosts_); }
  WithoutTraps(const WithoutTraps&) = delete;
  WithoutTraps& operator=(const WithoutTraps&) = delete;

 private:
  std::fenv_t hosts_{};
};

}  // namespace

wick_status guarded(const char* name, c10::function_ref<void()> body) noexcept {
  const WithoutTraps quiet;
  const auto fail = [&](wick_status status, const std::string& message) {
    last_message() = c10::str(name, ": ", message);
    return status;
  };
  try {
    body();
    return WICK_OK;
  } catch (const WrongOrder& error) {
    return fail(WICK_WRONG_ORDER, error.what());
  } catch (const InputError& error) {
    return fail(WICK_BAD_CONFIG, error.what());
  } catch (const c10::ValueError& error) {
    return fail(WICK_BAD_ARGUMENT, error.msg());
  } catch (const c10::Error& error) {
    return fail(WICK_FAILURE, out_of_memory_text(error).value_or(error.what_without_backtrace()));
  } catch (const std::exception& error) {
    return fail(WICK_FAILURE, out_of_memory_text(error).value_or(error.what()));
  } catch (...) {
    return fail(WICK_FAILURE, "an unknown error.");
  }
}

}  // namespace wick::detail

int32_t wick_c_version() { return WICK_C_VERSION; }

const char* wick_version() { return WICK_VERSION; }

const char* wick_last_message() { return wick::detail::last_message().c_str(); }
