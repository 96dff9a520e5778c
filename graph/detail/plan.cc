#include <wick/graph/detail/plan.h>

#include <wick/core/detail/host.h>
#include <wick/core/execution.h>
#include <wick/graph/detail/optimize.h>
#include <wick/kernels/elementwise.h>

#include <set>

namespace wick::detail::graph {
namespace {

std::string name_of(const Graph& graph, const Node& node) {
  const auto is_double = [&](const Value& value) { return graph.dtype(value) == torch::kDouble; };
  return node.call->name() + (std::ranges::any_of(node.results, is_double) ? " in float64" : "");
}

void join(Reducer reducer, std::span<const float> share, std::span<float> total) {
  if (reducer == Reducer::kSum) return kernels::add(share, total);
  for (size_t i = 0; i < total.size(); ++i) {
    const bool wins = reducer == Reducer::kMax ? share[i] > total[i] : share[i] < total[i];
    if (wins || std::isnan(share[i])) total[i] = share[i];
  }
}

std::byte* reserve_bytes(kernels::Buffer& arena, int64_t bytes) {
  return reinterpret_cast<std::byte*>(arena.reserve(bytes / sizeof(float) + 1));
}

}  // namespace

Plan::Plan(Graph graph, int threads, bool repeats) : written_(graph.written), rows_(graph.rows()) {
  optimize(graph, repeats);
  treats_rows_alike_ = graph::treats_rows_alike(graph);
  std::vector<Stage> stages = schedule(graph, threads);
  const MemoryPlan memory = plan_memory(graph, stages);

  std::set<std::string> without_kernel;
  for (const Stage& stage : stages) {
    ReadyStage ready{{}, static_cast<size_t>(stage.shards), static_cast<size_t>(stage.block_rows)};
    for (const Node* node : stage.nodes) {
      ready.steps.push_back(make_step(graph, memory, *node));
      if (node->op == Op::kOperator) without_kernel.insert(name_of(graph, *node));
      for (const Value& result : node->results) {
        if (node->op == Op::kOperator && !stages_.empty()) borrowed_.push_back(result.buffer);
        const Placement& placement = memory.placements[result.buffer];
        if (placement.is_share)
          ready.sums.push_back({result.buffer, placement.local / int64_t{sizeof(float)},
                                result.numel(), node->reducer});
      }
    }
    while (locals_.size() < ready.shards) reserve_bytes(locals_.emplace_back(), memory.local_bytes);
    handed_over_.resize(locals_.size());
    for (size_t shard = 1; shard < ready.shards; ++shard) {
      for (const Sum& sum : ready.sums) handed_over_[shard].reserve(sum.local + sum.size);
    }
    stages_.push_back(std::move(ready));
  }
  without_kernel_.assign(without_kernel.begin(), without_kernel.end());

  std::byte* const shared = reserve_bytes(shared_, memory.shared_bytes);
  bindings_.buffers.resize(graph.buffers.size());
  bindings_.results.resize(graph.buffers.size());
  for (int i = 0; i < std::ssize(graph.buffers); ++i) {
    const Buffer& buffer = graph.buffers[i];
    if (memory.placements[i].shared >= 0)
      bindings_.buffers[i] = shared + memory.placements[i].shared;
    if (buffer.contents.defined())
      bindings_.buffers[i] = bytes(constants_.emplace_back(buffer.contents));
    if (buffer.storage < 0) continue;
    inputs_.resize(std::max<size_t>(inputs_.size(), buffer.storage + 1), -1);
    inputs_[buffer.storage] = i;
  }
  for (const Value& output : graph.outputs)
    outputs_.push_back(
        {output.buffer, output.sizes, output.buffer < 0 ? torch::kFloat : graph.dtype(output)});
}

void Plan::prepare() {
  is_rebound_ = true;
  is_repeat_ = false;
  try {
    run_shard(stages_[0], 0, 0, rows_);
  } catch (const std::out_of_range& error) {
    TORCH_CHECK_INDEX(false, error.what());
  }
}

void Plan::run(int64_t rows, std::span<Rng* const> streams) {
  bindings_.streams = streams;
  const auto count = static_cast<size_t>(rows);
  // If a step throws, the next run must work out its addresses anew.
  is_repeat_ = std::exchange(last_rows_, 0) == count;
  try {
    for (const ReadyStage& stage : std::span(stages_).subspan(1)) {
      if (stage.shards == 1) {
        run_shard(stage, 0, 0, count);
        continue;
      }
      parallel_for(stage.shards, [&](size_t shard) {
        const size_t first = count * shard / stage.shards;
        run_shard(stage, shard, first, count * (shard + 1) / stage.shards - first);
        if (shard > 0) hand_over_shares(stage, shard);
      });
      join_shares(stage);
    }
  } catch (const std::out_of_range& error) {
    TORCH_CHECK_INDEX(false, error.what());
  }
  for (const int buffer : borrowed_) bindings_.results[buffer].reset();
  last_rows_ = count;
  is_rebound_ = !borrowed_.empty();
}

void Plan::run_shard(const ReadyStage& stage, size_t shard, size_t first, size_t rows) {
  Block block{bindings_,
              reinterpret_cast<std::byte*>(locals_[shard].data()),
              shard,
              first,
              rows,
              false,
              stage.shards == 1,
              false,
              is_rebound_};
  if (stage.block_rows == 0 || (rows > 0 && rows <= stage.block_rows)) {
    block.is_repeat = block.is_alone && is_repeat_;
    for (const Step& step : stage.steps) step(block);
    return;
  }
  const size_t blocks = (rows + stage.block_rows - 1) / stage.block_rows;
  for (size_t index = 0; index < blocks; ++index) {
    block.first = first + rows * index / blocks;
    block.rows = first + rows * (index + 1) / blocks - block.first;
    block.accumulate = index > 0;
    for (const Step& step : stage.steps) step(block);
  }
}

void Plan::hand_over_shares(const ReadyStage& stage, size_t shard) {
  for (const Sum& sum : stage.sums) {
    const auto size = static_cast<size_t>(sum.size);
    kernels::hand_over({locals_[shard].data() + sum.local, size},
                       {handed_over_[shard].data() + sum.local, size});
  }
}

void Plan::join_shares(const ReadyStage& stage) {
  size_t total_size = 0;
  for (const Sum& sum : stage.sums) total_size += sum.size;
  // Each element takes the shares in order, however the elements are divided among threads.
  for_parts(total_size, [&](auto part) {
    for (const Sum& sum : stage.sums) {
      const auto size = static_cast<size_t>(sum.size);
      const std::span<float> total =
          part({reinterpret_cast<float*>(bindings_.buffers[sum.buffer]), size});
      for (size_t shard = 1; shard < stage.shards; ++shard)
        join(sum.reducer, part({handed_over_[shard].data() + sum.local, size}), total);
    }
  });
}

}  // namespace wick::detail::graph
