#include <tests/graph/program_rules.h>

namespace wick::test {

// Each gives a rule's text and its function.
#define WICK_ELEMENTS(...)                                                \
  #__VA_ARGS__,                                                           \
      [](const torch::Tensor& a, [[maybe_unused]] const torch::Tensor& b, \
         [[maybe_unused]] const torch::Tensor& c) -> torch::Tensor { return __VA_ARGS__; }
#define WICK_ALONG(...)                                      \
  #__VA_ARGS__,                                              \
      [](const torch::Tensor& a, [[maybe_unused]] int64_t d, \
         [[maybe_unused]] bool keep) -> torch::Tensor { return __VA_ARGS__; }

const std::vector<ElementRule>& element_rules() {
  using enum Arithmetic;
  using enum Programs;
  static const std::vector<ElementRule> rules = {
      {WICK_ELEMENTS(-a), 1, kSum},
      {WICK_ELEMENTS(1 - a), 1, kSum},
      {WICK_ELEMENTS(a * 0.5), 1, kSum},
      {WICK_ELEMENTS(a.clone()), 1, kSum},
      {WICK_ELEMENTS(a.contiguous()), 1, kSum},
      {WICK_ELEMENTS(a + b), 2, kSum},
      {WICK_ELEMENTS(b - a), 2, kSum},
      {WICK_ELEMENTS(a + b.detach()), 2, kSum},
      {WICK_ELEMENTS(a * b), 2, kProduct},
      {WICK_ELEMENTS(a * b + c), 3, kProduct},
      {WICK_ELEMENTS(torch::addcmul(a, b, c, -1)), 3, kProduct},
      {WICK_ELEMENTS(a.abs()), 1, kKinked},
      {WICK_ELEMENTS(a.sign()), 1, kKinked},
      {WICK_ELEMENTS(a.relu()), 1, kKinked},
      {WICK_ELEMENTS(a.floor()), 1, kKinked},
      {WICK_ELEMENTS(a.ceil()), 1, kKinked},
      {WICK_ELEMENTS(a.round()), 1, kKinked},
      {WICK_ELEMENTS(a.trunc()), 1, kKinked},
      {WICK_ELEMENTS(a.clamp(-1, 0.5)), 1, kKinked},
      {WICK_ELEMENTS(a.clamp_min(0)), 1, kKinked},
      {WICK_ELEMENTS(torch::leaky_relu(a, 0.5)), 1, kKinked},
      {WICK_ELEMENTS(torch::hardtanh(a)), 1, kKinked, kFinite},
      {WICK_ELEMENTS(torch::minimum(a, b)), 2, kKinked},
      {WICK_ELEMENTS(torch::maximum(b, a)), 2, kKinked},
      {WICK_ELEMENTS(a.clamp_max(b)), 2, kKinked},
      {WICK_ELEMENTS(a.clamp(b, c)), 3, kKinked},
      {WICK_ELEMENTS(a * (a >= b)), 2, kKinked},
      {WICK_ELEMENTS((a == b).type_as(a)), 2, kKinked},
      {WICK_ELEMENTS(a.masked_fill(b < 0, -1)), 2, kKinked},
      {WICK_ELEMENTS(torch::where(a > b, a, c)), 3, kKinked},
      {WICK_ELEMENTS(torch::where((a <= b) & ~(c != 0), b, a)), 3, kKinked},
      {WICK_ELEMENTS(a.square()), 1, kSmooth},
      {WICK_ELEMENTS(a.pow(3)), 1, kSmooth},
      {WICK_ELEMENTS(a / 3), 1, kSmooth},
      {WICK_ELEMENTS((a / 4).exp()), 1, kSmooth},
      {WICK_ELEMENTS((a / 4).expm1()), 1, kSmooth},
      {WICK_ELEMENTS(a.tanh()), 1, kSmooth},
      {WICK_ELEMENTS((0.9 * a.tanh()).atanh()), 1, kSmooth},
      {WICK_ELEMENTS(a.sigmoid()), 1, kSmooth},
      {WICK_ELEMENTS(a.erf()), 1, kSmooth},
      {WICK_ELEMENTS(a.sin()), 1, kSmooth},
      {WICK_ELEMENTS(a.cos()), 1, kSmooth},
      {WICK_ELEMENTS(a.square().log1p()), 1, kSmooth},
      {WICK_ELEMENTS((a * a + 0.5).log()), 1, kSmooth},
      {WICK_ELEMENTS((a * a + 0.5).log2()), 1, kSmooth},
      {WICK_ELEMENTS((a * a + 0.5).sqrt()), 1, kSmooth},
      {WICK_ELEMENTS((a * a + 0.5).rsqrt()), 1, kSmooth},
      {WICK_ELEMENTS(torch::silu(a)), 1, kSmooth},
      {WICK_ELEMENTS(torch::mish(a)), 1, kSmooth},
      {WICK_ELEMENTS(torch::softplus(a)), 1, kSmooth},
      {WICK_ELEMENTS(torch::log_sigmoid(a)), 1, kSmooth},
      {WICK_ELEMENTS(torch::gelu(a)), 1, kSmooth, kFinite},
      {WICK_ELEMENTS(torch::elu(a)), 1, kSmooth, kFinite},
      {WICK_ELEMENTS(a / (b * b + 0.5)), 2, kSmooth},
      {WICK_ELEMENTS((a * a + 0.5).pow(b.tanh())), 2, kSmooth},
      {WICK_ELEMENTS(torch::xlogy(a, b * b + 0.5)), 2, kSmooth, kFinite},
      {WICK_ELEMENTS(torch::logaddexp(a, b)), 2, kSmooth},
      {WICK_ELEMENTS(torch::lerp(a, b, 0.25)), 2, kSmooth},
      {WICK_ELEMENTS(torch::lerp(a, b, c.sigmoid())), 3, kSmooth, kFinite},
      {WICK_ELEMENTS(torch::addcdiv(a, b, c * c + 0.5, 0.3)), 3, kSmooth},
      {WICK_ELEMENTS(torch::mse_loss(a, b.expand_as(a))), 2, kSmooth},
      {WICK_ELEMENTS(torch::smooth_l1_loss(a, b.expand_as(a), at::Reduction::None)), 2, kSmooth},
      {WICK_ELEMENTS(torch::huber_loss(a, b.expand_as(a), at::Reduction::None)), 2, kSmooth},
      {WICK_ELEMENTS(torch::binary_cross_entropy_with_logits(a, b.sigmoid().expand_as(a))), 2,
       kSmooth},
      {WICK_ELEMENTS(a.nan_to_num(0.5, 2, -2)), 1, kKinked, kNonFinite},
      {WICK_ELEMENTS(torch::where(a.isnan(), b, a)), 2, kKinked, kNonFinite},
      // A sum that cancels is +0, whereas the sign of any other zero depends on the kernel.
      {WICK_ELEMENTS((a + 1.5).log()), 1, kPole, kNonFinite},
      {WICK_ELEMENTS((a + 1.5).sqrt()), 1, kPole, kNonFinite},
      {WICK_ELEMENTS((a + 0.5).reciprocal()), 1, kPole, kNonFinite},
      {WICK_ELEMENTS(a / (b + 0.5)), 2, kPole, kNonFinite},
  };
  return rules;
}

const std::vector<AxisRule>& axis_rules() {
  using enum Arithmetic;
  static const std::vector<AxisRule> rules = {
      {WICK_ALONG(a.sum(d, keep)), kSum},
      {WICK_ALONG(a.sum()), kSum},
      {WICK_ALONG(a.cumsum(d)), kSum},
      {WICK_ALONG(a.flip(d)), kSum},
      {WICK_ALONG(a.amax(d, keep)), kKinked},
      {WICK_ALONG(a.amin(d, keep)), kKinked},
      {WICK_ALONG(a.max()), kKinked},
      {WICK_ALONG(std::get<0>(a.max(d, keep))), kKinked},
      {WICK_ALONG(std::get<0>(a.min(d, keep))), kKinked},
      {WICK_ALONG(a.argmin(d, keep).type_as(a)), kKinked},
      {WICK_ALONG(a.gather(d, a.argmax(d, true))), kKinked},
      {WICK_ALONG((a > 1).any(d, keep).type_as(a)), kKinked},
      {WICK_ALONG(a * (a > -2).all(d, true)), kKinked},
      {WICK_ALONG(std::get<0>(a.sort(/*stable=*/true, d, keep))), kKinked},
      {WICK_ALONG(a.norm(2, d, keep)), kPole},
      {WICK_ALONG(a.mean(d, keep)), kSmooth},
      {WICK_ALONG(a - a.mean()), kSmooth},
      {WICK_ALONG(a.var(c10::IntArrayRef(d), a.size(d) > 1, keep)), kSmooth},
      {WICK_ALONG((a - a.mean(d, true)) / (a.var(false) + 0.5).sqrt()), kSmooth},
      {WICK_ALONG(a.logsumexp(d, keep)), kSmooth},
      {WICK_ALONG(a.softmax(d)), kSmooth},
      {WICK_ALONG(a.log_softmax(d)), kSmooth},
      {WICK_ALONG(torch::layer_norm(a, a.size(-1), {}, {}, 0.25)), kSmooth},
  };
  return rules;
}

const std::vector<ElementRule>& write_rules() {
  using enum Arithmetic;
  static const std::vector<ElementRule> rules = {
      {WICK_ELEMENTS(a.zero_()), 1, kSum},
      {WICK_ELEMENTS(a.fill_(1.5)), 1, kSum},
      {WICK_ELEMENTS(a.neg_()), 1, kSum},
      {WICK_ELEMENTS(a.copy_(b)), 2, kSum},
      {WICK_ELEMENTS(a.add_(b)), 2, kSum},
      {WICK_ELEMENTS(a.sub_(b)), 2, kSum},
      {WICK_ELEMENTS(a.mul_(b)), 2, kProduct},
      {WICK_ELEMENTS(a.addcmul_(b, b)), 2, kSmooth},
      {WICK_ELEMENTS(a.div_(b * b + 0.5)), 2, kSmooth},
      {WICK_ELEMENTS(a.lerp_(b, 0.25)), 2, kSmooth},
      {WICK_ELEMENTS(a.tanh_()), 1, kSmooth},
      {WICK_ELEMENTS(a.sigmoid_()), 1, kSmooth},
      {WICK_ELEMENTS(a.relu_()), 1, kKinked},
      {WICK_ELEMENTS(a.clamp_(-1, 1)), 1, kKinked},
      {WICK_ELEMENTS(a.masked_fill_(b > 0, 0.5)), 2, kKinked},
  };
  return rules;
}

#undef WICK_ELEMENTS
#undef WICK_ALONG

RandomView random_view(c10::IntArrayRef shape, bool writable, Rng& rng) {
  using torch::Tensor;
  const int64_t dims = std::ssize(shape), d = rng.index(dims), other = rng.index(dims);
  const int64_t at = rng.index(shape[d]), count = 1 + rng.index(3);
  const int64_t start = rng.index(2) * at, end = shape[d] - rng.index(2) * rng.index(shape[d] - at);
  switch (rng.index(writable ? 5 : 11)) {
    case 0:
    case 1:
      return {c10::str(".slice(", d, ", ", start, ", ", end, ", ", count, ")"),
              [=](const Tensor& a) { return a.slice(d, start, end, count); }};
    case 2:
      return {c10::str(".transpose(", d, ", ", other, ")"),
              [=](const Tensor& a) { return a.transpose(d, other); }};
    case 3:
      return {c10::str(".select(", d, ", ", at, ")"),
              [=](const Tensor& a) { return a.select(d, at); }};
    case 4:
      return {".squeeze()", [](const Tensor& a) { return a.squeeze(); }};
    case 5:
      return {c10::str(".unbind(", d, ")[", at, "]"),
              [=](const Tensor& a) { return a.unbind(d)[at]; }};
    case 6:
      return {c10::str(".chunk(", count, ", ", d, ").back()"),
              [=](const Tensor& a) { return a.chunk(count, d).back(); }};
    case 7:
      return {c10::str(".reshape({", shape[d], ", -1})"),
              [size = shape[d]](const Tensor& a) { return a.reshape({size, -1}); }};
    case 8:
      return {".flatten()", [](const Tensor& a) { return a.flatten(); }};
    default:
      std::vector<int64_t> sizes = shape.vec();
      const int64_t place = rng.index(dims + 1);
      sizes.insert(sizes.begin() + place, count);
      return {c10::str(".unsqueeze(", place, ").expand(", c10::IntArrayRef(sizes), ")"),
              [=](const Tensor& a) { return a.unsqueeze(place).expand(sizes); }};
  }
}

}  // namespace wick::test
