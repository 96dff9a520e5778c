#include <wick/config/registry.h>

#include <wick/config/detail/built_in.h>
#include <wick/config/detail/spelling.h>

namespace wick {
namespace {

template <class Entry>
void add_entry(std::vector<Entry>& entries, Entry entry, const char* kind) {
  TORCH_CHECK_VALUE(!entry.name.empty(), "Every ", kind, " needs a name.");
  for (const Entry& other : entries) {
    TORCH_CHECK_VALUE(detail::lower_case(other.name) != detail::lower_case(entry.name), "The ",
                      kind, " \"", other.name, "\" is already registered. Choose another name.");
  }
  entries.push_back(std::move(entry));
}

}  // namespace

Registry::Registry() {
  detail::add_built_in_envs(*this);
  detail::add_built_in_networks(*this);
  detail::add_on_policy_losses(*this);
  detail::add_off_policy_losses(*this);
}

void Registry::add_loss(LossInfo info, LossFactory build) {
  add_entry(losses_, {std::move(info), std::move(build)}, "loss");
}

void Registry::add_env(std::string name, std::string summary,
                       std::function<EnvBatchFactory(const Config&)> read) {
  add_entry(envs_, {std::move(name), std::move(summary), std::move(read)}, "environment");
}

void Registry::add_network(std::string name, std::string summary, NetworkFactory build) {
  add_entry(networks_, {std::move(name), std::move(summary), std::move(build)}, "network");
}

const Registry::LossEntry& Registry::loss(std::string_view name) const {
  const auto found = std::ranges::find(losses_, name, &LossEntry::name);
  TORCH_CHECK_VALUE(found != losses_.end(), "No loss is registered as \"", name,
                    "\". `wick list` shows the names.");
  return *found;
}

}  // namespace wick
