#include <tests/reference/reference_file.h>

#include <tests/support/testing.h>
#include <wick/core/safetensors.h>

#include <nlohmann/json.hpp>

#include <algorithm>

namespace wick::test {
namespace {

constexpr double kReferenceTolerance = 1e-4;

std::map<std::string, ReferenceCheck>& reference_checks() {
  static std::map<std::string, ReferenceCheck> checks;
  return checks;
}

/// "in/next/reward" gives "next.reward".
Key key_of_tensor(std::string name) {
  std::ranges::replace(name, '/', '.');
  return Key(name.substr(name.find('.') + 1));
}

}  // namespace

struct ReferenceFile::Options {
  nlohmann::json values;
};

ReferenceFile::ReferenceFile(const std::filesystem::path& path)
    : options_(std::make_unique<Options>()) {
  Safetensors contents = load_safetensors(path);
  TORCH_CHECK(contents.metadata.contains("options"), path.string(), " has no options.");
  options_->values = nlohmann::json::parse(contents.metadata.at("options"));
  tensors_ = std::move(contents.tensors);
}

ReferenceFile::~ReferenceFile() = default;

template <class T>
T ReferenceFile::option(const std::string& name) {
  TORCH_CHECK(has_option(name), "The file has no option \"", name, "\".");
  used_.insert(name);
  return options_->values.at(name).template get<T>();
}

std::string ReferenceFile::family() { return text(has_option("env") ? "env" : "class"); }
bool ReferenceFile::has_option(const std::string& name) const {
  return options_->values.contains(name);
}
bool ReferenceFile::flag(const std::string& name) { return option<bool>(name); }
double ReferenceFile::number(const std::string& name) { return option<double>(name); }
int64_t ReferenceFile::integer(const std::string& name) { return option<int64_t>(name); }
std::string ReferenceFile::text(const std::string& name) { return option<std::string>(name); }

std::optional<double> ReferenceFile::optional_number(const std::string& name) {
  if (option<nlohmann::json>(name).is_null()) return std::nullopt;
  return number(name);
}

Distance ReferenceFile::distance(const std::string& name) {
  const std::string kind = text(name);
  if (kind == "l1") return Distance::kL1;
  if (kind == "l2") return Distance::kL2;
  TORCH_CHECK(kind == "smooth_l1", "Unknown distance \"", kind, "\".");
  return Distance::kSmoothL1;
}

torch::Tensor ReferenceFile::tensor(const std::string& name) {
  TORCH_CHECK(tensors_.contains(name), "The file has no tensor \"", name, "\".");
  used_.insert(name);
  return tensors_.at(name).clone();
}

TensorDict ReferenceFile::batch(int64_t dims) {
  TensorDict inputs;
  for (const auto& [name, stored] : tensors_) {
    if (name.starts_with("in/")) inputs.set(key_of_tensor(name), tensor(name));
  }
  TORCH_CHECK(!inputs.empty(), "The file has no tensor under in/.");
  return inputs.with_batch_size(inputs.begin()->value.sizes().slice(0, dims));
}

bool ReferenceFile::has_network(const std::string& name) const {
  return tensors_.contains("param/" + name + "/0.weight");
}

std::shared_ptr<MLP> ReferenceFile::network(const std::string& name, bool activate_last) {
  TORCH_CHECK(has_network(name), "The file has no network \"", name, "\".");
  std::vector<std::shared_ptr<Linear>> layers;
  for (int i = 0;; ++i) {
    const std::string weight = c10::str(name, "/", i, ".weight");
    const std::string bias = c10::str(name, "/", i, ".bias");
    if (!tensors_.contains("param/" + weight)) break;
    layers.push_back(std::make_shared<Linear>(tensor("param/" + weight), tensor("param/" + bias)));
    parameters_[weight] = layers.back()->weight();
    parameters_[bias] = layers.back()->bias();
  }
  const std::map<std::string, Activation> activations = {{"tanh", Activation::kTanh},
                                                         {"relu", Activation::kRelu},
                                                         {"elu", Activation::kElu},
                                                         {"silu", Activation::kSilu},
                                                         {"gelu", Activation::kGelu}};
  const std::string activation = text("activation");
  TORCH_CHECK(activations.contains(activation), "Unknown activation \"", activation, "\".");
  return std::make_shared<MLP>(std::move(layers), activations.at(activation), activate_last);
}

void ReferenceFile::load_parameter(const std::string& name, const torch::Tensor& parameter) {
  const torch::Tensor stored = tensor("param/" + name);
  TORCH_CHECK(stored.sizes() == parameter.sizes(), "param/", name, " has the shape ",
              stored.sizes(), ", not ", parameter.sizes(), ".");
  const torch::NoGradGuard no_grad;
  parameter.copy_(stored);
  parameters_[name] = parameter;
}

std::shared_ptr<Actor> ReferenceFile::actor(const Network& body) {
  const std::string kind = text("distribution");
  if (kind == "categorical" || kind == "one_hot") {
    return categorical_actor(body, {.one_hot = kind == "one_hot"});
  }
  TORCH_CHECK(kind == "normal", "Unknown distribution \"", kind, "\".");
  const torch::Tensor log_std = tensor("param/actor/log_std");
  const auto policy = normal_actor(body, Spec::unbounded(log_std.sizes()));
  load_parameter("actor/log_std", policy->log_std());
  return policy;
}

void ReferenceFile::expect_tensor(const std::string& name, const torch::Tensor& actual) {
  const torch::Tensor expected = tensor(name);
  torch::Tensor shaped = actual;
  if (name.starts_with("out/")) {
    if (actual.dim() == expected.dim() + 1) shaped = actual.squeeze(-1);
    if (actual.dim() + 1 == expected.dim()) shaped = actual.unsqueeze(-1);
  }
  const double tolerance = expected.is_floating_point() ? kReferenceTolerance : 0;
  EXPECT_TRUE(close(shaped, expected, tolerance)) << name;
}

void ReferenceFile::expect_outputs(const TensorDict& results, const Keys& unrecorded) {
  Keys known = unrecorded;
  for (const auto& [name, stored] : tensors_) {
    if (!name.starts_with("out/") || ignored_.contains(name)) continue;
    known.push_back(key_of_tensor(name));
    if (const torch::Tensor* actual = results.find(known.back())) {
      expect_tensor(name, *actual);
    } else {
      ADD_FAILURE() << "Nothing was computed for " << name;
    }
  }
  for (const Key& key : results.keys()) {
    EXPECT_TRUE(std::ranges::count(known, key) > 0) << "The file has no out/" << key.str("/");
  }
}

void ReferenceFile::expect_gradients() {
  for (const auto& [name, parameter] : parameters_) {
    if (tensors_.contains("grad/" + name)) {
      expect_tensor("grad/" + name, parameter.grad());
    } else {
      EXPECT_FALSE(parameter.grad().defined()) << "The file has no grad/" << name;
    }
  }
}

std::vector<std::string> ReferenceFile::unchecked() const {
  std::vector<std::string> names;
  for (auto it = options_->values.begin(); it != options_->values.end(); ++it) {
    names.push_back(it.key());
  }
  for (const auto& [name, stored] : tensors_) names.push_back(name);
  std::erase_if(names, [&](const std::string& name) {
    return used_.contains(name) || ignored_.contains(name);
  });
  return names;
}

ReferenceFamily::ReferenceFamily(const std::string& family, ReferenceCheck check) {
  TORCH_CHECK(!reference_checks().contains(family), "Two checks are registered for ", family, ".");
  reference_checks()[family] = std::move(check);
}

void check_reference_file(const std::filesystem::path& path) {
  ReferenceFile file(path);
  const std::string family = file.family();
  ASSERT_TRUE(reference_checks().contains(family)) << "No check is registered for " << family;
  reference_checks().at(family)(file);
  for (const std::string& name : file.unchecked()) ADD_FAILURE() << name << " was never checked";
}

}  // namespace wick::test
