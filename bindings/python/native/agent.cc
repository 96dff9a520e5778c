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
           bool shows_progress)
      : shows_progress_(shows_progress) {
    shown_.emplace(text ? parse_config(*text, overrides) : load_config(name, overrides),
                   detail::gym_env_spec(nlohmann::json::parse(spaces)), folder,
                   EmbeddedOptions{.learning = static_cast<Learning>(learning),
                                   .simulator_resumes = simulator_resumes},
                   printer_);
  }

  /// Calls it without the GIL, which LibTorch's backward pass refuses.
  template <class Call>
  auto with_agent(Call call) {
    const auto locked = [&] {
      const std::scoped_lock lock(mutex_);
      return std::invoke(call, shown_->agent());
    };
    if constexpr (std::is_void_v<decltype(locked())>) {
      without_gil(locked);
      print();
    } else {
      auto result = without_gil(locked);
      print();
      return result;
    }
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
  /// Only the caller's thread prints. One in the background could outlast the interpreter.
  void print() {
    std::unique_lock lock(text_mutex_);
    const std::string text = std::exchange(text_, {});
    lock.unlock();
    if (shows_progress_ && !text.empty()) nb::print(text_of(text), nb::str(""));
  }

  bool shows_progress_;
  std::mutex mutex_, text_mutex_;
  std::string text_;
  Printer printer_{[this](const std::string& text) {
    const std::scoped_lock lock(text_mutex_);
    text_ += text;
  }};
  std::optional<detail::ShownAgent> shown_;
};

}  // namespace

void add_agent(nb::module_& module) {
  using Path = std::filesystem::path;
  const auto forward = [](auto call) {
    return [call](Embedded& self) { return self.with_agent(call); };
  };
  nb::class_<Embedded>(module, "Agent")
      .def(nb::init<const Path&, const std::optional<std::string>&, const std::vector<std::string>&,
                    const std::string&, const Path&, int, bool, bool>(),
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
