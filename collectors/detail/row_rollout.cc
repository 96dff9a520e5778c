// The rollout that makes no tensor for each step: host environments, and a plan of the policy.
#include <wick/collectors/collector.h>
#include <wick/collectors/detail/acting.h>
#include <wick/collectors/detail/step_record.h>
#include <wick/core/detail/host.h>
#include <wick/core/execution.h>
#include <wick/kernels/elementwise.h>

#include <algorithm>

namespace wick {
namespace {

/// A buffer with a row for each environment, and the leaf of the batch that it is copied into.
struct Channel {
  const std::byte* rows;
  std::byte* leaf;
  size_t row_bytes;
};
using Channels = c10::SmallVector<Channel, 8>;

/// Lays out a batch [envs, steps], on the tensors of an old one where they fit.
class BatchBuilder {
 public:
  BatchBuilder(const TensorDict& old, int64_t envs, int64_t steps)
      : old_(old), batch_({}, {envs, steps}) {}

  Channel add(Key key, const void* rows, c10::IntArrayRef shape, torch::Dtype dtype) {
    const c10::DimVector sizes = detail::join_sizes(batch_.batch_size(), shape);
    const torch::Tensor* old = old_.find(key);
    const bool fits = old && detail::is_plain(*old, dtype) &&
                      old->sizes() == c10::IntArrayRef(sizes) && !old->requires_grad() &&
                      !in_use(*old);
    torch::Tensor leaf = fits ? *old : detail::host_empty(sizes, dtype);
    detail::mark_written(leaf);
    const Channel channel{static_cast<const std::byte*>(rows), detail::bytes(leaf),
                          leaf.nbytes() / batch_.numel()};
    batch_.set(std::move(key), std::move(leaf));
    return channel;
  }
  Channel add(Key key, const torch::Tensor& rows) {
    return add(std::move(key), rows.const_data_ptr(), rows.sizes().slice(1), rows.scalar_type());
  }
  TensorDict take() { return std::move(batch_); }

 private:
  /// The old batch may have had one tensor under two keys.
  bool in_use(const torch::Tensor& leaf) const {
    return std::ranges::any_of(batch_,
                               [&](const auto& entry) { return entry.value.is_alias_of(leaf); });
  }
  const TensorDict& old_;
  TensorDict batch_;
};

/// Copies each step's rows to the batch, where an environment's steps lie together. Short rows
/// wait for some more steps first: written singly, each would miss the cache.
class StepWriter {
 public:
  StepWriter(const Channels& channels, size_t envs, size_t steps) : envs_(envs), steps_(steps) {
    size_t size = 0;
    for (const Channel& channel : channels) {
      if (channel.row_bytes >= kLine || steps < kWaitingSteps) {
        direct_.push_back(channel);
        continue;
      }
      waiting_.push_back({channel, size});
      size += envs * channel.row_bytes;
    }
    step_bytes_ = size;
    held_.resize(kWaitingSteps * step_bytes_);
  }

  /// Call it for each step in turn.
  void write(size_t step) {
    for (const Channel& c : direct_)
      detail::copy_rows(c.rows, c.row_bytes, c.leaf + step * c.row_bytes, steps_ * c.row_bytes,
                        c.row_bytes, envs_);
    const size_t place = step % kWaitingSteps;
    for (const auto& [c, offset] : waiting_) {
      detail::copy_bytes(c.rows, held_.data() + place * step_bytes_ + offset, envs_ * c.row_bytes);
    }
    if (place + 1 == kWaitingSteps || step + 1 == steps_) flush(step - place, place + 1);
  }

 private:
  static constexpr size_t kLine = 64, kWaitingSteps = 32;

  void flush(size_t first, size_t count) const {
    for (const auto& [c, offset] : waiting_) {
      for (size_t env = 0; env < envs_; ++env) {
        detail::copy_rows(held_.data() + offset + env * c.row_bytes, step_bytes_,
                          c.leaf + (env * steps_ + first) * c.row_bytes, c.row_bytes, c.row_bytes,
                          count);
      }
    }
  }

