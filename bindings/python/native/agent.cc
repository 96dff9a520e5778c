// An EmbeddedAgent on batches of arrays.
#include <wick/bindings/python/native/native.h>

#include <wick/bindings/detail/shown_agent.h>
#include <wick/envs/detail/gym_specs.h>

namespace wick::python {
namespace {

using Ids = std::vector<int64_t>;

class Embedded {
 public:
  /// The config is the file `name`, unless there is a `text`. `learning` counts as Learning does.
  Embedded(const std::filesystem::path& name, const std::optional<std::string>& text,
           const std::vector<std::string>& overrides, const std::string& spaces,
           const std::filesystem::path& folder, int learning, bool simulator_resumes,
           nb::object write)
      : printer_(std::move(write)) {
    shown_.emplace(text ? parse_config(*text, overrides) : load_config(name, overrides),
                   detail::gym_env_spec(nlohmann::json::parse(spaces)), folder,
                   EmbeddedOptions{.learning = static_cast<Learning>(learning),
                                   .simulator_resumes = simulator_resumes},
                   printer_);
  }
  // It waits for a background thread, which may need the GIL to print.
  ~Embedded() {
    without_gil([&] { shown_.reset(); });
  }
  Embedded(const Embedded&) = delete;
  Embedded& operator=(const Embedded&) = delete;

  /// Calls it without the GIL, which LibTorch's backward pass refuses.
  template <class Call>
  auto with_agent(Call call) {
    return without_gil([&] {
      const std::scoped_lock lock(mutex_);
      return std::invoke(call, shown_->agent());
    });
  }

  nb::object act(const Ids& ids, const Arrays& inputs) {
    const TensorDict rows = to_tensor_dict(inputs);
    return to_numpy(with_agent([&](EmbeddedAgent& agent) { return agent.act(ids, rows); }));
  }

  void observe(const Ids& ids, const std::vector<double>& rewards,
               const std::vector<bool>& terminated, const std::vector<bool>& truncated,
               const std::vector<bool>& discard, const Arrays& last_inputs) {
    std::vector<Outcome> outcomes;
    for (size_t i = 0; i < rewards.size(); ++i) {
      outcomes.push_back({.reward = rewards[i],
                          .terminated = terminated.at(i),
                          .truncated = truncated.at(i),
                          .discard = discard.at(i)});
    }
    const TensorDict rows = to_tensor_dict(last_inputs);
    with_agent([&](EmbeddedAgent& agent) { agent.observe(ids, outcomes, rows); });
  }

  Metrics latest() const { return shown_->latest(); }

 private:
  Printer printer_;
  std::optional<detail::ShownAgent> shown_;
  std::mutex mutex_;
};

}  // namespace

void add_agent(nb::module_& module) {
  using Path = std::filesystem::path;
  const auto forward = [](auto call) {
    return [call](Embedded& self) { return self.with_agent(call); };
  };
  nb::class_<Embedded>(module, "Agent")
      .def(nb::init<const Path&, const std::optional<std::string>&, const std::vector<std::string>&,
                    const std::string&, const Path&, int, bool, nb::object>(),
           nb::arg(), nb::arg().none(), nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg(),
           nb::arg())
      .def("act", &Embedded::act)
      .def("observe", &Embedded::observe)
      .def("latest", &Embedded::latest)
      .def("learn", forward(&EmbeddedAgent::learn))
      .def("save", forward(&EmbeddedAgent::save))
      .def("resume", forward(&EmbeddedAgent::resume))
      .def("is_ready", forward(&EmbeddedAgent::is_ready))
      .def("is_frozen", forward(&EmbeddedAgent::is_frozen))
      .def("frames", forward([](EmbeddedAgent& agent) { return agent.trainer().frames(); }))
      .def("set_frozen", [](Embedded& self, bool frozen) {
        self.with_agent([&](EmbeddedAgent& agent) { agent.set_frozen(frozen); });
      });
}

}  // namespace wick::python
