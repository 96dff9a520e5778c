#include <wick/objectives/detail/critic_values.h>

#include <wick/core/detail/host.h>

#include <algorithm>
#include <cstring>

namespace wick::detail {
namespace {

/// What the network reads, as contiguous rows on the CPU. Nothing if the steps are not that.
std::optional<TensorDict> rows_read_by(const TensorDictModule& network, const TensorDict& steps) {
  TensorDict rows({}, steps.batch_size());
  for (const Key& key : network.in_keys()) {
    const torch::Tensor* leaf = steps.find(key);
    if (!leaf && steps.contains(key)) return std::nullopt;
    if (!leaf) continue;  // It is optional, or else the network will ask for it.
    if (!is_plain(*leaf) || leaf->numel() == 0) return std::nullopt;
    rows.set(key, *leaf);
  }
  return rows.empty() ? std::nullopt : std::optional(rows.flatten());
}

/// The rows of `after` that differ from the following row of `now`. A key that `after` lacks, as it
/// does a recurrent layer's "is_init", counts as zeros.
std::vector<int64_t> unseen_rows(const TensorDict& now, const TensorDict& after) {
  const size_t count = now.numel();
  std::vector<char> is_seen(count, true);
  is_seen.back() = false;
  for (const auto& [key, leaf] : now) {
    const torch::Tensor other = after.contains(key) ? after.at(key) : torch::zeros_like(leaf);
    const bool is_alike = leaf.sizes() == other.sizes() && leaf.dtype() == other.dtype();
    const std::byte *const own = bytes(leaf), *const next = bytes(other);
    with_row_size(leaf.nbytes() / count, [&](auto size) {
      for (size_t r = 0; r + 1 < count; ++r) {
        if (!is_alike || std::memcmp(next + r * size, own + (r + 1) * size, size) != 0)
          is_seen[r] = false;
      }
    });
  }
  std::vector<int64_t> unseen;
  for (size_t r = 0; r < count; ++r) {
    if (!is_seen[r]) unseen.push_back(static_cast<int64_t>(r));
  }
  return unseen;
}

/// Whether `after` has the keys of `now`, apart from "is_init". Sequences have another key,
/// "continues", and must stay whole.
bool are_alike(const TensorDict& now, const TensorDict& after) {
  return now.exclude({"is_init"}).keys() == after.keys() && !now.contains("continues");
}

/// As many rows from `first` on as one plan should take.
TensorDict piece_of(const TensorDict& rows, int64_t first) {
  size_t row_bytes = 0;
  for (const auto& [key, leaf] : rows) row_bytes += leaf.nbytes() / rows.numel();
  const auto most =
      static_cast<int64_t>(std::clamp<size_t>(std::bit_floor((1 << 20) / row_bytes), 64, 1024));
  const int64_t size = std::min(most, rows.numel() - first);
  if (size == rows.numel()) return rows;
  return rows.apply([&](const torch::Tensor& leaf) { return leaf.narrow(0, first, size); }, {size});
}

}  // namespace

CriticValues::CriticValues(std::shared_ptr<Critic> critic)
    : critic_(std::move(critic)),
      plans_(*critic_),
      takes_rows_singly_(graph::ModuleTree(*critic_).is_built_in()) {}

std::pair<torch::Tensor, torch::Tensor> CriticValues::of(const TensorDict& steps,
                                                         const TensorDict& next) {
  const auto value = [this](const TensorDict& batch) -> TensorDict {
    const std::scoped_lock lock(modes_mutex_);
    const EvalScope deployed(*critic_);
    return {{"value", critic_->value(batch)}};
  };
  std::pair<torch::Tensor, torch::Tensor> both;
  plans_.use([&](graph::Compiler& compiler) {
    const auto planned = [&](const TensorDict& batch, bool any_rows) {
      return compiler
          .call({.batch = batch, .function = value, .any_rows = any_rows},
                [&] { return value(batch); })
          .at("value");
    };
    const TensorDictModule& network = *critic_->network();
    const auto now = rows_read_by(network, steps), after = rows_read_by(network, next);
    const auto weights = parameter_options(network);
    if (!now || !after || !are_alike(*now, *after) || !weights ||
        weights->dtype() != torch::kFloat || !takes_rows_singly_ || !fast_path()) {
      both = {planned(steps, false), planned(next, false)};
      return;
    }
    const auto write_values = [&](const TensorDict& rows, std::span<float> values) {
      for (int64_t first = 0; first < rows.numel();) {
        torch::Tensor piece = planned(piece_of(rows, first), true);
        if (!is_plain_float(piece)) piece = piece.to(torch::kFloat).contiguous();
        std::ranges::copy(elements(piece), values.begin() + first);
        first += piece.numel();
      }
    };
    both = {host_empty(steps.batch_size()), host_empty(steps.batch_size())};
    const std::span<float> values = elements(both.first), next_values = elements(both.second);
    write_values(*now, values);
    // Within an episode a step's next observation is the following step's own.
    std::ranges::copy(values.subspan(1), next_values.begin());
    const std::vector<int64_t> unseen = unseen_rows(*now, *after);
    std::vector<float> unseen_values(unseen.size());
    write_values(after->take(unseen), unseen_values);
    for (size_t i = 0; i < unseen.size(); ++i) next_values[unseen[i]] = unseen_values[i];
  });
  return both;
}

}  // namespace wick::detail
