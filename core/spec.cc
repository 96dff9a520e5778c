#include <wick/core/spec.h>

#include <wick/core/detail/action_parts.h>
#include <wick/core/detail/host.h>
#include <wick/core/detail/host_op.h>

#include <algorithm>
#include <cmath>

namespace wick {
namespace {

double draw_within(double low, double high, bool whole, Rng& rng) {
  if (std::isfinite(low) && std::isfinite(high)) {
    return whole ? std::floor(rng.uniform(std::ceil(low), std::floor(high) + 1))
                 : rng.uniform(low, high);
  }
  if (std::isfinite(low)) return low + std::abs(rng.normal());
  return std::isfinite(high) ? high - std::abs(rng.normal()) : rng.normal();
}

}  // namespace

Spec::Spec(Kind kind, c10::IntArrayRef shape, torch::Dtype dtype)
    : kind_(kind), shape_(shape.vec()), dtype_(dtype) {
  double elements = 1;
  for (const int64_t size : shape) {
    elements *= static_cast<double>(size);
    TORCH_CHECK_VALUE(size > 0 && elements <= 0x1p31, "A spec needs positive sizes and at most ",
                      "2^31 elements, found the shape ", shape, ".");
  }
}

Spec Spec::bounded(c10::IntArrayRef shape, double low, double high, torch::Dtype dtype) {
  const auto count = static_cast<size_t>(unbounded(shape).numel());
  return bounded(shape, std::vector(count, static_cast<float>(low)),
                 std::vector(count, static_cast<float>(high)), dtype);
}

Spec Spec::bounded(c10::IntArrayRef shape, std::vector<float> low, std::vector<float> high,
                   torch::Dtype dtype) {
  Spec spec(Kind::kBounded, shape, dtype);
  TORCH_CHECK_VALUE(std::ssize(low) == spec.numel() && low.size() == high.size(),
                    "A spec of shape ", shape, " needs ", spec.numel(),
                    " bounds on each side, found ", low.size(), " and ", high.size(), ".");
  for (size_t i = 0; i < low.size(); ++i) {
    TORCH_CHECK_VALUE(low[i] <= high[i], "A spec's lower bound ", low[i],
                      " is not below its upper bound ", high[i], ".");
  }
  spec.low_ = std::move(low);
  spec.high_ = std::move(high);
  return spec;
}

Spec Spec::unbounded(c10::IntArrayRef shape, torch::Dtype dtype) {
  return {Kind::kUnbounded, shape, dtype};
}

Spec Spec::multi_categorical(std::vector<int64_t> counts, std::vector<int64_t> starts) {
  TORCH_CHECK_VALUE(!counts.empty() && std::ranges::min(counts) > 0,
                    "A discrete spec needs positive counts, found ", c10::IntArrayRef(counts), ".");
  if (starts.empty()) starts.resize(counts.size());
  TORCH_CHECK_VALUE(starts.size() == counts.size(), "The counts ", c10::IntArrayRef(counts),
                    " need a start each, found ", c10::IntArrayRef(starts), ".");
  Spec spec(Kind::kMultiCategorical, std::ssize(counts), torch::kLong);
  spec.starts_ = std::move(starts);
  spec.counts_ = std::move(counts);
  return spec;
}

Spec Spec::categorical(int64_t count, int64_t start) {
  Spec spec(Kind::kCategorical, {}, torch::kLong);
  spec.counts_ = multi_categorical({count}).counts_;
  spec.starts_ = {start};
  return spec;
}

Spec Spec::one_hot(int64_t count) {
  Spec spec(Kind::kOneHot, count, torch::kLong);
  spec.counts_ = {count};
  spec.starts_ = {0};
  return spec;
}

Spec Spec::rounded(std::vector<bool> which) const {
  if (which.empty()) which.assign(numel(), true);
  TORCH_CHECK_VALUE(counts_.empty() && parts_.empty() && std::ssize(which) == numel(),
                    "rounded() needs a plain continuous spec, and a flag for each element. Found ",
                    *this, " and ", which.size(), " flags.");
  Spec spec = *this;
  for (size_t i = 0; i < low_.size(); ++i) {
    if (!which[i]) continue;
    spec.low_[i] = std::ceil(low_[i]);
    spec.high_[i] = std::floor(high_[i]);
    TORCH_CHECK_VALUE(spec.low_[i] <= spec.high_[i], "There is no whole number from ", low_[i],
                      " to ", high_[i], ". Widen the bounds.");
  }
  if (std::ranges::count(which, true) > 0) spec.whole_ = std::move(which);
  return spec;
}

bool Spec::operator==(const Spec&) const = default;

bool Spec::has_finite_bounds() const {
  const auto finite = [](float bound) { return std::isfinite(bound); };
  return kind_ == Kind::kBounded && std::ranges::all_of(low_, finite) &&
         std::ranges::all_of(high_, finite);
}

int64_t Spec::count() const {
  TORCH_CHECK_VALUE(kind_ == Kind::kCategorical || kind_ == Kind::kOneHot,
                    "Expected a categorical or one-hot spec, found ", *this, ".");
  return counts_[0];
}

int64_t Spec::start() const { return count() > 0 ? starts_[0] : 0; }

void Spec::round(std::span<float> actions) const {
  for (size_t i = 0; !whole_.empty() && i < actions.size(); ++i) {
    const size_t column = i % whole_.size();
    if (!whole_[column]) continue;
    actions[i] = std::nearbyint(actions[i]);
    if (!low_.empty()) actions[i] = std::clamp(actions[i], low_[column], high_[column]);
  }
}

torch::Tensor Spec::zero(c10::IntArrayRef batch_size) const {
  return torch::zeros(detail::join_sizes(batch_size, shape_), default_options().dtype(dtype_));
}

template <class T>
void Spec::fill_randomly(std::span<T> values, Rng& rng) const {
  std::ranges::fill(values, 0);
  const auto width = static_cast<size_t>(numel());
  const bool whole = !c10::isFloatingType(dtype_);
  for (size_t i = 0; i < values.size(); ++i) {
    const size_t column = i % width;
    if (kind_ == Kind::kOneHot) {
      if (column == 0) values[i + rng.index(counts_[0])] = 1;
      continue;
    }
    const bool is_rounded = !whole_.empty() && whole_[column];
    double value = 0;
    if (is_discrete()) {
      value = static_cast<double>(starts_[column] + rng.index(counts_[column]));
    } else if (!low_.empty()) {
      value = draw_within(low_[column], high_[column], whole || is_rounded, rng);
    } else {
      value = whole ? draw_within(0, dtype_ == torch::kBool ? 1 : 127, true, rng) : rng.normal();
    }
    values[i] = static_cast<T>(is_rounded ? std::nearbyint(value) : value);
  }
}

torch::Tensor Spec::rand(c10::IntArrayRef batch_size, Rng& rng) const {
  const c10::DimVector sizes = detail::join_sizes(batch_size, shape_);
  const auto is_small = [](int64_t number) { return std::abs(number) < 1 << 23; };
  const bool fits_float =
      dtype_ == torch::kFloat || (is_discrete() && std::ranges::all_of(starts_, is_small) &&
                                  std::ranges::all_of(counts_, is_small));
  torch::Tensor host;
  if (fits_float) {
    const auto draw = [spec = *this](const detail::HostArrays& arrays) {
      spec.fill_randomly(arrays.out, *arrays.rng);
    };
    host = detail::run_on_host({"Spec::rand", draw, &rng}, {}, sizes);
  } else {
    host = torch::empty(sizes, torch::kDouble);
    fill_randomly(detail::elements<double>(host), rng);
  }
  return to_device(host.to(dtype_), default_device());
}

bool Spec::contains(const torch::Tensor& value) const {
  const int64_t batch_dims = value.dim() - std::ssize(shape_);
  if (value.scalar_type() != dtype_ || batch_dims < 0 ||
      value.sizes().slice(batch_dims) != shape()) {
    return false;
  }
  const torch::Tensor rows = value.detach().cpu().to(torch::kDouble).reshape({-1, numel()});
  torch::Tensor valid = rows.isfinite();
  if (kind_ == Kind::kOneHot) {
    valid = ((rows == 0) | (rows == 1)) & (rows.sum(1, true) == 1);
  } else if (is_discrete()) {
    const torch::Tensor indices = rows - torch::tensor(starts_);
    valid = (indices >= 0) & (indices < torch::tensor(counts_));
  } else if (!low_.empty()) {
    const torch::Tensor rounded = rows.to(torch::kFloat);  // As the bounds were.
    valid &= (rounded >= torch::tensor(low_)) & (rounded <= torch::tensor(high_));
  }
  if (!whole_.empty()) valid &= (rows == rows.round()) | ~detail::flags(whole_);
  return valid.all().item<bool>();
}

CompositeSpec::CompositeSpec(std::initializer_list<Entry> entries) {
  for (const auto& [key, spec] : entries) {
    TORCH_CHECK_VALUE(!find(key), "The key \"", key, "\" is given twice.");
    set(key, spec);
  }
}

CompositeSpec::CompositeSpec(Spec observation) { set("observation", std::move(observation)); }

Keys CompositeSpec::keys() const {
  Keys keys;
  for (const Entry& entry : entries_) keys.push_back(entry.key);
  return keys;
}

const Spec* CompositeSpec::find(const Key& key) const {
  const auto entry = std::ranges::find(entries_, key, &Entry::key);
  return entry == entries_.end() ? nullptr : &entry->spec;
}

const Spec& CompositeSpec::at(const Key& key) const {
  const Spec* spec = find(key);
  TORCH_CHECK_VALUE(spec, "Expected a spec for \"", key, "\", found only ", keys(), ".");
  return *spec;
}

CompositeSpec& CompositeSpec::set(Key key, Spec spec) {
  for (Entry& entry : entries_) {
    if (entry.key == key) {
      entry.spec = std::move(spec);
      return *this;
    }
    TORCH_CHECK_VALUE(!entry.key.is_under(key) && !key.is_under(entry.key), "The key \"", key,
                      "\" collides with \"", entry.key, "\": a name is a leaf or a branch.");
  }
  entries_.push_back({std::move(key), std::move(spec)});
  return *this;
}

TensorDict CompositeSpec::zero(c10::IntArrayRef batch_size) const {
  TensorDict values({}, batch_size);
  for (const auto& [key, spec] : entries_) values.set(key, spec.zero(batch_size));
  return values;
}

TensorDict CompositeSpec::rand(c10::IntArrayRef batch_size, Rng& rng) const {
  TensorDict values({}, batch_size);
  for (const auto& [key, spec] : entries_) values.set(key, spec.rand(batch_size, rng));
  return values;
}

bool CompositeSpec::contains(const TensorDict& values) const {
  return std::ranges::all_of(entries_, [&](const Entry& entry) {
    const torch::Tensor* value = values.find(entry.key);
    return value && value->dim() == values.dim() + std::ssize(entry.spec.shape()) &&
           entry.spec.contains(*value);
  });
}

std::ostream& operator<<(std::ostream& out, const Spec& spec) {
  if (!spec.parts().empty()) {
    CompositeSpec parts;
    for (const auto& [name, part] : spec.parts()) parts.set(name, part);
    return out << parts;
  }
  if (spec.kind() == Spec::Kind::kOneHot) return out << "one_hot(" << spec.count() << ')';
  if (spec.kind() == Spec::Kind::kCategorical) {
    out << "categorical(" << spec.count() << ')';
    return spec.start() == 0 ? out : out << " from " << spec.start();
  }
  if (spec.is_discrete()) {
    out << "multi_categorical(" << c10::IntArrayRef(spec.counts()) << ')';
    return detail::has_start(spec.starts()) ? out << " from " << c10::IntArrayRef(spec.starts())
                                            : out;
  }
  out << (spec.whole().empty() ? "" : "rounded ") << c10::getDtypeNames(spec.dtype()).first << ' '
      << spec.shape();
  if (spec.kind() == Spec::Kind::kUnbounded) return out;
  const auto side = [](const std::vector<float>& bounds) {
    const bool same = std::ranges::min(bounds) == std::ranges::max(bounds);
    return same ? c10::str(bounds[0]) : c10::str(c10::ArrayRef<float>(bounds));
  };
  return out << " from " << side(spec.low()) << " to " << side(spec.high());
}

std::ostream& operator<<(std::ostream& out, const CompositeSpec& spec) {
  out << '{';
  for (const char* separator = ""; const auto& [key, leaf] : spec) {
    out << std::exchange(separator, ", ") << key << ": " << leaf;
  }
  return out << '}';
}

}  // namespace wick
