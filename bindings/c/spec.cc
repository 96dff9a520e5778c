#include <wick/bindings/c/spec.h>

#include <wick/bindings/c/boundary.h>

namespace {

using wick::Spec;
using wick::detail::given;
using wick::detail::guarded;
using Specs = wick::detail::Handles<wick_spec>;

void add_input(wick_spec* handle, const char* name, c10::IntArrayRef shape, torch::Dtype dtype) {
  wick::CompositeSpec& all = Specs::at(handle, "spec").observations;
  const wick::Key key = given(name, "name");
  TORCH_CHECK_VALUE(!all.find(key), "there is already an observation named \"", key, "\".");
  TORCH_CHECK_VALUE(key != "action_mask", "add the mask with wick_spec_add_mask.");
  double size = 1;
  for (const int64_t each : shape) size *= static_cast<double>(std::max<int64_t>(each, 0));
  TORCH_CHECK_VALUE(!shape.empty() && size > 0 && size <= INT32_MAX, "the shape is ", shape,
                    ". It needs positive sizes, with fewer than 2^31 elements in all.");
  all.set(key, Spec::unbounded(shape, dtype));
}

void add_part(wick_spec* handle, const char* name, const Spec& part) {
  std::vector<Spec::Part>& all = Specs::at(handle, "spec").action;
  const wick::Key key = given(name, "name");
  TORCH_CHECK_VALUE(std::ranges::count(all, key, &Spec::Part::name) == 0,
                    "the action already has a part named \"", key, "\".");
  all.push_back({key, part});
}

}  // namespace

wick::EnvSpec wick_spec::whole() const {
  if (observations.empty() || action.empty())
    throw wick::detail::WrongOrder("the spec needs an observation and an action. Add them first.");
  wick::EnvSpec spec{observations, action.size() == 1 ? action[0].spec : Spec::composite(action)};
  if (!has_mask) return spec;
  const int64_t flags = c10::sum_integers(spec.action.counts());
  TORCH_CHECK_VALUE(flags > 0, "the spec has a mask, and its action has no choice to mask.");
  spec.observation.set("action_mask", Spec::unbounded({flags}, torch::kBool));
  return spec;
}

wick_status wick_spec_create(wick_spec** spec) {
  return guarded(__func__, [&] {
    wick_spec*& result = *given(spec, "spec");
    result = Specs::add(std::make_unique<wick_spec>());
  });
}

wick_status wick_spec_add_observation(wick_spec* spec, const char* name, const int64_t* shape,
                                      int64_t rank) {
  return guarded(__func__, [&] {
    const std::span sizes = given(shape, rank, "shape");
    add_input(spec, name, {sizes.data(), sizes.size()}, torch::kFloat);
  });
}

wick_status wick_spec_add_image(wick_spec* spec, const char* name, int64_t rows, int64_t columns,
                                int64_t channels) {
  return guarded(__func__, [&] { add_input(spec, name, {rows, columns, channels}, torch::kByte); });
}

wick_status wick_spec_add_choice(wick_spec* spec, const char* name, int64_t count) {
  return guarded(__func__, [&] { add_part(spec, name, Spec::categorical(count)); });
}

wick_status wick_spec_add_continuous(wick_spec* spec, const char* name, const double* low,
                                     const double* high, int64_t size) {
  return guarded(__func__, [&] {
    TORCH_CHECK_VALUE(size > 0, "size must be positive, found ", size, ".");
    const std::span lows = given(low, size, "low"), highs = given(high, size, "high");
    add_part(spec, name,
             Spec::bounded({size}, std::vector<float>(lows.begin(), lows.end()),
                           std::vector<float>(highs.begin(), highs.end())));
  });
}

wick_status wick_spec_add_mask(wick_spec* spec) {
  return guarded(__func__, [&] { Specs::at(spec, "spec").has_mask = true; });
}

wick_status wick_spec_destroy(wick_spec* spec) {
  return guarded(__func__, [&] {
    if (spec) Specs::take(spec, "spec");
  });
}
