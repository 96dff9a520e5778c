// The built-in policies without randomness, on plain memory.
#include <wick/kernels/distributions.h>
#include <wick/kernels/q_learning.h>
#include <wick/modules/detail/row_policy.h>
#include <wick/modules/deterministic_actor.h>
#include <wick/modules/q_actors.h>

namespace wick {
namespace {

/// The network gives `each` numbers for every action: atoms if there is a `support`, else
/// quantiles, of which a plain value is the case of one.
class QValueRows final : public detail::RowPolicy {
 public:
  static std::unique_ptr<RowPolicy> bind(const QValueActor& actor,
                                         const detail::RowRequest& request, size_t each,
                                         const float* support = nullptr) {
    auto network = detail::RowNetwork::bind(*actor.network(), request);
    const bool* mask = nullptr;
    if (!network || network->out_features() % each != 0 ||
        !detail::find_plain_mask(request.step, actor.mask_key(), network->out_features() / each,
                                 mask)) {
      return nullptr;
    }
    return std::make_unique<QValueRows>(actor, std::move(*network), request, each, support, mask);
  }

  QValueRows(const QValueActor& actor, detail::RowNetwork network,
             const detail::RowRequest& request, size_t each, const float* support, const bool* mask)
      : RowPolicy(request),
        network_(std::move(network)),
        each_(each),
        support_(support),
        mask_(mask),
        action_(add_choice(actor.action_key(), network_.out_features() / each, actor.one_hot(),
                           actor.start())) {}

  void act() override {
    const size_t count = action_.count;
    const kernels::Matrix output = output_.matrix(rows(), each_ * count);
    const kernels::Matrix values = each_ == 1 ? output : values_.matrix(rows(), count);
    network_.run(output);
    if (support_) {
      kernels::expected_returns(output, {support_, each_}, values);
    } else if (each_ > 1) {
      std::fill_n(values.data, values.rows * count, 0.0F);
      for (size_t r = 0; r < output.rows; ++r) {
        for (size_t i = 0; i < output.cols; ++i) values(r, i % count) += output(r, i);
      }
    }
    for (size_t r = 0; r < values.rows; ++r) {
      action_.set(r,
                  kernels::best_legal({values.row(r), count}, mask_ ? mask_ + r * count : nullptr));
    }
  }

 private:
  detail::RowNetwork network_;
  size_t each_;
  const float* support_;
  const bool* mask_;
  detail::ChoiceColumn action_;
  kernels::Buffer output_, values_;
};

class DeterministicRows final : public detail::RowPolicy {
 public:
  DeterministicRows(const DeterministicActor& actor, detail::RowNetwork network,
                    const detail::RowRequest& request)
      : RowPolicy(request),
        network_(std::move(network)),
        bounds_(actor.bounds()),
        projects_(!request.rng || !bounds_.whole.defined()),
        low_(detail::elements(actor.bounds().low)),
        high_(detail::elements(actor.bounds().high)),
        action_{add_output<float>(actor.action_key(), std::ssize(low_)), rows(), low_.size()} {}

  void act() override {
    network_.run(action_);
    for (size_t r = 0; r < action_.rows; ++r) {
      for (size_t a = 0; a < action_.cols; ++a) {
        action_(r, a) =
            (high_[a] + low_[a]) / 2 + (high_[a] - low_[a]) / 2 * std::tanh(action_(r, a));
      }
    }
    if (projects_) bounds_.project({action_.data, action_.rows * action_.cols});
  }

 private:
  detail::RowNetwork network_;
  const detail::ActionBounds& bounds_;
  bool projects_;
  std::span<const float> low_, high_;
  kernels::Matrix action_;
};

}  // namespace

std::unique_ptr<detail::RowPolicy> QValueActor::row_policy(const detail::RowRequest& request) {
  return typeid(*this) == typeid(QValueActor) ? QValueRows::bind(*this, request, 1) : nullptr;
}

std::unique_ptr<detail::RowPolicy> DistributionalQValueActor::row_policy(
    const detail::RowRequest& request) {
  if (typeid(*this) != typeid(DistributionalQValueActor) || !detail::is_plain_float(support_))
    return nullptr;
  return QValueRows::bind(*this, request, support_.numel(), detail::elements(support_).data());
}

std::unique_ptr<detail::RowPolicy> QuantileQValueActor::row_policy(
    const detail::RowRequest& request) {
  return typeid(*this) == typeid(QuantileQValueActor) ? QValueRows::bind(*this, request, quantiles_)
                                                      : nullptr;
}

std::unique_ptr<detail::RowPolicy> DeterministicActor::row_policy(
    const detail::RowRequest& request) {
  if (typeid(*this) != typeid(DeterministicActor)) return nullptr;
  auto rows = detail::bind_continuous(*this, bounds_, 1, request);
  return rows ? std::make_unique<DeterministicRows>(*this, std::move(*rows), request) : nullptr;
}

}  // namespace wick
