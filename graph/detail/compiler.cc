#include <wick/graph/detail/compiler.h>

#include <wick/core/detail/generator.h>
#include <wick/core/execution.h>
#include <wick/graph/detail/program.h>
#include <wick/graph/detail/transcript.h>

#include <c10/util/ScopeExit.h>

#include <algorithm>

namespace wick::detail::graph {
namespace {

constexpr size_t kKeptPlans = 12;
thread_local int64_t plans_built = 0;

/// The first four calls are checked. Then the gaps double, up to a limit, and vary, so that no
/// period in the function can keep out of their way.
int64_t next_check_after(int64_t calls, bool is_rollout) {
  if (calls < 4) return calls + 1;
  return calls + std::min<int64_t>(calls, is_rollout ? 16'000 : 1'500) + 1 + calls * calls % 7;
}

}  // namespace

struct Compiler::Entry {
  Guard guard;
  std::string obstacle;
  std::unique_ptr<Program> program;  // Unless there is an obstacle.
  bool takes_any_rows = false;

  // The rest is for a user's part.
  Tape tape;
  std::optional<Rehearsal> rehearsal;  // Of the coming run, if that has had one.
  int64_t calls = 0, next_check = 1;
  int strikes = 0;  // Checks in a row whose numbers differed.
};

Compiler::Compiler(Module& module) : module_(module) {}
Compiler::~Compiler() = default;

bool Compiler::refuse(std::string_view reason) {
  refusal_ = reason;
  return false;
}

bool Compiler::select(const Request& request) {
  refusal_ = {};
  if (!fast_path() || is_recording()) return refuse("the fast path is off");
  if (!modules_ || !modules_->is_current()) {
    entries_.clear();
    modules_.emplace(module_);
    parameters_ = module_.parameters();
  }
  if (!modules_->why_uncompiled().empty()) return refuse(modules_->why_uncompiled());
  if (request.batch.numel() == 0) return refuse("the batch is empty");

  const bool is_trusted = modules_->is_built_in();
  const auto found = std::ranges::find_if(
      entries_, [&](const auto& entry) { return entry->guard.holds(request, *modules_); });
  if (found == entries_.end()) {
    if (const char* reason = unplannable(request, parameters_)) return refuse(reason);
    add_entry(request, rehearse_on(request, request.capacity()));
  } else {
    std::rotate(entries_.begin(), found, found + 1);
    Entry& entry = *entries_[0];
    entry.rehearsal.reset();
    if (!is_trusted && entry.program && entry.guard.holders_changed()) {
      Rehearsal rehearsal = rehearse_on(request, request.capacity());
      if (same_outside(rehearsal.recording.tape, entry.tape)) {
        entry.rehearsal = std::move(rehearsal);
      } else {
        entries_.erase(entries_.begin());
        add_entry(request, std::move(rehearsal));
      }
    }
  }

  const Entry& entry = *entries_[0];
  if (!entry.program) return refuse(entry.obstacle);
  if (request.rows() < request.capacity() && !entry.takes_any_rows)
    return refuse("it cannot share a plan among batches of several sizes");
  return true;
}

Rehearsal Compiler::rehearse_on(const Request& request, int64_t rows) {
  const std::vector<uint32_t> before = checksums();
  try {
    Rehearsal rehearsal = rehearse(module_, request, rows, modules_->is_built_in());
    TORCH_CHECK_VALUE(
        checksums() == before || !rehearsal.recording.obstacle.empty(), module_.name(),
        " writes to a tensor through a pointer or an accessor, which a plan would not. Use "
        "operators, or do not compile this part.");
    return rehearsal;
  } catch (const c10::Error&) {
    if (rows == request.rows()) throw;
    return {.recording = {.obstacle = "it does not take a batch of another size"}};
  }
}

std::vector<uint32_t> Compiler::checksums() const {
  return modules_->is_built_in() || entries_.empty() ? std::vector<uint32_t>()
                                                     : entries_[0]->guard.checksums();
}

void Compiler::add_entry(const Request& request, Rehearsal rehearsal) {
  Recording& recording = rehearsal.recording;
  const bool is_trusted = modules_->is_built_in();
  TORCH_CHECK_VALUE(
      is_trusted || !recording.keeps_tensor, module_.name(),
      " keeps a tensor that it makes as it runs, which a plan would not renew. Make it in the "
      "constructor, register it as a buffer and change it in place, or do not compile this part.");
  auto entry = std::make_unique<Entry>(Guard(request, *modules_, recording.tape.outside),
                                       recording.obstacle);
  if (recording.obstacle.empty()) {
    entry->program = Program::make(rehearsal, request);
    ++plans_built;
    entry->takes_any_rows = request.any_rows && entry->program->takes_any_rows();
  }
  if (!is_trusted && entry->takes_any_rows) {
    const Recording fewer = rehearse_on(request, request.capacity() - 1).recording;
    entry->takes_any_rows = fewer.obstacle.empty() && same_but_for_rows(fewer.tape, recording.tape);
  }
  if (!is_trusted && entry->program) {
    entry->tape = recording.tape;
    entry->rehearsal = std::move(rehearsal);
  }
  entries_.insert(entries_.begin(), std::move(entry));
  if (entries_.size() > kKeptPlans) entries_.pop_back();
}

void Compiler::run(const Request& request, c10::function_ref<void()> after_rehearsal) {
  Entry& entry = *entries_[0];
  Program& program = *entry.program;
  const bool is_checked =
      !modules_->is_built_in() && (++entry.calls >= entry.next_check || entry.rehearsal);
  if (!is_checked) {
    after_rehearsal();
    program.run(request);
    return program.commit();
  }
  {
    Rehearsal rehearsal = entry.rehearsal ? *std::exchange(entry.rehearsal, std::nullopt)
                                          : rehearse_on(request, request.capacity());
    const bool is_same_tape =
        rehearsal.recording.obstacle.empty() && rehearsal.recording.tape == entry.tape;
    if (request.rows() < request.capacity()) rehearsal = rehearse_on(request, request.rows());
    after_rehearsal();
    program.run(request);
    compare(entry, rehearsal, is_same_tape);
  }
  entry.guard.holders_changed();  // The rehearsal was one of them.
  program.commit();
}

void Compiler::compare(Entry& entry, const Rehearsal& rehearsal, bool is_same_tape) const {
  const std::vector<torch::Tensor> outputs = entry.program->outputs();
  if (!is_same_tape) {
    std::string what = first_difference(module_, rehearsal, outputs, 1e-5);
    if (what.empty()) what = c10::str("one of ", entry.program->results().keys());
    const std::string& obstacle = rehearsal.recording.obstacle;
    TORCH_CHECK_VALUE(
        false, "At call ", entry.calls, ", ", module_.name(), " no longer computes ", what,
        " as its plan does", obstacle.empty() ? "" : ": " + obstacle,
        ". A plan cannot follow a C++ variable that changes, or a tensor that is read through a "
        "pointer. Use a coefficient, a buffer or wick::live_scalar, call forget_plans() after the "
        "change, or do not compile this part.");
  }
  // With the same operators, a difference is rounding at a tie or a kink, unless it persists.
  const std::string what = first_difference(module_, rehearsal, outputs, 1e-2);
  entry.strikes = what.empty() ? 0 : entry.strikes + 1;
  TORCH_CHECK_VALUE(entry.strikes < 8, "On ", entry.strikes, " calls in a row, the plan of ",
                    module_.name(), " gave other numbers for ", what,
                    " than its operators do. It may hang on rounding, or on "
                    "the number of rows. Do not compile this part.");
  entry.next_check =
      what.empty() ? next_check_after(entry.calls, entry.guard.repeats()) : entry.calls + 1;
}

TensorDict Compiler::call(const Request& request, c10::function_ref<TensorDict()> otherwise) {
  std::optional<Transcript> transcript;
  std::optional<CommunicatorScope> through_transcript;
  if (communicator().size() > 1) through_transcript.emplace(transcript.emplace(communicator()));
  // With a share, a rank that is a thread could wait for another that waits to capture.
  const GeneratorShare may_draw(transcript ? torch::Device(torch::kCPU) : request.device());
  const auto rewind = [&] {
    if (transcript) transcript->rewind();
  };
  if (!select(request)) {
    rewind();
    return otherwise();
  }
  Entry& entry = *entries_[0];
  entry.program->bind(request, entry.guard.outside());
  run(request, rewind);
  TORCH_CHECK_VALUE(!transcript || transcript->is_used_up(), module_.name(),
                    " calls the communicator itself, which a plan would not. Do not compile it.");
  return entry.program->results();
}

std::optional<TensorDict> Compiler::begin(const Request& request) {
  if (!select(request)) return std::nullopt;
  Entry& entry = *entries_[0];
  entry.program->bind(request, entry.guard.outside());
  return entry.program->results();
}

void Compiler::step(const Request& request) {
  run(request, [] {});
}

std::span<const std::string> Compiler::operators_without_kernel() const {
  if (!refusal_.empty() || entries_.empty() || !entries_[0]->program) return {};
  return entries_[0]->program->operators_without_kernel();
}

std::string Compiler::shortfall() const {
  if (!refusal_.empty() || entries_.empty() || !entries_[0]->program) return std::string(refusal_);
  return entries_[0]->program->shortfall();
}

void CompilerPool::use(c10::function_ref<void(Compiler&)> work) {
  std::unique_ptr<Compiler> compiler;
  {
    const std::scoped_lock lock(mutex_);
    if (idle_.empty()) idle_.push_back(std::make_unique<Compiler>(module_));
    compiler = std::move(idle_.back());
    idle_.pop_back();
  }
  const auto give_back = c10::make_scope_exit([&] {
    const std::scoped_lock lock(mutex_);
    idle_.push_back(std::move(compiler));
  });
  work(*compiler);
}

int64_t recordings() { return plans_built; }

}  // namespace wick::detail::graph
