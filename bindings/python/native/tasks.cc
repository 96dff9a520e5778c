// A batch of one of the built-in tasks, on arrays.
#include <wick/bindings/python/native/native.h>

#include <wick/config/detail/env_recipe.h>
#include <wick/modules/detail/architecture_json.h>

#include <mutex>

namespace wick::python {
namespace {

class Tasks {
 public:
  /// `config` has only an `env` section.
  Tasks(const std::string& config, uint64_t seed) {
    const Config root = parse_config(config);
    const Registry registry;
    envs_ = detail::EnvRecipe(root, registry, seed).batch();
    root.finish();
    TORCH_CHECK_VALUE(!envs_->spec().agents,
                      "This task has several agents, and a Gymnasium environment has one.");
  }

  std::string specs() const {
    return detail::Json{{"observation", detail::leaves_to_json(envs_->spec().observation)},
                        {"action", detail::spec_to_json(envs_->spec().action)}}
        .dump();
  }

  nb::dict reset(const Array& mask) { return call(&BatchedEnv::reset, mask); }
  nb::dict step(const Array& actions) { return call(&BatchedEnv::step, actions); }

 private:
  nb::dict call(TensorDict (BatchedEnv::*method)(const torch::Tensor&), const Array& argument) {
    const torch::Tensor tensor = to_tensor(argument);
    return to_numpy(without_gil([&] {
      const std::scoped_lock lock(mutex_);
      return std::invoke(method, *envs_, tensor);
    }));
  }

  std::shared_ptr<BatchedEnv> envs_;
  std::mutex mutex_;
};

std::vector<std::string> task_names() {
  const Registry registry;
  std::vector<std::string> names;
  for (const Registry::EnvEntry& entry : registry.envs()) {
    if (!entry.name.ends_with(':')) names.push_back(entry.name);
  }
  return names;
}

}  // namespace

void add_tasks(nb::module_& module) {
  module.def("task_names", task_names);
  nb::class_<Tasks>(module, "Tasks")
      .def(nb::init<const std::string&, uint64_t>())
      .def("specs", &Tasks::specs)
      .def("reset", &Tasks::reset)
      .def("step", &Tasks::step);
}

}  // namespace wick::python
