#pragma once
#include <wick/graph/detail/tape.h>

namespace wick::detail::graph {

/// Runs a tape's operators again, all on one device and without autograd. It leaves out those that
/// no result needs, and frees each tensor after its last use.
class TapePlayer {
 public:
  /// A tensor over each storage of the tape. Only its memory and its type count.
  using Memory = std::vector<torch::Tensor>;
  /// What a check on the tape has found so far: a bool on the device.
  struct Flag {
    std::string message;
    torch::Tensor held;
  };

  TapePlayer(const Tape& tape, torch::Device device);

  bool reads(int storage) const { return is_needed_[storage]; }
  /// The storages from outside that it would write to. It writes to copies instead.
  const std::vector<int>& written() const { return written_; }
  const std::vector<Flag>& flags() const { return flags_; }

  /// `memory` has the leaves that it reads, the tensors from outside, and the results of host
  /// operations. Returns the tape's results, and then the contents of the `written` storages.
  std::vector<torch::Tensor> play(Memory memory) const;

 private:
  struct Step {
    Call call;
    std::vector<int> last_uses;  // Storages.
    torch::Tensor held;          // If it is a check.
  };

  void keep_needed_calls(const Tape& tape);
  void call_operator(const Call& call, Memory& memory) const;

  torch::Device device_;
  std::vector<Storage> storages_;
  std::vector<Place> results_;
  std::vector<Step> steps_;
  std::vector<bool> is_needed_;  // Of each storage.
  std::vector<int> written_;
  std::vector<Flag> flags_;
};

}  // namespace wick::detail::graph
