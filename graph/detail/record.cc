#include <wick/graph/detail/record.h>

#include <wick/core/detail/generator.h>
#include <wick/core/execution.h>
#include <wick/graph/detail/graph.h>
#include <wick/graph/detail/memory_map.h>
#include <wick/graph/detail/request.h>
#include <wick/graph/detail/substitutes.h>
#include <wick/graph/detail/watch.h>

#include <c10/util/ScopeExit.h>
#include <torch/csrc/autograd/function.h>

#include <algorithm>

namespace wick::detail::graph {
namespace {

using Tensors = c10::SmallVector<torch::Tensor, 4>;

/// A number that an operator such as `x * 0.5` gets as a tensor.
bool is_number(const c10::IValue& value) {
  return value.isTensor() && value.toTensor().unsafeGetTensorImpl()->is_wrapped_number();
}

Tensors defined_tensors(c10::ArrayRef<c10::IValue> values) {
  Tensors all;
  for (const c10::IValue& value : values) {
    if (is_number(value)) continue;
    for (torch::Tensor& tensor : tensors_in(value)) {
      if (tensor.defined()) all.push_back(std::move(tensor));
    }
  }
  return all;
}

bool reads_only_shapes(const std::string& name) {
  return name.starts_with("aten::new_") || name.ends_with("_like");
}

bool writes_to(const c10::OperatorHandle& op, size_t argument) {
  const c10::Argument& formal = op.schema().arguments()[argument];
  // Some schemas do not own up to it: batch norm's statistics, and oneDNN's recurrent layers.
  const std::string& name = op.operator_name().name;
  if (formal.name().starts_with("running_") && !name.ends_with("_backward")) return true;
  if (formal.name() == "workspace") return true;
  const bool changes_layout =
      op.hasTag(at::Tag::inplace_view) && !name.starts_with("aten::resize") && name != "aten::set_";
  return formal.alias_info() && formal.alias_info()->isWrite() && !changes_layout;
}

bool shape_depends_on_values(const c10::OperatorHandle& op, const Tensors& inputs) {
  if (!op.hasTag(at::Tag::dynamic_output_shape)) return false;
  const auto is_mask = [](const torch::Tensor& index) { return index.itemsize() == 1; };
  return op.operator_name().name != "aten::index" ||
         std::any_of(inputs.begin() + 1, inputs.end(), is_mask);
}

class Recorder final : public HostOpWatcher {
 public:
  Recorder(Recording& recording, const TensorDict& batch, const RecordOptions& options)
      : tape_(recording.tape),
        memory_(recording, batch, options),
        options_(options),
        device_(device_of(batch)) {
    for (const Rng* stream : options.streams) streams_at_start_.push_back(*stream);
    streams_expected_ = streams_at_start_;
  }

  MemoryMap& memory() { return memory_; }

  void on_call(const c10::OperatorHandle& op, torch::jit::Stack& stack,
               c10::function_ref<void()> run) {
    caller_ = op.operator_name().name;
    if (!works_through_pointers(op)) return run_or_substitute(op, stack, run);
    // Such a one goes on the tape whole, where autograd cannot reach into it.
    const Tensors inputs = defined_tensors(torch::jit::last(stack, op.schema().arguments().size()));
    if (torch::GradMode::is_enabled() && std::ranges::any_of(inputs, &torch::Tensor::requires_grad))
      memory_.refuse(caller_ + " cannot be recorded with a gradient");
    const auto pass_on = [](const auto& /*op*/, auto& /*stack*/, auto run_inner) { run_inner(); };
    watch_operators(Depth::kKernels, pass_on, [&] { on_operator(op, stack, run); });
  }

