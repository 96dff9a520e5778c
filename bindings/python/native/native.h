#pragma once
// What the parts of wick._native share. The package around it does all that is easier in Python.
#include <wick/core/tensor_dict.h>

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <sstream>

namespace wick::python {

namespace nb = nanobind;

using Array = nb::ndarray<nb::ro, nb::c_contig, nb::device::cpu>;
using Arrays = std::map<std::string, Array>;

/// A message may hold a path that is not UTF-8.
nb::object text_of(const std::string& bytes);

/// Both copy.
torch::Tensor to_tensor(const Array& array);
nb::object to_numpy(const torch::Tensor& tensor);
/// Its batch is the arrays' first dimension.
TensorDict to_tensor_dict(const Arrays& arrays);
nb::dict to_numpy(const TensorDict& tensors);

/// Runs `work`, which may touch Python only under a gil_scoped_acquire.
template <class Work>
auto without_gil(Work work) {
  const nb::gil_scoped_release released;
  return work();
}

/// A stream that gives its text to a function whenever it is flushed.
class Printer final : private std::stringbuf, public std::ostream {
 public:
  explicit Printer(std::function<void(const std::string&)> write)
      : std::ostream(this), write_(std::move(write)) {}

 private:
  int sync() override {
    if (!view().empty()) write_(str());
    str("");
    return 0;
  }
  std::function<void(const std::string&)> write_;
};

void add_runs(nb::module_& module);
void add_policy(nb::module_& module);
void add_agent(nb::module_& module);
void add_tasks(nb::module_& module);

}  // namespace wick::python
