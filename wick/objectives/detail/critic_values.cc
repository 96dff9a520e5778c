#include <wick/objectives/detail/critic_values.h>

#include <wick/core/detail/host.h>
#include <wick/modules/detail/built_in.h>

#include <algorithm>
#include <cstring>

namespace wick::detail {
namespace {

/// What the network reads, as contiguous rows on the CPU. Nothing if the steps are not that.
std::optional<TensorDict> rows_read_by(const TensorDictModule& network, const TensorDict& steps) {
  TensorDict rows({}, steps.batch_size());
  for (const Key& key : network.in_keys()) {
    const torch::Tensor* leaf = steps.find(key);
    if (!leaf || !is_plain(*leaf) || leaf->numel() == 0) return std::nullopt;
    rows.set(key, *leaf);
  }
  return rows.flatten();
}

/// The rows of `after` that differ from the following row of `now`.
std::vector<int64_t> unseen_rows(const TensorDict& now, const TensorDict& after) {
  const size_t count = now.numel();
  std::vector<char> is_seen(count, true);
  is_seen.back() = false;
  for (const auto& [key, leaf] : now) {
    const torch::Tensor& other = after.at(key);
    const bool is_alike = leaf.sizes() == other.sizes() && leaf.dtype() == other.dtype();
    const std::byte *const own = bytes(leaf), *const next = bytes(other);
    with_row_size(leaf.nbytes() / count, [&](auto size) {
      for (size_t r = 0; r + 1 < count; ++r)
        is_seen[r] = is_seen[r] && is_alike && std::memcmp(next + r * size, own + (r + 1) * size, size) == 0;
    });
  }
  std::vector<int64_t> unseen;
  for (size_t r = 0; r < count; ++r) {
    if (!is_seen[r]) unseen.push_back(static_cast<int64_t>(r));
  }
  return unseen;
}

/// As many rows from `first` on as one plan should take.
TensorDict piece_of(const TensorDict& rows, int64_t first) {
  size_t row_bytes = 0;
  for (const auto& [key, leaf] : rows) row_bytes += leaf.nbytes() / rows.numel();
  const auto most = static_cast<int64_t>(std::clamp<size_t>(std::bit_floor((1 << 20) / row_bytes), 64, 512));
  const int64_t size = std::min(most, rows.numel() - first);
  return rows.apply([&](const torch::Tensor& leaf) { return leaf.narrow(0, first, size); }, {size});
}

}  // namespace

CriticValues::CriticValues(std::shared_ptr<Critic> critic)
    : critic_(std::move(critic)), plans_(*critic_, is_built_in_module) {}

std::pair<torch::Tensor, torch::Tensor> CriticValues::of(const TensorDict& steps, const TensorDict& next) {
  const auto value = [this](const TensorDict& batch) -> TensorDict { return {{"value", critic_->value(batch)}}; };
  std::pair<torch::Tensor, torch::Tensor> both;
  plans_.use([&](graph::Compiler& compiler) {
    const auto planned = [&](const TensorDict& batch, bool any_rows) {
      return compiler.call({.batch = batch, .function = value, .any_rows = any_rows}, [&] { return value(batch); })
          .at("value");
    };
    const TensorDictModule& network = *critic_->network();
    const auto now = rows_read_by(network, steps), after = rows_read_by(network, next);
    if (!now || !after || !network.state_spec().empty() ||
        !compiler.treats_rows_alike({.batch = piece_of(*now, 0), .function = value, .any_rows = true})) {
      both = {planned(steps, false), planned(next, false)};
      return;
    }
    const auto in_pieces = [&](const TensorDict& rows) {
      std::vector<torch::Tensor> pieces;
      for (int64_t first = 0; first < rows.numel(); first += pieces.back().numel())
        pieces.push_back(planned(piece_of(rows, first), true));
      return torch::cat(pieces);
    };
    // Within an episode a step's next observation is the following step's own.
    const std::vector<int64_t> unseen = unseen_rows(*now, *after);
    const torch::Tensor values = in_pieces(*now), next_values = values.roll(-1);
    next_values.index_copy_(0, at::tensor(unseen), in_pieces(after->take(unseen)));
    both = {values.view(steps.batch_size()), next_values.view(steps.batch_size())};
  });
  return both;
}

}  // namespace wick::detail