  void on_operator(const c10::OperatorHandle& op, torch::jit::Stack& stack,
                   c10::function_ref<void()> run) {
    const std::string& name = op.operator_name().name;
    const std::vector<c10::IValue> arguments =
        torch::jit::last(stack, op.schema().arguments().size()).vec();
    const auto returned = [&] { return torch::jit::last(stack, op.schema().returns().size()); };
    const Tensors inputs = defined_tensors(arguments);
    const bool draws = op.hasTag(at::Tag::nondeterministic_seeded);
    if (draws) save_generators(arguments);
    if (!all_ordinary(name, inputs)) return run();

    const auto constants = std::ranges::count_if(
        inputs, [&](const torch::Tensor& input) { return memory_.is_constant(input); });
    if (!has_effects(op) && (constants == std::ssize(inputs) || reads_only_shapes(name))) {
      run();
      return add_constants(name, defined_tensors(returned()));
    }

    Call call{op, std::vector<Argument>(arguments.size())};
    Tensors written;
    for (size_t i = 0; i < arguments.size(); ++i) {
      if (!writes_to(op, i)) continue;
      call.arguments[i].is_written = true;
      written.append(defined_tensors(arguments[i]));
    }
    // Reads come first, since they may share memory with what is written.
    const bool reads_first = !written.empty();
    if (reads_first) note_arguments(call, arguments);
    run();
    for (const torch::Tensor& tensor : written) memory_.end_write(tensor);

    const Tensors outputs = defined_tensors(returned());
    if (!all_ordinary(name, outputs) || (written.empty() && are_views(outputs, inputs))) return;
    if (!reads_first) note_arguments(call, arguments);
    if (!device_.is_cpu() && std::ranges::any_of(outputs, &torch::Tensor::is_cpu) &&
        (draws || !std::ranges::all_of(inputs, &torch::Tensor::is_cpu)))
      memory_.refuse(name + (draws ? " draws on the CPU" : " reads a tensor back to the CPU"));
    if (shape_depends_on_values(op, inputs))
      memory_.refuse("the shape that " + name + " gives depends on values");
    note_results(call, returned());
    tape_.calls.push_back(std::move(call));
  }

  void on_host_op(const HostOp& op, const torch::Tensor& input, const torch::Tensor& output,
                  c10::function_ref<void()> run) override {
    Call call{op};
    if (op.uses_generator) save_generators({});
    if (!device_.is_cpu() && input.defined() && !op.is_check)
      memory_.refuse(c10::str(op.name, " needs numbers on the CPU"));
    if (input.defined()) call.arguments.push_back({.tensors = {memory_.read(input)}});
    const auto stream = std::ranges::find(options_.streams, op.rng);
    if (stream != options_.streams.end()) {
      call.stream = static_cast<int>(stream - options_.streams.begin());
    } else if (op.rng) {
      memory_.refuse("it draws from an Rng other than the one that it is given");
      // That one may be gone before it can be rewound, so it is not moved at all.
      const Rng before = *op.rng;
      run();
      *op.rng = before;
      return;
    }
    check_streams();
    run();
    if (op.rng) streams_expected_[call.stream] = *op.rng;
    call.results.push_back(memory_.add_computed(output));
    tape_.calls.push_back(std::move(call));
  }

  void undo() {
    check_streams();
    for (size_t i = 0; i < options_.streams.size(); ++i)
      *options_.streams[i] = streams_at_start_[i];
    for (const SavedGenerator& saved : generators_) saved.restore();
    memory_.undo_writes();
  }

 private:
  bool all_ordinary(const std::string& name, const Tensors& tensors) {
    const bool are_ordinary = std::ranges::all_of(tensors, MemoryMap::is_ordinary);
    const auto has_kernels = [](const torch::Tensor& x) {
      return element_of(x.scalar_type()).has_value();
    };
    if (!are_ordinary || !std::ranges::all_of(tensors, has_kernels))
      memory_.refuse(name + " works on a sparse, complex or half-precision tensor");
    const auto is_near = [&](const torch::Tensor& x) {
      return x.is_cpu() || x.device() == device_;
    };
    const bool are_near = std::ranges::all_of(tensors, is_near);
    if (!are_near) memory_.refuse(name + " works on another device than the batch's");
    return are_ordinary && are_near;
  }

  static bool are_views(const Tensors& outputs, const Tensors& inputs) {
    return !outputs.empty() && std::ranges::all_of(outputs, [&](const torch::Tensor& output) {
      return std::ranges::any_of(inputs, [&](const auto& in) { return output.is_alias_of(in); });
    });
  }

  void add_constants(const std::string& name, const Tensors& outputs) {
    if (!all_ordinary(name, outputs)) return;
    for (const torch::Tensor& output : outputs) {
      // Whatever the allocator left there would make two recordings differ.
      if (name.find("empty") != std::string::npos) whole_storage(output).zero_();
      memory_.add_constant(output);
    }
  }

