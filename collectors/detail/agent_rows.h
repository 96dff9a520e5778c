#pragma once
#include <wick/core/spec.h>
#include <wick/core/state.h>

#include <map>

namespace wick::detail {

/// One agent's row of what was given to, or decided for, several at once.
struct AgentRow {
  std::shared_ptr<const TensorDict> all;
  int64_t index = 0;
  explicit operator bool() const { return all != nullptr; }
};

/// The rows, which are on the host, as one batch, with those of the `keys` that all of them have.
TensorDict gather_rows(std::span<const AgentRow* const> rows, Keys keys);

/// A recurrent policy's state, for each agent whose episode is under way.
class Memories final : public Stateful {
 public:
  explicit Memories(CompositeSpec spec);

  const CompositeSpec& spec() const { return spec_; }
  /// Zeros for an agent that is not known.
  TensorDict of(c10::IntArrayRef ids) const;
  void set(c10::IntArrayRef ids, TensorDict states);
  void forget(int64_t id) { rows_.erase(id); }
  void forget_all() { rows_.clear(); }
  void expose(State& state) override;

 private:
  CompositeSpec spec_;
  AgentRow blank_;
  std::map<int64_t, AgentRow> rows_;
};

}  // namespace wick::detail
