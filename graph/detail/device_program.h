#pragma once
#include <wick/core/detail/transfer.h>
#include <wick/graph/detail/cuda_graph.h>
#include <wick/graph/detail/program.h>
#include <wick/graph/detail/tape_player.h>

namespace wick::detail::graph {

/// A program off the CPU. It makes the tape's draws on the host, uploads them in one piece, and
/// plays the tape. On CUDA, from its second run with the weights in one place, that is one graph.
class DeviceProgram final : public Program {
 public:
  DeviceProgram(const Rehearsal& rehearsal, const Request& request);

  std::string shortfall() const override { return shortfall_; }
  void bind(const Request& request, const std::vector<OutsideTensor>& outside) override;
  void run(const Request& request) override;

 private:
  struct Packed {
    std::vector<size_t> outputs;
    Packing packing;
    torch::Tensor array;
  };

  void upload_host_results(const Request& request);
  /// Leaves the outputs in `packed_`.
  void play();

  torch::Device device_;
  TapePlayer player_;
  /// What a play starts from. A graph has its addresses, and those of `packed_`.
  TapePlayer::Memory memory_;
  std::vector<const void*> addresses_;  // Of the tensors from outside, when last bound.
  std::vector<Call> host_calls_;
  Packing host_packing_;
  torch::Tensor host_results_;
  std::unique_ptr<CudaGraph> graph_;  // It outlives `packed_`, which is in its memory.
  /// The results, and then the rest. A caller who keeps a result thus keeps no gradient.
  std::array<Packed, 2> packed_;
  bool has_moved_ = true;
  std::string shortfall_;
};

}  // namespace wick::detail::graph
