#include <wick/graph/detail/schedule.h>

#include <algorithm>

namespace wick::detail::graph {
namespace {

/// A buffer's need of memory, from one time to another, both included.
struct Lease {
  int buffer;
  int64_t bytes;
  int64_t start, end;
  int64_t offset = 0;
};

/// Gives each lease, in order of their starts, the lowest place that is free. Returns the size.
int64_t place_leases(std::vector<Lease>& leases) {
  constexpr int64_t kLine = 64;
  std::vector<const Lease*> live;  // In order of their places.
  int64_t size = 0;
  for (Lease& lease : leases) {
    std::erase_if(live, [&](const Lease* other) { return other->end < lease.start; });
    auto next = live.begin();
    for (lease.offset = 0; next != live.end() && (*next)->offset < lease.offset + lease.bytes;
         ++next)
      lease.offset = ((*next)->offset + (*next)->bytes + kLine - 1) / kLine * kLine;
    live.insert(next, &lease);
    size = std::max(size, lease.offset + lease.bytes);
  }
  return size;
}

/// When a buffer is made and last read, counting nodes through all the stages.
struct Life {
  int64_t start = -1, end = -1;
  size_t stage = 0, last_stage = 0;
  const Node* maker = nullptr;  // Null if the buffer is in no arena.
};

std::vector<Life> lives_of(const Graph& graph, const std::vector<Stage>& stages) {
  std::vector<Life> lives(graph.buffers.size());
  int64_t time = 0;
  for (size_t stage = 0; stage < stages.size(); ++stage) {
    for (const Node* node : stages[stage].nodes) {
      for (const Value& operand : node->operands) {
        lives[operand.buffer].end = time;
        lives[operand.buffer].last_stage = stage;
      }
      for (const Value& result : node->results)
        lives[result.buffer] = {time, time, stage, stage,
                                node->op == Op::kOperator ? nullptr : node};
      ++time;
    }
  }
  return lives;
}

class MemoryPlanner {
 public:
  MemoryPlanner(const Graph& graph, std::vector<Stage>& stages)
      : graph_(graph),
        stages_(stages),
        lives_(lives_of(graph, stages)),
        is_output_(graph.buffers.size()) {
    plan_.placements.resize(graph.buffers.size());
    for (const Value& output : graph.outputs) {
      if (output.buffer >= 0) is_output_[output.buffer] = true;
    }
    for (const Stage& stage : stages) starts_.push_back(starts_.back() + std::ssize(stage.nodes));
  }

  MemoryPlan run() && {
    for (size_t stage = 0; stage < stages_.size(); ++stage) {
      if (stages_[stage].is_split) place_local(stage);
    }
    place_shared();
    return std::move(plan_);
  }

 private:
  int64_t bytes(int buffer, int64_t elements) const {
    return elements * static_cast<int64_t>(c10::elementSize(graph_.buffers[buffer].dtype));
  }

  std::vector<Lease> local_leases(size_t stage, int64_t rows, bool with_shares) const {
    std::vector<Lease> leases;
    for (const Node* node : stages_[stage].nodes) {
      int last = -1;  // The results of a copy share one buffer.
      for (const Value& result : node->results) {
        const int buffer = result.buffer;
        if (std::exchange(last, buffer) == buffer) continue;
        const Life& life = lives_[buffer];
        if (node->split == Split::kAcross && with_shares) {
          leases.insert(leases.begin(),
                        {buffer, bytes(buffer, graph_.buffers[buffer].size), 0, INT64_MAX});
        } else if (node->split == Split::kRows && life.last_stage == stage && !is_output_[buffer]) {
          leases.push_back({buffer, bytes(buffer, rows * graph_.buffers[buffer].row_stride),
                            life.start, life.end});
        }
      }
    }
    return leases;
  }

  int64_t choose_block_rows(size_t stage) const {
    // A block should fit the second-level cache, but each one goes through all the weights again.
    constexpr int64_t kCacheBytes = 512 << 10, kMinRows = 8, kMaxRows = 256;
    int64_t budget = kCacheBytes;
    for (const Node* node : stages_[stage].nodes) {
      if (node->op != Op::kProduct && node->op != Op::kRoutine) continue;
      for (size_t i = 0; i < node->operands.size(); ++i) {
        if (node->split_axis(i) < 0) budget = std::max(budget, 16 * 4 * node->operands[i].numel());
      }
    }
    std::vector<Lease> leases = local_leases(stage, kMinRows, false);
    const int64_t rows =
        std::clamp(kMinRows * budget / (place_leases(leases) + 1), kMinRows, kMaxRows);
    const int64_t shards = stages_[stage].shards;
    return std::min(rows, (graph_.rows() + shards - 1) / shards);
  }

  void place_local(size_t stage) {
    stages_[stage].block_rows = choose_block_rows(stage);
    std::vector<Lease> leases =
        local_leases(stage, stages_[stage].block_rows, stages_[stage].shards > 1);
    plan_.local_bytes = std::max(plan_.local_bytes, place_leases(leases));
    for (const Lease& lease : leases)
      plan_.placements[lease.buffer] = {.local = lease.offset, .is_share = lease.end == INT64_MAX};
  }

  void place_shared() {
    std::vector<Lease> leases;
    for (int buffer = 0; buffer < std::ssize(lives_); ++buffer) {
      const Life& life = lives_[buffer];
      const Placement& placement = plan_.placements[buffer];
      if (!life.maker || is_output_[buffer] || (placement.local >= 0 && !placement.is_share))
        continue;
      // The blocks of a split stage each run all of its nodes, and the first stage's results serve
      // many runs of the others.
      Lease lease{buffer, bytes(buffer, graph_.buffers[buffer].size), life.start, life.end};
      if (stages_[life.stage].is_split) lease.start = starts_[life.stage];
      if (stages_[life.last_stage].is_split) lease.end = starts_[life.last_stage + 1] - 1;
      if (life.stage == 0 && life.last_stage > 0) lease.end = INT64_MAX;
      leases.push_back(lease);
    }
    std::ranges::stable_sort(leases, {}, &Lease::start);
    plan_.shared_bytes = place_leases(leases);
    for (const Lease& lease : leases) plan_.placements[lease.buffer].shared = lease.offset;
  }

  const Graph& graph_;
  std::vector<Stage>& stages_;
  std::vector<Life> lives_;
  std::vector<bool> is_output_;
  std::vector<int64_t> starts_ = {0};  // The time of each stage's first node.
  MemoryPlan plan_;
};

}  // namespace

MemoryPlan plan_memory(const Graph& graph, std::vector<Stage>& stages) {
  return MemoryPlanner(graph, stages).run();
}

}  // namespace wick::detail::graph
