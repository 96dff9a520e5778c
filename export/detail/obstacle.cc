#include <wick/export/detail/obstacle.h>

#include <wick/export/detail/policy_graph.h>
#include <wick/modules/detail/members.h>

namespace wick::detail {

std::optional<std::string> export_obstacle(const Policy& policy, const EnvSpec& spec) {
  try {
    for (const Member& member : members_of(const_cast<Policy&>(policy), spec))
      ir::policy_graph(*member.policy, member.spec);
    return std::nullopt;
  } catch (const c10::Error& error) {
    return error.msg();
  } catch (const std::exception& error) {
    return c10::str("Cannot export the policy: ", error.what());
  } catch (...) {
    return "Cannot export the policy: it throws as it acts.";
  }
}

}  // namespace wick::detail
