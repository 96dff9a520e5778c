#include <wick/optim/optimizers.h>

#include <wick/core/detail/host.h>
#include <wick/core/execution.h>
#include <wick/kernels/elementwise.h>

#include <algorithm>
#include <cmath>

// The reference steps use LibTorch's multi-tensor operators: a few launches for all parameters.
namespace wick {
namespace {

using Tensors = std::vector<torch::Tensor>;

/// The names whose condition holds.
std::vector<std::string> moment_names(
    std::initializer_list<std::pair<const char*, bool>> candidates) {
  std::vector<std::string> names;
  for (const auto& [name, wanted] : candidates) {
    if (wanted) names.emplace_back(name);
  }
  return names;
}

Tensors with_l2(const Tensors& grads, const Tensors& weights, double l2) {
  return l2 == 0 ? grads : at::_foreach_add(grads, weights, l2);
}

void average_squares(const Tensors& average, const Tensors& grads, double keep) {
  at::_foreach_mul_(average, keep);
  at::_foreach_addcmul_(average, grads, grads, 1 - keep);
}

bool can_fuse_on_device(const Tensors& tensors) {
  return std::ranges::all_of(tensors, [](const torch::Tensor& tensor) {
    return !tensor.is_cpu() && tensor.scalar_type() == torch::kFloat && tensor.is_contiguous();
  });
}

/// A step is -step_size · mean / (sqrt(square) / root_divisor + eps), for the two moments.
struct AdamRule {
  double step_size, root_divisor, eps;
};

AdamRule adam_rule(const AdamOptions& options, double lr, double step) {
  const double decayed = std::pow(options.beta2, step);
  const AdamRule adam{lr / (1 - std::pow(options.beta1, step)), std::sqrt(1 - decayed),
                      options.eps};
  if (!options.rectified) return adam;
  // The length of the plain average that the second moment is like, now and in the end.
  const double limit = 2 / (1 - options.beta2) - 1,
               rho = limit - 2 * step * decayed / (1 - decayed);
  if (rho <= 5) return {adam.step_size, INFINITY, 1};
  const double rectifier =
      std::sqrt((rho - 4) * (rho - 2) * limit / ((limit - 4) * (limit - 2) * rho));
  return {adam.step_size * rectifier * adam.root_divisor, 1, adam.eps};
}

}  // namespace

Adam::Adam(const Tensors& parameters, const AdamOptions& options, bool decoupled)
    : Optimizer(
          parameters, options.lr,
          moment_names(
              {{"exp_avg", true}, {"exp_avg_sq", true}, {"max_exp_avg_sq", options.amsgrad}})),
      options_(options),
      decoupled_(decoupled) {
  check_fields(options_.fields());
}

void Adam::update(const Cohort& cohort) {
  const Tensors &weights = cohort.weights, &mean = cohort.moments[0], &square = cohort.moments[1];
  const auto [step_size, correction, eps] =
      adam_rule(options_, lr(), static_cast<double>(cohort.step));
  const double l2 = decoupled_ ? 0 : options_.weight_decay;
  const double decay = decoupled_ ? 1 - lr() * options_.weight_decay : 1;

  if (fast_path() && !options_.amsgrad && std::ranges::all_of(weights, detail::is_plain_float) &&
      std::ranges::all_of(cohort.grads, detail::is_plain_float)) {
    const auto f = [](double value) { return static_cast<float>(value); };
    const kernels::AdamStep constants{f(options_.beta1),
                                      f(options_.beta2),
                                      f(1 - options_.beta1),
                                      f(1 - options_.beta2),
                                      f(step_size),
                                      f(1 / correction),
                                      f(eps),
                                      f(l2),
                                      f(decay),
                                      detail::readers_of_weights()};
    size_t total = 0;
    for (const torch::Tensor& weight : weights) {
      total += weight.numel();
      detail::mark_written(weight);
    }
    detail::for_parts(total, [&](auto part) {
      using detail::elements;
      for (size_t i = 0; i < weights.size(); ++i) {
        kernels::adam(constants, part(elements(cohort.grads[i])), part(elements(weights[i])),
                      part(elements(mean[i])), part(elements(square[i])));
      }
    });
    return;
  }

  if (fast_path() && !options_.amsgrad && !options_.rectified && can_fuse_on_device(weights) &&
      can_fuse_on_device(cohort.grads)) {
    // LibTorch's one kernel for a whole step, which reads the step's number from the device.
    const Tensors steps(weights.size(), weights[0].new_full({}, cohort.step));
    const auto step = [&](auto fused) {
      fused(weights, cohort.grads, mean, square, {}, steps, lr(), options_.beta1, options_.beta2,
            options_.weight_decay, options_.eps, false, false, std::nullopt, std::nullopt);
    };
    decoupled_ ? step(&at::_ops::_fused_adamw_::call) : step(&at::_ops::_fused_adam_::call);
    std::ranges::for_each(weights, detail::mark_written);
    return;
  }

  const Tensors grads = with_l2(cohort.grads, weights, l2);
  if (decay != 1) at::_foreach_mul_(weights, decay);
  at::_foreach_lerp_(mean, grads, 1 - options_.beta1);
  average_squares(square, grads, options_.beta2);
  if (options_.amsgrad) at::_foreach_maximum_(cohort.moments[2], square);
  const Tensors scale = at::_foreach_sqrt(cohort.moments.back());
  at::_foreach_div_(scale, correction);
  at::_foreach_add_(scale, eps);
  at::_foreach_addcdiv_(weights, mean, scale, -step_size);
}

void Adam::expose(State& state) {
  Optimizer::expose(state);
  state.add("beta1", options_.beta1);
  state.add("beta2", options_.beta2);
  state.add("eps", options_.eps);
  state.add(decoupled_ ? "decoupled_weight_decay" : "weight_decay", options_.weight_decay);
}

RMSprop::RMSprop(const Tensors& parameters, const RMSpropOptions& options)
    : Optimizer(parameters, options.lr,
                moment_names({{"square_avg", true},
                              {"grad_avg", options.centered},
                              {"momentum_buffer", options.momentum > 0}})),
      options_(options) {
  check_fields(options_.fields());
}

void RMSprop::update(const Cohort& cohort) {
  const Tensors grads = with_l2(cohort.grads, cohort.weights, options_.weight_decay);
  Tensors variance = cohort.moments[0];
  average_squares(variance, grads, options_.alpha);
  if (options_.centered) {
    const Tensors& mean = cohort.moments[1];
    at::_foreach_lerp_(mean, grads, 1 - options_.alpha);
    variance = at::_foreach_addcmul(variance, mean, mean, -1);
  }
  const Tensors scale = at::_foreach_sqrt(variance);
  at::_foreach_add_(scale, options_.eps);
  if (options_.momentum == 0) return at::_foreach_addcdiv_(cohort.weights, grads, scale, -lr());
  const Tensors& velocity = cohort.moments.back();
  at::_foreach_mul_(velocity, options_.momentum);
  at::_foreach_addcdiv_(velocity, grads, scale);
  at::_foreach_add_(cohort.weights, velocity, -lr());
}

void RMSprop::expose(State& state) {
  Optimizer::expose(state);
  state.add("alpha", options_.alpha);
  state.add("eps", options_.eps);
  state.add("weight_decay", options_.weight_decay);
  state.add("momentum", options_.momentum);
}

SGD::SGD(const Tensors& parameters, const SGDOptions& options)
    : Optimizer(parameters, options.lr, moment_names({{"momentum_buffer", options.momentum > 0}})),
      options_(options) {
  check_fields(options_.fields());
  TORCH_CHECK_VALUE(!options.nesterov || (options.momentum > 0 && options.dampening == 0),
                    "Nesterov's method needs a positive momentum and no dampening.");
}

void SGD::update(const Cohort& cohort) {
  Tensors direction = with_l2(cohort.grads, cohort.weights, options_.weight_decay);
  if (options_.momentum > 0) {
    const Tensors& velocity = cohort.moments[0];
    at::_foreach_mul_(velocity, options_.momentum);
    at::_foreach_add_(velocity, direction, cohort.step == 1 ? 1 : 1 - options_.dampening);
    direction =
        options_.nesterov ? at::_foreach_add(direction, velocity, options_.momentum) : velocity;
  }
  at::_foreach_add_(cohort.weights, direction, -lr());
}

void SGD::expose(State& state) {
  Optimizer::expose(state);
  state.add("momentum", options_.momentum);
  state.add("dampening", options_.dampening);
  state.add("weight_decay", options_.weight_decay);
  state.add("nesterov", options_.nesterov);
}

std::unique_ptr<Optimizer> make_optimizer(const Tensors& parameters,
                                          const OptimizerOptions& options) {
  if (const auto* o = std::get_if<AdamOptions>(&options))
    return std::make_unique<Adam>(parameters, *o);
  if (const auto* o = std::get_if<AdamWOptions>(&options))
    return std::make_unique<AdamW>(parameters, *o);

  if (const auto* o = std::get_if<SGDOptions>(&options))
    return std::make_unique<SGD>(parameters, *o);
  return std::make_unique<RMSprop>(parameters, std::get<RMSpropOptions>(options));
}

}  // namespace wick
