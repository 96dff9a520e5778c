#include <wick/collectors/detail/agent_rows.h>

#include <wick/core/detail/host.h>
namespace wick::detail {

TensorDict gather_rows(std::span<const AgentRow* const> rows, Keys keys) {
  std::unordered_map<const TensorDict*, size_t> known;
  std::vector<const TensorDict*> sources;
  std::vector<std::pair<size_t, int64_t>> places;  // Each row's source, and its index there.
  places.reserve(rows.size());
  for (size_t source = 0; const AgentRow* row : rows) {
    if (sources.empty() || sources[source] != row->all.get())
      source = known.try_emplace(row->all.get(), sources.size()).first->second;
    places.emplace_back(source, row->index);
    if (source < sources.size()) continue;
    sources.push_back(row->all.get());
    std::erase_if(keys, [&](const Key& key) { return !row->all->find(key); });
  }

  TensorDict batch({}, {std::ssize(rows)});
  for (const Key& key : keys) {
    const torch::Tensor& like = sources.at(0)->at(key);
    const torch::Tensor all =
        host_empty(join_sizes(std::ssize(rows), like.sizes().slice(1)), like.scalar_type());
    std::vector<torch::Tensor> leaves;
    std::vector<const std::byte*> starts;
    for (const TensorDict* source : sources) {
      const torch::Tensor& leaf = source->at(key);
      TORCH_CHECK_VALUE(leaf.sizes().slice(1) == like.sizes().slice(1), "\"", key,
                        "\" has changed its shape, from ", like.sizes(), " to ", leaf.sizes(), ".");
      const bool fits = is_plain(leaf, like.scalar_type());
      leaves.push_back(fits ? leaf : leaf.to(like.scalar_type()).contiguous());
      starts.push_back(bytes(leaves.back()));
    }
    with_row_size(all.nbytes() / rows.size(), [&, to = bytes(all)](auto size) {
      for (size_t i = 0; i < places.size(); ++i)
        copy_bytes(starts[places[i].first] + places[i].second * size, to + i * size, size);
    });
    batch.set(key, all);
  }
  return batch;
}

Memories::Memories(CompositeSpec spec) : spec_(std::move(spec)) {
  const DeviceScope host(torch::kCPU);
  blank_ = {std::make_shared<const TensorDict>(spec_.zero({1}))};
}

TensorDict Memories::of(c10::IntArrayRef ids) const {
  if (spec_.empty()) return {{}, {std::ssize(ids)}};
  std::vector<const AgentRow*> rows;
  for (const int64_t id : ids) rows.push_back(rows_.contains(id) ? &rows_.at(id) : &blank_);
  return gather_rows(rows, spec_.keys());
}

void Memories::set(c10::IntArrayRef ids, TensorDict states) {
  if (spec_.empty()) return;
  const auto shared = std::make_shared<const TensorDict>(std::move(states));
  for (int64_t i = 0; i < std::ssize(ids); ++i) rows_[ids[i]] = {shared, i};
}

void Memories::expose(State& state) {
  const auto save = [this]() -> NamedTensors {
    std::vector<int64_t> ids;
    for (const auto& [id, row] : rows_) ids.push_back(id);
    if (ids.empty()) return {};
    NamedTensors saved{{"ids", at::tensor(ids, torch::kLong)}};
    for (const auto& [key, leaf] : of(ids)) saved["states." + key.str()] = leaf;
    return saved;
  };
  const auto prepare = [this](const NamedTensors& saved) -> std::function<void()> {
    if (!saved.contains("ids")) return [this] { forget_all(); };
    const torch::Tensor ids = saved.at("ids").to(torch::kCPU, torch::kLong).clone();
    TensorDict states({}, {ids.numel()});
    for (const auto& [name, leaf] : saved) {
      if (name.starts_with("states.")) states.set(name.substr(7), leaf.cpu().clone());
    }
    TORCH_CHECK_VALUE(spec_.contains(states), "The agents' saved states do not fit ", spec_, ".");
    return [this, ids, states] {
      forget_all();
      set({ids.data_ptr<int64_t>(), static_cast<size_t>(ids.numel())}, states);
    };
  };
  state.add_custom("", {save, prepare});
}

}  // namespace wick::detail
