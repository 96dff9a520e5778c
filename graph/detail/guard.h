#pragma once
#include <wick/graph/detail/module_tree.h>
#include <wick/graph/detail/request.h>
#include <wick/graph/detail/tape.h>
#include <wick/kernels/tile.h>

namespace wick::detail::graph {

/// All that a recording took for granted. The values of tensors are no part of it.
class Guard {
 public:
  Guard(const Request& request, const ModuleTree& modules, std::vector<OutsideTensor> outside);

  bool holds(const Request& request, const ModuleTree& modules) const;
  /// Whether a tensor from outside has more or fewer holders than at the last call, as when a
  /// member is assigned another.
  bool holders_changed();
  /// Of the memory of those tensors.
  std::vector<uint32_t> checksums() const;

  const std::vector<OutsideTensor>& outside() const { return outside_; }
  bool repeats() const { return settings_.repeats; }

 private:
  struct Settings {
    int variant, threads, ranks;
    bool with_gradients, repeats, any_rows;
    size_t streams;
    torch::Device device;
    kernels::TileKernel instruction_set;  // Any one kernel tells which it is.

    static Settings of(const Request& request);
    bool operator==(const Settings&) const = default;
  };
  struct Leaf {
    Key key;
    Shape sizes;
    torch::Dtype dtype;
  };
  struct Traits {
    torch::Dtype dtype;
    bool requires_grad;
    torch::Device device;
    size_t holders = 0;
  };

  bool batch_fits(const Request& request) const;
  bool outside_fits() const;

  Settings settings_;
  Shape batch_size_;
  std::vector<Leaf> leaves_;
  std::vector<char> modes_;
  std::vector<OutsideTensor> outside_;
  std::vector<Traits> traits_;  // Of each of those.
};

/// Why no plan can serve this request, whatever the function does; null if one may.
const char* unplannable(const Request& request, const std::vector<torch::Tensor>& weights);

}  // namespace wick::detail::graph
