#include <wick/modules/policy.h>

#include <wick/modules/detail/row_policy.h>

namespace wick {

std::unique_ptr<detail::RowPolicy> Policy::row_policy(const detail::RowRequest& /*request*/) {
  return nullptr;
}

}  // namespace wick
