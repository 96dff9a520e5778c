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

/// A stream that gives its text to a function in Python whenever it is flushed. Make and destroy it
/// with the GIL.
class Printer final : private std::stringbuf, public std::ostream {
 public:
  explicit Printer(nb::object write) : std::ostream(this), write_(std::move(write)) {}

 private:
  int sync() override;
  nb::object write_;
};

void add_runs(nb::module_& module);
void add_policy(nb::module_& module);
void add_agent(nb::module_& module);
void add_tasks(nb::module_& module);

}  // namespace wick::python
