#include <wick/modules/detail/row_policy.h>

namespace wick::detail {

std::optional<RowNetwork> RowNetwork::bind(const TensorDictModule& network,
                                           const RowRequest& request) {
  auto plain = PlainNetwork::match(network);
  if (!plain) return std::nullopt;
  const auto input = plain->first_input(request.step);
  if (!input) return std::nullopt;
  return RowNetwork(std::move(*plain), *input, request.steps);
}

RowNetwork::RowNetwork(PlainNetwork plain, kernels::ConstMatrix input, int64_t steps)
    : plain_(std::move(plain)), input_(input) {
  if (steps >= 4) packed_.emplace(plain_.layers);  // Packing pays off after a few steps.
}

void RowNetwork::run(kernels::Matrix output) {
  const kernels::ConstMatrix x = plain_.input(input_, {}, storage_);
  packed_ ? packed_->infer(x, output) : kernels::mlp_infer(plain_.layers, x, output);
}

std::optional<RowNetwork> bind_continuous(const NetworkPolicy& actor, const ActionBounds& bounds,
                                          size_t per_action, const RowRequest& request) {
  auto network = RowNetwork::bind(*actor.network(), request);
  const bool fits = network && network->out_features() == per_action * bounds.low.numel() &&
                    is_plain_float(bounds.low) && is_plain_float(bounds.high);
  return fits ? std::move(network) : std::nullopt;
}

}  // namespace wick::detail
