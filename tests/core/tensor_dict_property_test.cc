#include <wick/core/tensor_dict.h>

#include <tests/support/testing.h>

#include <rapidcheck/gtest.h>

#include <algorithm>

namespace wick {
namespace {

/// From `low` to `high`, both included.
int64_t any_between(int64_t low, int64_t high) {
  return *rc::gen::resize(100, rc::gen::inRange<int64_t>(low, high + 1));
}

std::vector<int64_t> any_sizes(int64_t min_dims, int64_t max_dims, int64_t min_size = 1) {
  std::vector<int64_t> sizes(static_cast<size_t>(any_between(min_dims, max_dims)));
  for (int64_t& size : sizes) size = any_between(min_size, 4);
  return sizes;
}

std::vector<int64_t> any_rows(int64_t size) {
  std::vector<int64_t> rows(static_cast<size_t>(any_between(0, 6)));
  for (int64_t& row : rows) row = any_between(0, size - 1);
  return rows;
}

/// Branches are named a, b or ab and leaves x, y or xy, so some names are prefixes of others.
Key any_key() {
  constexpr const char* kBranches[] = {"a", "b", "ab"};
  constexpr const char* kLeaves[] = {"x", "y", "xy"};
  Key key(kLeaves[any_between(0, 2)]);
  for (int64_t depth = any_between(0, 2); depth > 0; --depth) {
    key = Key(kBranches[any_between(0, 2)]) / key;
  }
  return key;
}

/// Leaves of several widths, some of them empty and some not contiguous.
TensorDict any_dict(const std::vector<int64_t>& batch_size) {
  constexpr torch::Dtype kTypes[] = {torch::kFloat, torch::kDouble, torch::kLong, torch::kByte};
  TensorDict dict({}, batch_size);
  for (int64_t leaves = any_between(1, 5); leaves > 0; --leaves) {
    std::vector<int64_t> shape = batch_size;
    for (const int64_t size : any_sizes(0, 2, 0)) shape.push_back(size);
    torch::Tensor leaf = torch::arange(c10::multiply_integers(shape)) + any_between(0, 99);
    leaf = leaf.reshape(shape).to(kTypes[any_between(0, 3)]);
    if (any_between(0, 2) == 0) leaf = torch::stack({leaf, leaf}, -1).select(-1, 0);
    dict.set(any_key(), leaf);
  }
  return dict;
}

/// Whether `result` has this batch size, and `function` of each leaf of `source` and no more.
bool maps_leaves(const TensorDict& result, c10::IntArrayRef batch_size, const TensorDict& source,
                 const TensorDict::LeafFunction& function) {
  if (result.batch_size() != batch_size || result.keys().size() != source.keys().size()) {
    return false;
  }
  return std::all_of(source.begin(), source.end(), [&](const TensorDict::Entry& entry) {
    const torch::Tensor* leaf = result.find(entry.key);
    return leaf && leaf->dtype() == entry.value.dtype() && leaf->equal(function(entry.value));
  });
}

bool same_dict(const TensorDict& a, const TensorDict& b) {
  return maps_leaves(a, b.batch_size(), b, [](const torch::Tensor& leaf) { return leaf; });
}

bool indexes_like_tensors(const TensorDict& dict,
                          const std::vector<at::indexing::TensorIndex>& indices) {
  const torch::Tensor steps = torch::zeros(dict.batch_size()).index(indices);
  return maps_leaves(dict.index(indices), steps.sizes(), dict,
                     [&](const torch::Tensor& leaf) { return leaf.index(indices); });
}

RC_GTEST_PROP(TensorDictProperty, IndexesLikeATensor, ()) {
  const std::vector<int64_t> batch_size = any_sizes(1, 3);
  const TensorDict dict = any_dict(batch_size);
  const auto dims = static_cast<size_t>(any_between(1, dict.dim()));
  std::vector<at::indexing::TensorIndex> indices;
  for (size_t d = 0; d < dims; ++d) {
    const int64_t size = batch_size[d], kind = any_between(0, 2);
    const int64_t first = any_between(-size, size - 1), second = any_between(0, size - 1);
    if (any_between(0, 4) == 0) indices.emplace_back(at::indexing::None);
    if (kind == 0) indices.emplace_back(first);
    if (kind == 1) indices.emplace_back(at::indexing::Slice(first, size, second + 1));
    if (kind == 2) indices.emplace_back(torch::tensor(std::vector<int64_t>{first, second}));
  }
  RC_ASSERT(indexes_like_tensors(dict, indices));
}

RC_GTEST_PROP(TensorDictProperty, MasksLikeATensor, ()) {
  const TensorDict dict = any_dict(any_sizes(1, 3));
  const c10::IntArrayRef shape = dict.batch_size().slice(0, any_between(1, dict.dim()));
  std::vector<int64_t> flags(static_cast<size_t>(c10::multiply_integers(shape)));
  for (int64_t& flag : flags) flag = any_between(0, 1);
  std::vector<at::indexing::TensorIndex> indices;
  indices.emplace_back(torch::tensor(flags).reshape(shape).to(torch::kBool));
  RC_ASSERT(indexes_like_tensors(dict, indices));
}

RC_GTEST_PROP(TensorDictProperty, TakeEqualsIndexSelect, ()) {
  std::vector<int64_t> batch_size = any_sizes(1, 3);
  const TensorDict dict = any_dict(batch_size);
  const std::vector<int64_t> rows = any_rows(batch_size[0]);
  const torch::Tensor index = at::tensor(c10::IntArrayRef(rows), torch::kLong);
  const auto pick = [&](const torch::Tensor& leaf) { return leaf.index_select(0, index); };
  batch_size[0] = std::ssize(rows);
  RC_ASSERT(maps_leaves(dict.take(rows), batch_size, dict, pick));
}

RC_GTEST_PROP(TensorDictProperty, ReshapeRoundTrips, ()) {
  const TensorDict dict = any_dict(any_sizes(1, 3, 0));
  const TensorDict flat = dict.flatten();
  const std::vector<int64_t> flat_size(1, dict.numel());
  const auto flatten = [&](const torch::Tensor& leaf) { return leaf.flatten(0, dict.dim() - 1); };
  RC_ASSERT(maps_leaves(flat, flat_size, dict, flatten));
  RC_ASSERT(same_dict(flat.reshape(dict.batch_size()), dict));
}

RC_GTEST_PROP(TensorDictProperty, StackEqualsStackingEachLeaf, ()) {
  std::vector<int64_t> batch_size = any_sizes(0, 2);
  const TensorDict dict = any_dict(batch_size);
  const int64_t dim = any_between(0, dict.dim());
  const int64_t given_dim = any_between(0, 1) == 0 ? dim : dim - dict.dim() - 1;
  const std::vector<TensorDict> parts = {
      dict, dict.apply([](const torch::Tensor& leaf) { return leaf + 1; })};
  const auto join = [&](const torch::Tensor& leaf) { return torch::stack({leaf, leaf + 1}, dim); };
  batch_size.insert(batch_size.begin() + dim, 2);
  RC_ASSERT(maps_leaves(wick::stack(parts, given_dim), batch_size, dict, join));
}

RC_GTEST_PROP(TensorDictProperty, CatUndoesSplitting, ()) {
  const TensorDict dict = any_dict(any_sizes(1, 3));
  const int64_t dim = any_between(0, dict.dim() - 1);
  const int64_t size = dict.batch_size()[dim], cut = any_between(0, size);
  const auto piece = [&](int64_t first, int64_t last) {
    std::vector<at::indexing::TensorIndex> indices;
    for (int64_t d = 0; d < dim; ++d) indices.emplace_back(at::indexing::Slice());
    indices.emplace_back(at::indexing::Slice(first, last));
    return dict.index(indices);
  };
  const std::vector<TensorDict> parts = {piece(0, cut), piece(cut, size)};
  RC_ASSERT(same_dict(wick::cat(parts, dim), dict));
  RC_ASSERT(same_dict(wick::cat(parts, dim - dict.dim()), dict));
}

RC_GTEST_PROP(TensorDictProperty, SelectAndExcludeSplitTheLeaves, ()) {
  const TensorDict dict = any_dict(any_sizes(0, 2));
  const Key leaf = dict.keys().front();
  const std::string name = any_between(0, 1) == 0 ? leaf.str() : leaf.levels().front();
  const Keys chosen(1, Key(name));
  TensorDict selected = dict.select(chosen);
  const TensorDict rest = dict.exclude(chosen);
  for (const Key& key : dict.keys()) {
    const bool wanted = (key.str() + ".").starts_with(name + ".");
    RC_ASSERT(selected.contains(key) == wanted);
    RC_ASSERT(rest.contains(key) != wanted);
  }
  RC_ASSERT(same_dict(selected.update(rest), dict));
}

RC_GTEST_PROP(TensorDictProperty, UpdatePrefersTheNewLeavesAndKeepsTheRest, ()) {
  const std::vector<int64_t> batch_size = any_sizes(0, 2);
  const TensorDict before = any_dict(batch_size);
  const TensorDict news = any_dict(batch_size);
  TensorDict after = before;
  after.update(news);
  RC_ASSERT(same_dict(after.select(news.keys()), news));
  RC_ASSERT(same_dict(after.exclude(news.keys()), before.exclude(news.keys())));
}

RC_GTEST_PROP(TensorDictProperty, FlattenKeysRoundTrips, ()) {
  constexpr const char* kSeparators[] = {".", "/", "__"};
  const char* const separator = kSeparators[any_between(0, 2)];
  const TensorDict dict = any_dict(any_sizes(0, 2));
  const TensorDict flat = dict.flatten_keys(separator);
  for (const Key& key : flat.keys()) RC_ASSERT(key.levels().size() == size_t{1});
  RC_ASSERT(same_dict(flat.unflatten_keys(separator), dict));
}

}  // namespace
}  // namespace wick
