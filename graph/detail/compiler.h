#pragma once
#include <wick/graph/detail/module_tree.h>
#include <wick/graph/detail/request.h>

#include <mutex>

namespace wick::detail::graph {

struct Rehearsal;

/// Runs a module's functions as plans. It records one when none fits, keeps the latest few, and
/// checks a user's against the function itself. A call gives the same bits, and has the same
/// effects, whether it records, checks or only replays.
///
/// The module must outlive it, and one thread at a time may use it.
class Compiler {
 public:
  explicit Compiler(Module& module);
  ~Compiler();

  /// The function's results, detached: from a plan, or else from `otherwise`.
  TensorDict call(const Request& request, c10::function_ref<TensorDict()> otherwise);

  /// For a rollout, whose contiguous batch on the CPU is rewritten in place before each `step`.
  /// Returns the tensors that each step writes its results to, or nothing if there is no plan.
  std::optional<TensorDict> begin(const Request& request);
  void step(const Request& request);

  /// Why the last call ran no plan; empty if it did.
  std::string_view refusal() const { return refusal_; }
  /// Those of the last call's plan.
  std::span<const std::string> operators_without_kernel() const;
  /// Either of those in words; empty if the last call ran wholly on kernels, or as a CUDA graph.
  std::string shortfall() const;

 private:
  struct Entry;

  /// Makes the request's entry the first. False if there is no plan to run.
  bool select(const Request& request);
  bool refuse(std::string_view reason);
  /// On another number of rows than the batch has, an error is only an obstacle.
  Rehearsal rehearse_on(const Request& request, int64_t rows);
  /// Of the tensors from outside that a user's part is known to read.
  std::vector<uint32_t> checksums() const;
  void add_entry(const Request& request, Rehearsal rehearsal);
  /// Runs the first entry, which is bound.
  void run(const Request& request, c10::function_ref<void()> after_rehearsal);
  void compare(Entry& entry, const Rehearsal& rehearsal, bool is_same_tape) const;

  Module& module_;
  std::optional<ModuleTree> modules_;
  std::vector<torch::Tensor> parameters_;
  std::vector<std::unique_ptr<Entry>> entries_;  // The latest first.
  std::string_view refusal_;
};

/// Compilers for a function that several threads may call at once.
class CompilerPool {
 public:
  explicit CompilerPool(Module& module) : module_(module) {}

  /// Runs `work` with a compiler that no other thread has meanwhile.
  void use(c10::function_ref<void(Compiler&)> work);

 private:
  Module& module_;
  std::mutex mutex_;
  std::vector<std::unique_ptr<Compiler>> idle_;
};

/// How many plans this thread has built.
int64_t recordings();

}  // namespace wick::detail::graph
