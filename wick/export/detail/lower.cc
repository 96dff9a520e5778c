// From a network's output to the action, for each kind of policy.
#include <wick/export/detail/lower.h>

#include <wick/export/detail/lower_module.h>
#include <wick/export/detail/lower_network.h>
#include <wick/modules/composite_actor.h>
#include <wick/modules/detail/architecture.h>
#include <wick/modules/detail/exactly.h>
#include <wick/modules/deterministic_actor.h>
#include <wick/modules/exploration.h>
#include <wick/modules/q_actors.h>

namespace wick::detail::ir {
namespace {

/// The policy that an exploration's `act` goes to.
const Policy& without_exploration(const Policy& policy) {
  const torch::nn::Module* inner = &policy;
  while (
      is_one_of<EpsilonGreedy, GaussianNoise, OrnsteinUhlenbeckNoise, NoisyExploration>(*inner)) {
    inner = inner->children().front().get();
  }
  return dynamic_cast<const Policy&>(*inner);
}

void check_outputs(const Graph& graph, Value output, const Spec& action, int64_t needed) {
  const int64_t found = count(graph[output].shape);
  TORCH_CHECK_VALUE(found == needed, "For the action ", action, ", this actor's network must give ",
                    needed, " numbers a step, and it gives ", found, ".");
}

/// The first number for each element of the action, out of the `per_action` that the network gives.
Value action_means(Graph& graph, Value output, const ActionBounds& bounds, int64_t per_action) {
  check_outputs(graph, output, bounds.spec, per_action * bounds.spec.numel());
  return graph.slice(output, 0, bounds.spec.numel());
}

/// As ActionBounds::project.
Value projected(Graph& graph, Value action, const ActionBounds& bounds) {
  if (bounds.whole.defined()) {
    const Value change = graph.binary(Op::kSub, graph.unary(Op::kRound, action), action);
    action = graph.binary(Op::kAdd, action,
                          graph.binary(Op::kMul, change, tensor_constant(graph, bounds.whole)));
  }
  const Value above = graph.binary(Op::kMax, action, tensor_constant(graph, bounds.low));
  return graph.binary(Op::kMin, above, tensor_constant(graph, bounds.high));
}

Value stretched(Graph& graph, Value standard, const torch::Tensor& centre,
                const torch::Tensor& radius) {
  const Value scaled = graph.binary(Op::kMul, standard, tensor_constant(graph, radius));
  return graph.binary(Op::kAdd, scaled, tensor_constant(graph, centre));
}

Value clipped_action(Graph& graph, Value output, const NormalHead& head) {
  Value mean = action_means(graph, output, head.bounds, 1);
  if (head.standard)
    mean = stretched(graph, mean, head.standard->centre(), head.standard->radius());
  return projected(graph, mean, head.bounds);
}

Value squashed_action(Graph& graph, Value output, const ActionBounds& bounds, int64_t per_action) {
  const torch::Tensor low = host_floats(bounds.low), high = host_floats(bounds.high);
  const Value unit = graph.unary(Op::kTanh, action_means(graph, output, bounds, per_action));
  return projected(graph, stretched(graph, unit, (high + low) / 2, (high - low) / 2), bounds);
}

std::optional<Value> continuous_action(Graph& graph, const Policy& policy, Value output) {
  if (const auto* actor = exactly<NormalActor>(policy)) {
    return clipped_action(graph, output, actor->head());
  }
  if (const auto* actor = exactly<TanhNormalActor>(policy)) {
    return squashed_action(graph, output, actor->bounds(), 2);
  }
  if (const auto* actor = exactly<DeterministicActor>(policy)) {
    return squashed_action(graph, output, actor->bounds(), 1);
  }
  return std::nullopt;
}

/// A number for each discrete action, of which the highest wins.
Value action_scores(Graph& graph, const Policy& policy, Value output) {
  Value scores = output;
  if (const auto* actor = exactly<DistributionalQValueActor>(policy)) {
    const Value logits = split_by_action(graph, output, actor->options().atoms);
    const Value support = tensor_constant(graph, host_floats(actor->support()).unsqueeze(-1));
    scores = graph.sum(graph.binary(Op::kMul, graph.softmax(logits, 0), support), 0);
  }
  if (const auto* actor = exactly<QuantileQValueActor>(policy)) {
    scores = graph.mean(split_by_action(graph, output, actor->quantiles()), 0);
  }
  return graph.reshape(scores, {count(graph[scores].shape)});
}

bool acts_one_hot(const Policy& policy) {
  const auto* actor = exactly<CategoricalActor>(policy);
  return actor ? actor->one_hot() : dynamic_cast<const QValueActor&>(policy).one_hot();
}

void check_mask(const Graph& graph, const NetworkPolicy& actor, std::optional<Value> mask,
                int64_t choices) {
  TORCH_CHECK_VALUE(
      !mask || (graph[*mask].type == Type::kBool && graph[*mask].shape == Shape{choices}),
      "The action mask \"", actor.keys().mask, "\" must be a bool of shape [", choices,
      "], with one for each action. Correct its spec.");
}

/// Scores and a mask, each with several choices end to end -> the best of each choice.
Value best_of_each(Graph& graph, const Spec& action, Value scores, std::optional<Value> mask) {
  std::vector<Value> best;
  int64_t first = 0;
  for (const int64_t choices : action.counts()) {
    std::optional<Value> legal;
    if (mask) legal = graph.slice(*mask, first, choices);
    const Value index = graph.best(graph.slice(scores, first, choices), legal);
    best.push_back(graph.shift(index, action.starts()[best.size()]));
    first += choices;
  }
  return graph.concat(best);
}

/// One output for each part of the action, or else one for all of it.
void add_outputs(Graph& graph, const Key& key, const Spec& action, Value choices, Value numbers) {
  if (action.parts().empty())
    return graph.output(key.str(), action.is_discrete() ? choices : numbers);
  int64_t next_choice = 0, next_number = 0;
  for (const auto& [name, part] : action.parts()) {
    int64_t& next = part.is_discrete() ? next_choice : next_number;
    const Value value = graph.slice(part.is_discrete() ? choices : numbers, next, part.numel());
    const bool is_one_choice = part.kind() == Spec::Kind::kCategorical;
    graph.output((key / name).str(), is_one_choice ? graph.reshape(value, {}) : value,
                 is_one_choice ? part.count() : 0);
    next += part.numel();
  }
}

void add_composite_action(Graph& graph, const CompositeActor& actor, Value output,
                          std::optional<Value> mask) {
  const Spec& action = actor.spec();
  const int64_t logits = c10::sum_integers(action.counts()),
                outputs = CompositeActor::outputs(action);
  check_outputs(graph, output, action, outputs);
  check_mask(graph, actor, mask, logits);
  const Value choices = best_of_each(graph, action, output, mask);
  const Value numbers =
      clipped_action(graph, graph.slice(output, logits, outputs - logits), actor.head());
  add_outputs(graph, actor.action_key(), action, choices, numbers);
}

void add_discrete_action(Graph& graph, const NetworkPolicy& actor, Value output,
                         std::optional<Value> mask) {
  const Value scores = action_scores(graph, actor, output);
  const int64_t choices = count(graph[scores].shape);
  check_mask(graph, actor, mask, choices);
  if (const auto* several = exactly<MultiCategoricalActor>(actor)) {
    check_outputs(graph, scores, several->spec(), c10::sum_integers(several->counts()));
    const Value best = best_of_each(graph, several->spec(), scores, mask);
    return add_outputs(graph, actor.action_key(), several->spec(), best, best);
  }
  const Value index = graph.best(scores, mask);
  graph.output(actor.action_key().str(),
               acts_one_hot(actor) ? graph.one_hot(index, choices)
                                   : graph.reshape(graph.shift(index, starts_of(actor)[0]), {}),
               choices);
}

const NetworkPolicy& exportable(const Policy& policy) {
  if (!is_one_of<CategoricalActor, MultiCategoricalActor, CompositeActor, NormalActor,
                 TanhNormalActor, DeterministicActor, QValueActor, DistributionalQValueActor,
                 QuantileQValueActor>(policy)) {
    refuse(policy, "the built-in actors");
  }
  for (const auto& weight : policy.named_parameters()) {
    TORCH_CHECK_VALUE(host_floats(weight.value()).isfinite().all().item<bool>(), "The policy's \"",
                      weight.key(), "\" is not finite in float32, so it was not exported.");
  }
  return dynamic_cast<const NetworkPolicy&>(policy);
}

}  // namespace

Graph lower(const Policy& policy, const EnvSpec& spec) {
  const NetworkPolicy& actor = exportable(without_exploration(policy));
  Graph graph;
  NetworkLowering lowering(graph);
  for (const auto& [key, leaf] : spec.observation) {
    if (key == actor.keys().mask || std::ranges::count(actor.network()->in_keys(), key) > 0) {
      lowering.add_input(key, leaf);
    }
  }
  // The state is float32, whatever the type of the weights.
  const CompositeSpec state = actor.state_spec();
  for (const auto& [key, leaf] : state) lowering.add_input(key, Spec::unbounded(leaf.shape()));

  const std::optional<Value> mask = lowering.find(actor.keys().mask);
  lowering.run(*actor.network());
  const Value output = float_vector(graph, lowering.at(actor.network()->out_keys().back()), actor);
  if (const auto action = continuous_action(graph, actor, output)) {
    add_outputs(graph, actor.action_key(), spec.action, *action, *action);
  } else if (const auto* composite = exactly<CompositeActor>(actor)) {
    add_composite_action(graph, *composite, output, mask);
  } else {
    add_discrete_action(graph, actor, output, mask);
  }
  for (const Key& key : state.keys()) {
    const Key next = Key("next") / key;
    graph.output(next.str(), lowering.at(next));
  }
  return graph;
}

}  // namespace wick::detail::ir
