#include <wick/export/detail/policy_graph.h>

#include <wick/export/detail/action_ports.h>
#include <wick/export/detail/elements.h>
#include <wick/export/detail/one_step.h>
#include <wick/graph/detail/lower.h>
#include <wick/graph/detail/record.h>

#include <c10/util/ScopeExit.h>

namespace wick::detail::ir {
namespace {

/// Runs `work` while the policy is in evaluation mode, and its weights are copies in float32 on
/// the CPU. Cloning would be plainer, but a user's module need not allow it.
void with_host_copy(Policy& policy, c10::function_ref<void()> work) {
  const EvalScope deployed(policy);
  std::vector<std::pair<torch::Tensor, torch::Tensor>> originals;
  const auto restore = c10::make_scope_exit([&] {
    for (const auto& [weight, data] : originals) weight.set_data(data);
  });

  for (const torch::Tensor& weight : unique_tensors(parameters_and_buffers(policy))) {
    if (!weight.defined()) continue;
    const c10::InferenceMode as_weight(weight.is_inference());
    const torch::Tensor data = originals.emplace_back(weight, weight.tensor_data()).second;
    const torch::Dtype dtype = data.is_floating_point() ? torch::kFloat : data.scalar_type();
    weight.set_data(data.to(torch::kCPU, dtype, /*non_blocking=*/false, /*copy=*/true));
  }
  work();
}

/// How often operators have written to the weights.
int64_t count_writes(const std::vector<torch::Tensor>& weights) {
  int64_t writes = 0;
  for (const torch::Tensor& weight : weights) {
    if (weight.defined() && !weight.is_inference()) writes += weight._version();
  }
  return writes;
}

/// The rows differ, so whatever the policy reads from them without an operator differs too.
TensorDict sample_batch(const Policy& policy, const CompositeSpec& inputs, int64_t rows) {
  Rng rng(static_cast<uint64_t>(rows));
  const TensorDict batch = inputs.rand({rows}, rng).to(torch::kFloat);
  if (const torch::Tensor* mask = batch.find(policy.mask_key())) mask->fill_(1);
  return batch;
}

graph::Tape record_act(Policy& policy, const Spec& action, const TensorDict& batch,
                       std::vector<Port>& outputs) {
  const CompositeSpec state = policy.state_spec();
  const auto act = [&](const TensorDict& step) {
    TensorDict result;
    try {
      result = policy.act(step);
    } catch (const c10::Error& error) {
      refuse(c10::str("it cannot act on the spec's observations. ", error.msg(),
                      " Export with the specs of the environment that it was made for"));
    }
    std::vector<torch::Tensor> values;
    for (auto& [port, value] : action_ports(policy, action, step, result)) {
      outputs.push_back(std::move(port));
      values.push_back(value);
    }
    for (const Key& key : state.keys()) {
      const Key next = Key("next") / key;
      outputs.push_back({.name = next.str()});
      values.push_back(result.at(next).to(step.at(key).scalar_type()));
    }
    return values;
  };

  const std::vector<torch::Tensor> weights = parameters_and_buffers(policy);
  const int64_t writes = count_writes(weights);
  graph::Recording recording =
      graph::record(act, batch, {.weights = weights, .fold_weights = true});
  if (recording.obstacle.starts_with("it draws")) refuse("it draws random numbers");
  if (!recording.obstacle.empty()) refuse(recording.obstacle);
  if (count_writes(weights) != writes)
    refuse("it changes a weight or a buffer as it acts. Keep its memory in state_spec()");
  return std::move(recording.tape);
}

Graph graph_for_rows(Policy& policy, const EnvSpec& spec, int64_t rows) {
  CompositeSpec leaves = spec.observation;
  // The state is float32, whatever the type of the weights.
  for (const auto& [key, leaf] : policy.state_spec()) {
    leaves.set(key, c10::isFloatingType(leaf.dtype()) ? Spec::unbounded(leaf.shape()) : leaf);
  }
  Graph step;
  std::vector<Value> inputs;
  for (const auto& [key, leaf] : leaves) {
    const Type type = type_of(leaf.dtype()).value_or(Type::kFloat);
    inputs.push_back(step.input(key.str(), leaf.shape().vec(), type));
  }

  std::vector<Port> outputs;
  const graph::Tape tape =
      record_act(policy, spec.action, sample_batch(policy, leaves, rows), outputs);
  const std::vector<Value> values =
      add_one_step(step, graph::lower(tape, rows, graph::Nodes::kPlain), inputs, outputs.size());
  for (size_t i = 0; i < outputs.size(); ++i) {
    outputs[i].value = values[i];
    step.output(outputs[i]);
  }

  const std::vector<Port> ports = step.ports();
  auto input = inputs.begin();
  for (const auto& [key, leaf] : leaves) {
    const bool is_used = std::ranges::count(ports, *input++, &Port::value) > 0;
    TORCH_CHECK_VALUE(!is_used || type_of(leaf.dtype()), "Cannot export the observation \"", key,
                      "\", which is ", leaf.dtype(), ". Give it a float32 spec.");
  }
  return step;
}

}  // namespace

Graph policy_graph(const Policy& policy, const EnvSpec& spec) {
  TORCH_CHECK_VALUE(!spec.observation.empty(), "An export needs a spec with an observation.");
  TORCH_CHECK_VALUE(!spec.agents,
                    "An export is of one agent. Give Lineup::policy, and the "
                    "agent_spec() of its group.");
  check_mask_spec(policy, spec);
  const torch::NoGradGuard no_grad;
  const DeviceScope host(torch::kCPU);
  auto& actor = const_cast<Policy&>(policy);
  Graph step;
  with_host_copy(actor, [&] {
    for (const auto& weight : policy.named_parameters()) {
      TORCH_CHECK_VALUE(weight.value().isfinite().all().item<bool>(), "The policy's \"",
                        weight.key(), "\" is not finite in float32, so it was not exported.");
    }
    step = graph_for_rows(actor, spec, 3);
    // The first size comes twice, to show up memory that is kept in a member.
    for (const int64_t rows : {3, 5, 7}) {
      if (graph_for_rows(actor, spec, rows) == step) continue;
      refuse(
          "what it computes changes from call to call. It must not depend on the size of the "
          "batch or on a C++ variable, and must read tensors only with operators");
    }
  });
  return step;
}

}  // namespace wick::detail::ir
