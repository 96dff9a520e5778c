#include <wick/core/detail/generator.h>

#include <c10/util/ScopeExit.h>

#include <shared_mutex>

namespace wick::detail {
namespace {

std::shared_mutex generator_mutex;
thread_local int generator_shares = 0;

}  // namespace

GeneratorShare::GeneratorShare(torch::Device device) : is_held_(device.is_cuda()) {
  if (is_held_ && generator_shares++ == 0) generator_mutex.lock_shared();
}

GeneratorShare::~GeneratorShare() {
  if (is_held_ && --generator_shares == 0) generator_mutex.unlock_shared();
}

void GeneratorShare::alone(c10::function_ref<void()> capture) {
  if (generator_shares > 0) generator_mutex.unlock_shared();
  const auto share_again = c10::make_scope_exit([] {
    if (generator_shares > 0) generator_mutex.lock_shared();
  });
  const std::scoped_lock lock(generator_mutex);
  capture();
}

}  // namespace wick::detail