  void note_arguments(Call& call, const std::vector<c10::IValue>& values) {
    for (size_t i = 0; i < values.size(); ++i) {
      Argument& argument = call.arguments[i];
      const auto tensors = tensors_in(values[i]);
      if (tensors.empty() || is_number(values[i])) {
        argument.value = values[i];
        continue;
      }
      if (values[i].isList()) argument.list_of = values[i].toList().elementType();
      for (const torch::Tensor& tensor : tensors) {
        argument.tensors.push_back(argument.is_written ? memory_.begin_write(tensor)
                                                       : memory_.read(tensor));
      }
    }
  }

  void note_results(Call& call, c10::ArrayRef<c10::IValue> values) {
    for (const c10::IValue& value : values) {
      if (value.isTensor()) {
        call.results.push_back(memory_.add_computed(value.toTensor()));
      } else if (value.isTensorList()) {
        for (const torch::Tensor& tensor : tensors_in(value))
          call.results.push_back(memory_.add_computed(tensor));
      } else if (!value.isNone()) {
        memory_.refuse(call.name() + " reads a tensor's value into C++" +
                       where_called(call.name()));
      }
    }
  }

  std::string where_called(const std::string& name) const {
    if (const auto derivative = torch::autograd::get_current_node())
      return ", in " + derivative->name();
    return caller_ == name ? "" : caller_ == "aten::item" ? ", in item()" : ", in " + caller_;
  }

  void save_generators(const std::vector<c10::IValue>& arguments) {
    const Unwatched unwatched;
    const auto save = [&](const at::Generator& generator) {
      if (std::ranges::count(generators_, generator, &SavedGenerator::generator) == 0)
        generators_.push_back(SavedGenerator::of(generator));
    };
    const auto given = std::ranges::find_if(arguments, &c10::IValue::isGenerator);
    if (given != arguments.end()) return save(given->toGenerator());
    save(at::globalContext().defaultGenerator(torch::kCPU));
    save(at::globalContext().defaultGenerator(device_));
  }

  void check_streams() {
    for (size_t i = 0; i < options_.streams.size(); ++i) {
      if (*options_.streams[i] != streams_expected_[i])
        memory_.refuse("it draws numbers from an Rng in C++, and not as tensors");
    }
  }

  Tape& tape_;
  MemoryMap memory_;
  const RecordOptions& options_;
  torch::Device device_;
  std::string caller_;  // The operator that the function itself has called last.
  std::vector<Rng> streams_at_start_, streams_expected_;
  std::vector<SavedGenerator> generators_;
};

}  // namespace

Recording record(RecordedFunction function, const TensorDict& batch, const RecordOptions& options) {
  const bool with_grad = torch::GradMode::is_enabled();
  const c10::InferenceMode ordinary_tensors(false);
  const torch::AutoGradMode as_caller(with_grad);
  const FastPathScope operators_only(false);
  const TensorDict own = batch.apply([](const torch::Tensor& leaf) {
    return leaf.detach().clone(torch::MemoryFormat::Contiguous);
  });

  Recording recording;
  Recorder recorder(recording, own, options);
  {
    const auto undo = c10::make_scope_exit([&] { recorder.undo(); });
    std::vector<torch::Tensor> results;
    const auto on_call = [&](const auto& op, auto& stack, auto run) {
      recorder.on_call(op, stack, run);
    };
    watch_operators(Depth::kCalls, on_call, [&] {
      watch_operators(
          Depth::kKernels,
          [&](const auto& op, auto& stack, auto run) { recorder.on_operator(op, stack, run); },
          [&] { results = function(own); });
    });
    for (const torch::Tensor& result : results) {
      const bool is_ordinary =
          MemoryMap::is_ordinary(result) && result.device() == device_of(batch);
      if (result.defined() && !is_ordinary)
        recorder.memory().refuse("a result is not a dense tensor beside the batch");
      recording.tape.results.push_back(is_ordinary ? recorder.memory().read(result) : Place());
      recording.results.push_back(is_ordinary ? result.detach().clone() : torch::Tensor());
    }
  }
  recorder.memory().finish();
  for (const OutsideTensor& used : recording.tape.outside) {
    if (used.tensor.device() != device_of(batch))
      recorder.memory().refuse("it keeps a tensor on another device than the batch's");
  }
  return recording;
}

}  // namespace wick::detail::graph