  size_t envs_, steps_, step_bytes_;
  Channels direct_;
  c10::SmallVector<std::pair<Channel, size_t>, 8> waiting_;  // With its place in a held step.
  std::vector<std::byte> held_;
};

/// Whether a policy's results can be copied as they are, to the batch and to the environments.
/// If not, the rollout of tensors converts them, or says what is wrong.
bool fits_rollout(const TensorDict& decided, const Key& action_key, HostEnvs& envs,
                  const TensorDict& step, const CompositeSpec& state) {
  const auto is_like = [](const torch::Tensor* a, const torch::Tensor& b) {
    return a && a->numel() == b.numel() && a->dtype() == b.dtype();
  };
  const auto fits = [&](const TensorDict::Entry& entry) {
    if (entry.value.dim() == 0 || entry.value.size(0) != envs.size() || step.contains(entry.key))
      return false;
    if (!entry.key.is_under("next")) return true;
    const Key key = entry.key.below("next");
    return state.find(key) && is_like(&entry.value, step.at(key));
  };
  return is_like(decided.find(action_key), envs.rows().action) &&
         std::ranges::all_of(decided, fits);
}

using Floats = c10::SmallVector<std::span<const float>, 4>;

Floats float_leaves(const TensorDict& leaves) {
  Floats floats;
  for (const auto& [key, leaf] : leaves) {
    if (leaf.scalar_type() == torch::kFloat) floats.push_back(detail::elements(leaf));
  }
  return floats;
}

bool all_finite(const Floats& floats) {
  return std::ranges::all_of(floats, [](std::span<const float> values) {
    if (values.size() > 16) return kernels::all_finite(values);
    return std::ranges::all_of(values, [](float value) { return std::isfinite(value); });
  });
}

}  // namespace

bool Collector::collect_rows(TensorDict& batch, int64_t steps, detail::StepRecord& record) {
  auto* const host = dynamic_cast<HostEnvs*>(envs_.get());
  if (!host || !host->device().is_cpu() || !fast_path()) return false;
  const HostEnvs::Rows& rows = host->rows();
  // Only float32 has a kernel that looks for NaN.
  if (std::ranges::any_of(rows.observation, [](const auto& entry) {
        return entry.value.is_floating_point() && entry.value.scalar_type() != torch::kFloat;
      })) {
    return false;
  }
  // The steps of an earlier batch may share these tensors, which are about to be rewritten.
  if (!std::ranges::all_of(current_, [](const auto& e) {
        return detail::is_unshared(e.value) && detail::is_plain(e.value);
      })) {
    current_ = current_.apply(
        [](const auto& leaf) { return leaf.clone(torch::MemoryFormat::Contiguous); });
  }
  const auto decided = runner_->begin(current_, options_.explore ? &rng_ : nullptr, steps);
  if (!decided || !fits_rollout(*decided, policy_->action_key(), *host, current_, state_spec_))
    return false;
  const torch::Tensor& action = decided->at(policy_->action_key());

  const auto envs = static_cast<size_t>(host->size());
  const std::span<bool> done = detail::elements<bool>(current_.at("is_init"));  // The next step's.
  BatchBuilder builder(batch, host->size(), steps);
  Channels before, after, carried;
  for (const auto& [key, leaf] : current_) before.push_back(builder.add(key, leaf));
  for (const auto& [key, leaf] : *decided) before.push_back(builder.add(key, leaf));
  for (const auto& [key, leaf] : rows.observation) {
    after.push_back(builder.add(Key("next") / key, leaf));
    carried.push_back({detail::bytes(leaf), detail::bytes(current_.at(key)), leaf.nbytes()});
  }
  after.push_back(builder.add("next.reward", rows.reward.data(), 1, torch::kFloat));
  after.push_back(builder.add("next.terminated", rows.terminated.data(), 1, torch::kBool));
  after.push_back(builder.add("next.truncated", rows.truncated.data(), 1, torch::kBool));
  after.push_back(builder.add("next.done", done.data(), 1, torch::kBool));

  Channels remembered;  // Each state: where it is after a step, and where the next step reads it.
  for (const auto& [key, spec] : state_spec_) {
    const torch::Tensor &state = current_.at(key), *next = decided->find(Key("next") / key);
    remembered.push_back(
        {detail::bytes(next ? *next : state), detail::bytes(state), state.nbytes() / envs});
  }

  const Floats inputs = float_leaves(current_);
  Floats actions, outcomes = float_leaves(rows.observation);
  if (action.is_floating_point()) actions.push_back(detail::elements(action));
  outcomes.push_back(rows.reward);
  const std::span<const std::byte> chosen(detail::bytes(action), action.nbytes());
  std::byte* const to_envs = detail::bytes(rows.action);
  StepWriter before_writer(before, envs, steps), after_writer(after, envs, steps);
  record.rewards.reserve(envs * steps);
  record.ends.reserve(envs * steps);

  for (int64_t t = 0; t < steps; ++t) {
    const int64_t frames = frames_ + t * host->size();

    if (!all_finite(inputs)) detail::check_finite(current_, frames);
    runner_->decide_again();
    if (!all_finite(actions)) detail::check_finite({{{"action", action}}, {host->size()}}, frames);
    before_writer.write(t);

    detail::copy_bytes(chosen.data(), to_envs, chosen.size());
    host->step_rows();
    if (!all_finite(outcomes)) {
      const torch::Tensor reward = torch::from_blob(rows.reward.data(), {host->size()});
      detail::check_finite(
          TensorDict({}, {host->size()}).set("next", rows.observation).set("next.reward", reward),
          frames);
    }
    bool any_done = false;
    for (size_t i = 0; i < envs; ++i) {
      any_done |= done[i] = rows.terminated[i] || rows.truncated[i];
      record.add(rows.raw_reward[i], done[i], rows.discard[i]);
    }
    after_writer.write(t);

    if (any_done) host->reset_rows(done);
    for (const Channel& c : carried) detail::copy_bytes(c.rows, c.leaf, c.row_bytes);
    for (const Channel& c : remembered) {
      std::memmove(c.leaf, c.rows, envs * c.row_bytes);
      for (size_t i = 0; any_done && i < envs; ++i) {
        if (done[i]) std::memset(c.leaf + i * c.row_bytes, 0, c.row_bytes);
      }
    }
  }
  batch = builder.take();
  return true;
}

}  // namespace wick
