#include <wick/bindings/python/native/native.h>

#include <wick/config/detail/document.h>
#include <wick/core/detail/host.h>
#include <wick/core/detail/memory.h>
#include <wick/kernels/instruction_sets.h>
#include <wick/trainers/detail/signals.h>
#include <wick/version.h>

namespace wick::python {
namespace {

const std::array<std::pair<torch::Dtype, nb::dlpack::dtype>, 5> kTypes = {
    {{torch::kFloat, nb::dtype<float>()},
     {torch::kDouble, nb::dtype<double>()},
     {torch::kLong, nb::dtype<int64_t>()},
     {torch::kByte, nb::dtype<uint8_t>()},
     {torch::kBool, nb::dtype<bool>()}}};

void translate(const std::exception_ptr& thrown, void* config_error) {
  const auto raise = [](PyObject* type, const std::exception& error, const std::string& message) {
    const std::optional<std::string> no_memory = detail::out_of_memory_text(error);
    PyErr_SetObject(no_memory ? PyExc_MemoryError : type,
                    text_of(no_memory.value_or(message)).ptr());
  };
  try {
    std::rethrow_exception(thrown);
  } catch (const detail::InputError& error) {
    raise(static_cast<PyObject*>(config_error), error, error.what());
  } catch (const c10::ValueError& error) {
    raise(PyExc_ValueError, error, error.msg());
  } catch (const c10::Error& error) {
    raise(PyExc_RuntimeError, error, error.what_without_backtrace());
  } catch (const std::system_error& error) {
    // Python picks the subclass, such as PermissionError, by the number.
    PyErr_SetObject(PyExc_OSError,
                    nb::make_tuple(error.code().value(), text_of(error.what())).ptr());
  }
}

}  // namespace

torch::Tensor to_tensor(const Array& array) {
  const auto type = std::ranges::find_if(
      kTypes, [&](const auto& known) { return known.second == array.dtype(); });
  TORCH_CHECK_VALUE(type != kTypes.end(),
                    "An array must be of float32, float64, int64, uint8 or bool.");
  const c10::IntArrayRef shape(array.shape_ptr(), array.ndim());
  const torch::Tensor copy = detail::host_empty(shape, type->first);
  detail::copy_bytes(static_cast<const std::byte*>(array.data()), detail::bytes(copy),
                     copy.nbytes());
  return copy;
}

nb::object to_numpy(const torch::Tensor& tensor) {
  const torch::Tensor plain = tensor.detach().cpu().contiguous();
  const auto type = std::ranges::find_if(
      kTypes, [&](const auto& known) { return known.first == plain.scalar_type(); });
  if (type == kTypes.end()) return to_numpy(plain.to(torch::kDouble));
  const std::vector<size_t> shape(plain.sizes().begin(), plain.sizes().end());
  const nb::object array = nb::ndarray<nb::numpy>(plain.data_ptr(), shape.size(), shape.data(), {},
                                                  nullptr, type->second)
                               .cast(nb::rv_policy::copy);
  // It would be a longlong, whose elements are not instances of int64.
  return plain.scalar_type() == torch::kLong ? array.attr("view")("int64") : array;
}

TensorDict to_tensor_dict(const Arrays& arrays) {
  if (arrays.empty()) return {};
  TensorDict tensors({}, {static_cast<int64_t>(arrays.begin()->second.shape(0))});
  for (const auto& [key, array] : arrays) tensors.set(key, to_tensor(array));
  return tensors;
}

nb::dict to_numpy(const TensorDict& tensors) {
  nb::dict arrays;
  for (const auto& [key, tensor] : tensors) arrays[text_of(key.str())] = to_numpy(tensor);
  return arrays;
}

nb::object text_of(const std::string& bytes) {
  return nb::steal(PyUnicode_DecodeUTF8(bytes.data(), std::ssize(bytes), "replace"));
}

}  // namespace wick::python

NB_MODULE(_native, module) {
  namespace nb = nanobind;
  wick::detail::restore_signals();
  wick::kernels::force_instruction_set_from_environment();
  nb::set_leak_warnings(false);  // A traceback may keep an agent until the interpreter ends.

  PyObject* const config_error = PyErr_NewExceptionWithDoc(
      "wick.ConfigError", "A mistake in a config, or in a file or folder that was named.",
      PyExc_ValueError, nullptr);
  module.attr("ConfigError") = nb::handle(config_error);
  module.attr("version") = WICK_VERSION;
  nb::register_exception_translator(wick::python::translate, config_error);

  wick::python::add_runs(module);
  wick::python::add_policy(module);
  wick::python::add_agent(module);
  wick::python::add_tasks(module);
}
