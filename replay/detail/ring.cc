#include <wick/replay/detail/ring.h>

#include <wick/core/checks.h>
#include <wick/core/detail/host.h>
#include <wick/core/detail/transfer.h>
#include <wick/core/safetensors.h>

#include <algorithm>

namespace wick::detail {
namespace {

constexpr std::string_view kStepsPrefix = "steps.";
constexpr double kBytesToCopy = 4 << 20;

/// A per-step flag, [envs, time]; undefined if the steps lack it.
torch::Tensor plain_flags(const TensorDict& steps, const Key& key) {
  const torch::Tensor* leaf = steps.find(key);
  if (!leaf || (is_plain(*leaf, torch::kBool) && leaf->numel() == steps.numel()))
    return leaf ? *leaf : torch::Tensor();
  return per_step(steps, key, "the collector").to(torch::kBool).contiguous();
}

torch::Tensor saved_part(const NamedTensors& saved, const std::string& name, torch::Dtype dtype,
                         int64_t dims) {
  const auto found = saved.find(name);
  TORCH_CHECK_VALUE(
      found != saved.end() && found->second.scalar_type() == dtype && found->second.dim() == dims,
      "The saved replay buffer's \"", name, "\" is missing or malformed.");
  return found->second.cpu().contiguous();
}

int64_t rows_to_copy(double step_bytes) {
  return std::max<int64_t>(static_cast<int64_t>(kBytesToCopy / step_bytes), 1);
}

void drop_rows(const TensorDict& rows) {
  for (const auto& [key, leaf] : rows) drop_pages(leaf);
}

void for_each_piece(const TensorDict& steps,
                    c10::function_ref<void(const TensorDict& rows, int64_t first)> visit) {
  const int64_t piece = rows_to_copy(bytes_per_step(steps));
  for (int64_t first = 0; first < steps.numel(); first += piece) {
    const TensorDict rows =
        steps[at::indexing::Slice(first, std::min(first + piece, steps.numel()))];
    visit(rows, first);
    drop_rows(rows);
  }
}

}  // namespace

double bytes_per_step(const TensorDict& steps) {
  double total = 1;
  for (const auto& [key, leaf] : steps) {
    total += static_cast<double>(c10::multiply_integers(leaf.sizes().slice(steps.dim())) *
                                 leaf.itemsize());
  }
  return total;
}

void check_same_layout(const TensorDict& held, const TensorDict& steps) {
  TORCH_CHECK_VALUE(
      steps.end() - steps.begin() == held.end() - held.begin() &&
          std::ranges::all_of(held, [&](const auto& entry) { return steps.find(entry.key); }),
      "The replay buffer holds ", held.keys(), ", and was given ", steps.keys(),
      ". Select the same keys each time.");
  for (const auto& [key, stored] : held) {
    const torch::Tensor& leaf = steps.at(key);
    TORCH_CHECK_VALUE(leaf.dtype() == stored.dtype() &&
                          leaf.sizes().slice(steps.dim()) == stored.sizes().slice(1),
                      "The replay buffer holds \"", key, "\" as ", stored.dtype(), " ",
                      stored.sizes().slice(1), " a step, and was given ", leaf.dtype(), " ",
                      leaf.sizes().slice(steps.dim()), ".");
  }
}

void Ring::check_layout(const TensorDict& steps) const {
  TORCH_CHECK_VALUE(!steps.empty(), "The steps to store have no keys.");
  if (!storage_.empty()) check_same_layout(storage_, steps);
}

size_t Ring::memory() const {
  size_t total = ends_.size();
  for (const auto& [key, stored] : storage_) total += stored.nbytes();
  return total;
}

void Ring::allocate(const TensorDict& like) {
  if (!storage_.empty()) return;
  // Pages that are never written take no memory.
  storage_ = like.apply(
      [&](const torch::Tensor& leaf) {
        return torch::empty(join_sizes(capacity_, leaf.sizes().slice(like.dim())),
                            torch::dtype(leaf.dtype()).device(device_));
      },
      capacity_);
  ends_.resize(capacity_);
}

void Ring::begin_run(int64_t envs) {
  cut();
  runs_.push_back({written_, envs});
}

void Ring::forget_old_runs() {
  while (runs_.size() > 1 && runs_[1].first <= oldest()) runs_.pop_front();
}

void Ring::cut() {
  if (runs_.empty()) return;
  for (int64_t step = std::max({written_ - runs_.back().envs, runs_.back().first, oldest()});
       step < written_; ++step) {
    ends_[step % capacity_] = 1;
  }
}

void Ring::store(const TensorDict& rows, int64_t first_step) {
  for (int64_t row = std::max<int64_t>(rows.numel() - capacity_, 0); row < rows.numel();) {
    const int64_t slot = (first_step + row) % capacity_,
                  count = std::min(rows.numel() - row, capacity_ - slot);
    for (const auto& [key, stored] : storage_)
      stored.narrow(0, slot, count).copy_(rows.at(key).narrow(0, row, count));
    row += count;
  }
}

void Ring::write(const TensorDict& steps, const Key& done, const Key& is_init) {
  check_layout(steps);
  const std::vector<torch::Tensor> on_host =
      transfer_all({plain_flags(steps, done), plain_flags(steps, is_init)}, torch::kCPU);
  const torch::Tensor &last = on_host[0], &first = on_host[1];
  const int64_t envs = steps.batch_size()[0], time = steps.batch_size()[1];
  if (steps.numel() == 0) return;
  allocate(steps);
  if (runs_.empty() || runs_.back().envs != envs) begin_run(envs);

  const torch::NoGradGuard no_grad;
  if (device_.is_cpu() &&
      std::ranges::all_of(steps, [](const auto& entry) { return is_plain(entry.value); })) {
    for (const auto& [key, stored] : storage_) {
      const size_t width = stored.nbytes() / capacity_;
      const std::byte* const from = bytes(steps.at(key));
      std::byte* const to = bytes(stored);
      with_row_size(width, [&](auto size) {
        for (int64_t t = 0, slot = written_ % capacity_; width > 0 && t < time; ++t) {
          for (int64_t env = 0; env < envs; ++env, slot = slot + 1 == capacity_ ? 0 : slot + 1) {
            std::memcpy(to + slot * size, from + (env * time + t) * size, size);
          }
        }
      });
    }
  } else {
    const auto by_time = [](const auto& leaf) { return leaf.transpose(0, 1).flatten(0, 1); };
    store(steps.apply(by_time, steps.numel()).to(device_), written_);
  }

  for (int64_t t = 0; t < time; ++t) {
    for (int64_t env = 0; env < envs; ++env, ++written_) {
      const int64_t before = written_ - envs;
      if (first.defined() && elements<bool>(first)[env * time + t] &&
          before >= runs_.back().first && envs < capacity_) {
        ends_[before % capacity_] = 1;
      }
      ends_[written_ % capacity_] = last.defined() && elements<bool>(last)[env * time + t] ? 1 : 0;
    }
  }
  forget_old_runs();
}

std::pair<int64_t, int64_t> Ring::run_of(int64_t step) const {
  const auto later = std::ranges::upper_bound(runs_, step, {}, &Run::first);
  return {std::prev(later)->envs, later == runs_.end() ? written_ : later->first};
}

int64_t Ring::next_in_lane(int64_t slot) const {
  const int64_t step = step_in(slot);
  const auto [envs, end] = run_of(step);
  return step + envs < end ? (step + envs) % capacity_ : -1;
}

int64_t Ring::steps_after(int64_t slot) const {
  const int64_t step = step_in(slot);
  const auto [envs, end] = run_of(step);
  int64_t count = 0;
  for (int64_t next = step + envs; next < end && ends_[slot] == 0; next += envs, ++count)
    slot += slot + envs < capacity_ ? envs : envs - capacity_;
  return count;
}

int64_t Ring::slot_after(int64_t slot, int64_t steps) const {
  return (slot + steps * run_of(step_in(slot)).first) % capacity_;
}

NamedTensors Ring::save() const {
  std::vector<int64_t> runs;
  for (const Run& run : runs_) runs.insert(runs.end(), {run.first, run.envs});
  NamedTensors saved{{"capacity", torch::tensor(capacity_)},
                     {"written", torch::tensor(written_)},
                     {"runs", at::tensor(runs, torch::kLong).view({std::ssize(runs_), 2})},
                     {"ends", at::tensor(c10::ArrayRef(ends_.data(), size()), torch::kByte)}};
  for (const auto& [key, stored] : storage_)
    saved[std::string(kStepsPrefix) + key.str()] = stored.narrow(0, 0, size());
  return saved;
}

Ring Ring::view(const NamedTensors& saved) {
  constexpr const char* kInconsistent = "The saved replay buffer is inconsistent: ";
  Ring ring(saved_part(saved, "capacity", torch::kLong, 0).item<int64_t>(), torch::kCPU);
  ring.written_ = saved_part(saved, "written", torch::kLong, 0).item<int64_t>();
  const torch::Tensor flags = saved_part(saved, "ends", torch::kByte, 1),
                      pairs = saved_part(saved, "runs", torch::kLong, 2);
  const auto ends = elements<uint8_t>(flags);
  TORCH_CHECK_VALUE(ring.capacity_ > 0 && ring.written_ >= 0 && ring.written_ < INT64_MAX / 4 &&
                        std::ssize(ends) == ring.size(),
                    kInconsistent, "its counts disagree.");
  ring.ends_.assign(ends.begin(), ends.end());
  drop_pages(flags);

  const auto runs = elements<int64_t>(pairs);
  for (size_t i = 0; i + 1 < runs.size(); i += 2) {
    const bool in_order = i == 0 ? runs[i] <= ring.oldest() : runs[i] > runs[i - 2];
    TORCH_CHECK_VALUE(in_order && runs[i] >= 0 && runs[i] < ring.written_ && runs[i + 1] > 0 &&
                          runs[i + 1] < INT64_MAX / 4,
                      kInconsistent, "its runs are out of order.");
    ring.runs_.push_back({runs[i], runs[i + 1]});
  }
  ring.storage_ = TensorDict({}, ring.size());
  for (const auto& [name, tensor] : saved) {
    if (name.starts_with(kStepsPrefix)) ring.storage_.set(name.substr(kStepsPrefix.size()), tensor);
  }
  TORCH_CHECK_VALUE(ring.written_ == 0 || (!ring.runs_.empty() && !ring.storage_.empty()),
                    kInconsistent, "it has no steps.");
  return ring;
}

void Ring::assign(const Ring& other) {
  if (other.written_ > 0) {
    allocate(other.storage_);
    for_each_piece(other.storage_,
                   [&](const TensorDict& rows, int64_t first) { store(rows, first); });
    std::ranges::copy(other.ends_, ends_.begin());
  }
  runs_ = other.runs_;
  written_ = other.written_;
}

void Ring::append(const Ring& other, double step_bytes, const Convert& convert) {
  if (other.written_ == 0) return;
  const int64_t piece = rows_to_copy(step_bytes);
  int64_t step = other.oldest();
  for (size_t run = 0; run < other.runs_.size(); ++run) {
    const int64_t end = run + 1 < other.runs_.size() ? other.runs_[run + 1].first : other.written_;
    if (step < end) begin_run(other.runs_[run].envs);
    while (step < end) {
      const int64_t slot = step % other.capacity_,
                    count = std::min({end - step, other.size() - slot, piece});
      const TensorDict theirs = other.storage_[at::indexing::Slice(slot, slot + count)];
      const TensorDict rows = convert ? convert(theirs, other.runs_[run].envs) : theirs;
      allocate(rows);
      store(rows, written_);
      drop_rows(theirs);
      for (int64_t i = 0; i < count; ++i) ends_[written_++ % capacity_] = other.ends_[slot + i];
      step += count;
    }
  }
  cut();
  forget_old_runs();
}

}  // namespace wick::detail
