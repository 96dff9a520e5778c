#pragma once
#include <wick/graph/detail/steps.h>
#include <wick/kernels/mlp.h>

namespace wick::detail::graph {

/// A graph, ready to run on memory of its own. Bind its inputs and outputs, `prepare` it, and `run`
/// it for as long as the weights stay as they are.
class Plan {
 public:
  Plan(Graph graph, int threads, bool repeats);

  /// Does nothing for a storage of the tape that the graph does not read.
  void bind_input(int storage, const void* data) {
    if (std::cmp_less(storage, inputs_.size()) && inputs_[storage] >= 0)
      bindings_.buffers[inputs_[storage]] = static_cast<std::byte*>(const_cast<void*>(data));
  }
  void bind_output(size_t index, void* data) {
    bindings_.buffers[outputs_[index].buffer] = static_cast<std::byte*>(data);
  }

  /// Computes what depends on the weights alone.
  void prepare();
  /// Fewer rows than the graph has are allowed if it `treats_rows_alike`.
  void run(int64_t rows, std::span<Rng* const> streams);

  struct Output {
    int buffer;  // Negative if the result was undefined.
    Shape sizes;
    torch::Dtype dtype;
  };
  /// As in the graph.
  const std::vector<Output>& outputs() const { return outputs_; }
  const std::vector<int>& written() const { return written_; }
  bool treats_rows_alike() const { return treats_rows_alike_; }
  /// Sorted, without repeats.
  const std::vector<std::string>& operators_without_kernel() const { return without_kernel_; }

 private:
  /// A result that each shard has a share of.
  struct Sum {
    int buffer;
    int64_t local, size;  // In floats.
    Reducer reducer;
  };
  struct ReadyStage {
    std::vector<Step> steps;
    size_t shards, block_rows;  // The latter is 0 if the stage is not split.
    std::vector<Sum> sums;
  };

  void run_shard(const ReadyStage& stage, size_t shard, size_t first, size_t rows);
  void hand_over_shares(const ReadyStage& stage, size_t shard);
  void join_shares(const ReadyStage& stage);

  std::vector<ReadyStage> stages_;
  Bindings bindings_;
  kernels::Buffer shared_;
  std::vector<kernels::Buffer> locals_;  // One for each shard.
  /// Copies of their shares. If other cores read the originals, they would be slow to write again.
  std::vector<kernels::Buffer> handed_over_;
  std::vector<torch::Tensor> constants_;
  std::vector<int> inputs_;    // The buffer of each storage.
  std::vector<int> borrowed_;  // Buffers that LibTorch allocates anew in each run.
  std::vector<Output> outputs_;
  std::vector<int> written_;
  std::vector<std::string> without_kernel_;
  int64_t rows_;
  size_t last_rows_ = 0;                        // Of the last run, if it finished.
  bool is_repeat_ = false, is_rebound_ = true;  // As in Block.
  bool treats_rows_alike_;
};

}  // namespace wick::detail::graph
