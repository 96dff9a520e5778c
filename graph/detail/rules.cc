#include <wick/graph/detail/rules.h>

namespace wick::detail::graph {
namespace {

/// An argument that is a number, whether or not it came as a tensor.
std::optional<c10::Scalar> number_in(const Argument& argument) {
  if (argument.value.isScalar()) return argument.value.toScalar();
  if (argument.value.isTensor() && argument.value.toTensor().defined())
    return argument.value.toTensor().item();
  return std::nullopt;
}

}  // namespace

Arguments::Arguments(Graph& graph, const Tape& tape, const Call& call, const Place& result,
                     Reader read)
    : graph_(graph),
      tape_(tape),
      call_(call),
      result_(result),
      read_(read),
      type_(tape.storages[result.storage].dtype) {
  if (type_ == torch::kBool) type_ = promoted_type();
}

torch::Dtype Arguments::promoted_type() const {
  bool has_integer = false, has_float = false;
  for (const Argument& argument : call_.arguments) {
    if (const auto number = number_in(argument)) has_float |= number->isFloatingPoint();
    for (const Place& place : argument.tensors) {
      const torch::Dtype dtype =
          place.storage < 0 ? torch::kBool : tape_.storages[place.storage].dtype;
      if (c10::isFloatingType(dtype) && dtype != torch::kFloat) throw NoKernel();
      has_float |= dtype == torch::kFloat;
      has_integer |= c10::isIntegralType(dtype, /*includeBool=*/false);
    }
  }
  return has_integer && !has_float ? torch::kLong : torch::kFloat;
}

const Argument* Arguments::find(std::string_view name) const {
  const auto& formals = std::get<c10::OperatorHandle>(call_.op).schema().arguments();
  const auto found = std::ranges::find(formals, name, &c10::Argument::name);
  return found == formals.end() ? nullptr : &call_.arguments[found - formals.begin()];
}

const Argument& Arguments::at(std::string_view name) const {
  const Argument* argument = find(name);
  if (!argument) throw NoKernel();
  return *argument;
}

bool Arguments::has(std::string_view name) const {
  const Argument* argument = find(name);
  if (!argument || !argument->tensors.empty()) return argument != nullptr;
  const c10::IValue& value = argument->value;
  return value.isTensor() ? value.toTensor().defined() : !value.isNone();
}

torch::Dtype Arguments::dtype(std::string_view name) const {
  const Argument& argument = at(name);
  return argument.tensors.empty() ? type_ : tape_.storages[argument.tensors[0].storage].dtype;
}

Expr Arguments::read(const Place& place, torch::Dtype dtype) const {
  if (place.storage < 0) throw NoKernel();
  const bool is_flag = tape_.storages[place.storage].dtype == torch::kBool;
  return {&graph_, graph_.cast(read_(place), dtype), is_flag};
}

Expr Arguments::as(std::string_view name, torch::Dtype dtype) const {
  const Argument& argument = at(name);
  if (!argument.tensors.empty()) return read(argument.tensors[0], dtype);
  const std::optional<c10::Scalar> number = number_in(argument);
  if (!number || number->isComplex() || (number->isFloatingPoint() && dtype != torch::kFloat))
    throw NoKernel();
  return {&graph_, graph_.scalar(*number, dtype)};
}

Expr Arguments::operator[](std::string_view name) const {
  if (c10::isFloatingType(dtype(name)) && !c10::isFloatingType(type_)) throw NoKernel();
  return as(name, type_);
}

Value Arguments::matrix(std::string_view name, int64_t axes) const {
  if (type_ != torch::kFloat) throw NoKernel();
  const Value x = as(name, type_).value;
  return graph_.as_matrix(x, axes < 0 ? x.dim() + axes : axes);
}

Value Arguments::row_or(std::string_view name, double otherwise, int64_t size) const {
  return has(name) ? matrix(name, 0) : graph_.as_matrix(graph_.scalar(otherwise).expand({size}), 0);
}

std::vector<Expr> Arguments::list(std::string_view name, std::optional<torch::Dtype> dtype) const {
  std::vector<Expr> all;
  for (const Place& place : at(name).tensors) all.push_back(read(place, dtype.value_or(type_)));
  return all;
}

}  // namespace wick::detail::graph
