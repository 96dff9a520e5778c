#pragma once
#include <wick/modules/actors.h>
#include <wick/modules/mlp.h>
#include <wick/objectives/functional.h>

#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

namespace wick::test {

/// One case recorded from TorchRL or Gymnasium. It remembers what has been read, so that a check
/// cannot pass by overlooking something. Asking for what the file lacks throws.
class ReferenceFile {
 public:
  explicit ReferenceFile(const std::filesystem::path& path);
  ~ReferenceFile();

  /// The "class" option, or else "env".
  std::string family();
  bool has_option(const std::string& name) const;
  bool flag(const std::string& name);
  double number(const std::string& name);
  int64_t integer(const std::string& name);
  std::string text(const std::string& name);
  /// Empty where the option is null.
  std::optional<double> optional_number(const std::string& name);
  Distance distance(const std::string& name);

  /// A copy of the tensor with this full name.
  torch::Tensor tensor(const std::string& name);
  /// Everything under in/, whose first `dims` dimensions are the batch.
  TensorDict batch(int64_t dims = 1);

  bool has_network(const std::string& name) const;
  /// A new MLP from param/<name>/. `expect_gradients` checks the latest of each name.
  std::shared_ptr<MLP> network(const std::string& name, bool activate_last = false);
  /// Copies param/<name> into `parameter`, which `expect_gradients` then checks.
  void load_parameter(const std::string& name, const torch::Tensor& parameter);
  /// The actor that "distribution" names: categorical, one_hot or normal.
  std::shared_ptr<Actor> actor(const Network& body);

  /// `results` match everything under out/, and hold nothing else but the `unrecorded` keys.
  /// Shapes may differ by a trailing 1. Flags and integers must be equal.
  void expect_outputs(const TensorDict& results, const Keys& unrecorded = {});
  /// Each parameter has the gradient under grad/, or none if the file has none.
  void expect_gradients();

  /// Excuses an option, or a tensor by its full name.
  void ignore(const std::string& name) { ignored_.insert(name); }
  /// The options and tensors that have been neither used nor excused.
  std::vector<std::string> unchecked() const;

 private:
  struct Options;
  template <class T>
  T option(const std::string& name);
  void expect_tensor(const std::string& name, const torch::Tensor& actual);

  std::unique_ptr<Options> options_;
  NamedTensors tensors_, parameters_;
  std::set<std::string> used_, ignored_;
};

using ReferenceCheck = std::function<void(ReferenceFile&)>;

/// Define one at namespace scope to check the files of a "class" or "env".
struct ReferenceFamily {
  ReferenceFamily(const std::string& family, ReferenceCheck check);
};

/// Runs the check of the file's family, and fails the test if it leaves anything unchecked.
void check_reference_file(const std::filesystem::path& path);

/// Adds a test, Reference.<stem>, for each file in $WICK_REFERENCE_DIR or tests/data/reference.
void register_reference_tests();

}  // namespace wick::test
