// A saved policy and its run's critics, on batches of arrays.
#include <wick/bindings/python/native/native.h>

#include <wick/cli/detail/saved_policy.h>
#include <wick/collectors/detail/acting.h>
#include <wick/config/detail/saved_agent.h>
#include <wick/modules/detail/architecture_json.h>
#include <wick/modules/detail/members.h>
#include <wick/modules/policy_file.h>
#include <wick/modules/q_actors.h>

#include <mutex>

namespace wick::python {
namespace {

class SavedPolicy {
 public:
  SavedPolicy(const std::filesystem::path& path, bool best, const std::string& agent,
              const std::string& device, uint64_t seed)
      : folder_(is_directory(path) ? path : path.parent_path()),
        device_(device),
        whole_(detail::load_run_policy({.registry = Registry(), .device = device, .best = best},
                                       path)),
        member_(detail::member_named(*whole_, load_policy_spec(detail::policy_file_of(path, best)),
                                     agent, "agent=")),
        runner_(std::shared_ptr<Policy>(whole_, member_.policy)),
        rng_(seed, "exploration") {}

  std::string specs() const {
    std::vector<std::string> reads;
    if (const auto* policy = dynamic_cast<const NetworkPolicy*>(member_.policy)) {
      for (const Key& key : policy->network()->in_keys()) reads.push_back(key.str());
    }
    return detail::Json{{"observation", detail::leaves_to_json(member_.spec.observation)},
                        {"action", detail::spec_to_json(member_.spec.action)},
                        {"reads", reads},
                        {"state", detail::leaves_to_json(member_.policy->state_spec())}}
        .dump();
  }

  /// The action, and the next state.
  std::pair<nb::object, nb::dict> act(const Arrays& inputs, bool explore) {
    const Policy& policy = *member_.policy;
    if (explore) actor();
    const TensorDict step = compute(inputs, [&](TensorDict rows) {
      return rows.update(runner_.decide(rows, explore ? &rng_ : nullptr, /*any_rows=*/true));
    });
    return {to_numpy(step.at(policy.action_key())),
            to_numpy(detail::next_state(step, policy.state_spec()))};
  }

  /// Its parameters and its entropy; and the log-probability of the inputs' "action", if any.
  nb::dict distribution(const Arrays& inputs) {
    const Actor& stochastic = actor();
    return to_numpy(compute(inputs, [&](const TensorDict& rows) {
      const EvalScope acting(*member_.policy);
      const std::unique_ptr<Distribution> distribution = stochastic.distribution(rows);
      TensorDict result = distribution->parameters();
      if (const auto entropy = distribution->entropy()) result.set("entropy", *entropy);
      if (const auto* choice = dynamic_cast<const Categorical*>(distribution.get()))
        result.set("probs", choice->probs());
      if (const torch::Tensor* action = rows.find("action"))
        result.set("log_prob", distribution->log_prob(*action));
      return result;
    }));
  }

  nb::object value(const Arrays& inputs) {
    const auto values = [&](const TensorDict& rows) -> TensorDict {
      const EvalScope acting(*member_.policy);
      const auto* greedy = dynamic_cast<const QValueActor*>(member_.policy);
      return {{"value",
               greedy && !rows.contains("action") ? greedy->values(rows) : critics_value(rows)}};
    };
    return to_numpy(compute(inputs, values).at("value"));
  }

 private:
  const Actor& actor() const {
    const auto* found = dynamic_cast<const Actor*>(member_.policy);
    if (!found)
      throw nb::type_error("This policy is deterministic, so it has no distribution to draw from.");
    return *found;
  }

  template <class Work>
  TensorDict compute(const Arrays& inputs, Work work) {
    const TensorDict rows = to_tensor_dict(inputs);
    return without_gil([&] {
      const std::scoped_lock lock(mutex_);
      const torch::NoGradGuard no_grad;
      TensorDict result = work(rows.to(device_));
      raise_faults();
      return result;
    });
  }

  /// The mean over the critics that read an action if the rows have one, or else over the others.
  torch::Tensor critics_value(const TensorDict& rows) {
    const DeviceScope beside_policy(device_);
    if (!trained_) trained_ = detail::load_trained_agent(folder_, Registry(), "A critic's value");
    const LossModule& loss = *trained_->agent.loss;
    const EvalScope acting(*trained_->agent.loss);
    const bool has_action = rows.contains("action");
    const bool has_own_value = std::ranges::any_of(
        trained_->networks, [](const auto& network) { return network.first.name == "value"; });
    std::vector<torch::Tensor> values;
    for (const auto& [role, network] : trained_->networks) {
      if (role.name == "actor" || role.stands_alone || role.reads_action != has_action) continue;
      if (has_own_value && !has_action && role.name != "value") continue;
      TORCH_CHECK_VALUE(
          network->state_spec() == member_.policy->state_spec(),
          "This run's critic has a memory of its own, which the policy does not keep.");
      const torch::Tensor output = network->output(rows).reshape({rows.numel(), -1});
      // Beside an action, several outputs are quantiles. Without one, each is a choice's value.
      const torch::Tensor value = has_action ? output.mean(1) : output.squeeze(1);
      const auto norm = detail::value_norm_of(loss, *network);
      values.push_back(norm ? norm->denormalize(value) : value);
    }
    TORCH_CHECK_VALUE(!values.empty(),
                      has_action ? "This run has no critic that reads an action. Leave it out."
                                 : "This run has no critic of observations alone. If its loss "
                                   "values actions, give one.");
    return torch::stack(values).mean(0);
  }

  std::filesystem::path folder_;
  Device device_;
  std::shared_ptr<Policy> whole_;
  detail::Member member_;
  detail::PolicyRunner runner_;
  Rng rng_;
  std::optional<detail::TrainedAgent> trained_;
  std::mutex mutex_;
};

}  // namespace

void add_policy(nb::module_& module) {
  nb::class_<SavedPolicy>(module, "Policy")
      .def(nb::init<const std::filesystem::path&, bool, const std::string&, const std::string&,
                    uint64_t>())
      .def("specs", &SavedPolicy::specs)
      .def("act", &SavedPolicy::act)
      .def("distribution", &SavedPolicy::distribution)
      .def("value", &SavedPolicy::value);
}

}  // namespace wick::python
