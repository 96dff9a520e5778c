#include <tests/graph/formula_loss.h>
#include <tests/graph/program_rules.h>
#include <tests/graph/random_program.h>

#include <ATen/ExpandUtils.h>

#include <bit>
#include <cmath>

namespace wick::test {
namespace {

/// Adds steps one at a time, and runs each on sample numbers to learn its shape and size.
class ProgramBuilder {
 public:
  explicit ProgramBuilder(Rng& rng) : rng_(rng) {
    program_.rows = chance(0.6) ? odd_size() : 1 + rng.index(300);
    program_.non_finite = chance(0.25);
  }

  Program build() {
    const Shape shape = {program_.rows, width()};
    const size_t input = source(shape, Kind::kInput), weight = source({shape[1]}, Kind::kParameter);
    apply("a * b", {input, weight}, 2, [](In in) { return in[0] * in[1]; });
    for (int64_t left = 3 + rng_.index(10); left > 0; --left) {
      using B = ProgramBuilder;
      constexpr std::array kMoves = {&B::elements, &B::elements, &B::elements, &B::elements,
                                     &B::along,    &B::along,    &B::view,     &B::view,
                                     &B::write,    &B::write,    &B::join,     &B::lookup,
                                     &B::product,  &B::network};
      (this->*one_of(kMoves))();
    }
    choose_terms();
    return program_;
  }

 private:
  using Tensor = torch::Tensor;
  using In = const std::vector<Tensor>&;
  using Shape = std::vector<int64_t>;
  using Kind = ProgramStep::Kind;
  static constexpr int kRounded = ProgramStep::kRounded, kExact = ProgramStep::kExactBits;

  bool chance(double probability) { return rng_.uniform() < probability; }
  template <class Items>
  const Items::value_type& one_of(const Items& items) {
    return items[rng_.index(std::ssize(items))];
  }
  int64_t odd_size() { return one_of(std::array<int64_t, 7>{1, 2, 3, 5, 17, 33, 65}); }
  int64_t width() { return program_.rows <= 65 && chance(0.25) ? program_.rows : odd_size(); }
  Shape shape_of(size_t value) const { return program_.steps[value].shape; }
  int bits_of(size_t value) const { return program_.steps[value].bits; }
  static int bits_to_count(int64_t count) { return std::bit_width(static_cast<uint64_t>(count)); }
  static int most_bits(Arithmetic kind) {
    return kind == Arithmetic::kKinked || kind == Arithmetic::kPole ? kExact : kRounded;
  }
  int bits_after(Arithmetic kind, const std::vector<size_t>& operands) const {
    if (kind == Arithmetic::kSmooth || kind == Arithmetic::kPole) return kRounded;
    int bits = 0;
    for (const size_t value : operands) {
      bits = kind == Arithmetic::kProduct ? bits + bits_of(value) : std::max(bits, bits_of(value));
    }
    return bits + 1;
  }

  /// A value that has grown large is scaled down, and only that one is offered to later steps.
  size_t add(ProgramStep step, const Tensor& sample) {
    const size_t value = samples_.size();
    step.shape = sample.sizes().vec();
    step.bits = std::min(step.bits, kRounded);
    program_.steps.push_back(std::move(step));
    samples_.push_back(sample);
    if (!sample.is_floating_point()) return value;
    const auto largest = sample.detach().nan_to_num(0, 0, 0).abs().max().item<double>();
    if (largest > 16) {
      const int halvings = std::ilogb(largest) - 1;
      const double scale = std::ldexp(1.0, -halvings);
      return apply(c10::str("a * ", scale), {value}, bits_of(value) + halvings,
                   [scale](In in) { return in[0] * scale; });
    }
    if (sample.numel() <= 20'000 && sample.dim() <= 4) offered_.push_back(value);
    return value;
  }

  size_t apply(std::string text, const std::vector<size_t>& operands, int bits,
               const ProgramStep::Function& function) {
    std::vector<Tensor> in;
    for (const size_t value : operands) in.push_back(samples_[value]);
    return add({.text = std::move(text), .operands = operands, .bits = bits, .function = function},
               function(in));
  }

  size_t source(const Shape& shape, Kind kind, int64_t choices = 0) {
    constexpr std::array kNames = {"input", "parameter", "buffer"};
    const ProgramStep step{.kind = kind,
                           .text = kNames[static_cast<size_t>(kind)],
                           .shape = shape,
                           .choices = choices};
    return add(step, program_.draw(step, rng_).requires_grad_(kind == Kind::kParameter));
  }
  size_t fresh(const Shape& shape, int64_t choices = 0) {
    const bool by_row = !shape.empty() && shape[0] == program_.rows;
    if (by_row && chance(0.7)) return source(shape, Kind::kInput, choices);
    return source(shape, choices > 0 || chance(0.15) ? Kind::kBuffer : Kind::kParameter, choices);
  }

  /// An earlier value that `fits`, more likely a late one.
  std::optional<size_t> find(int bits, const std::function<bool(const Tensor&)>& fits) {
    std::optional<size_t> found;
    for (const size_t value : offered_) {
      if (bits_of(value) <= bits && fits(samples_[value]) && (!found || chance(0.6))) found = value;
    }
    return found;
  }
  /// The first input always qualifies.
  size_t pick(int bits, int64_t least_dims) {
    return *find(bits, [&](const Tensor& value) { return value.dim() >= least_dims; });
  }
  size_t pick_matrix(int bits) {
    return *find(bits, [](const Tensor& value) {
      return value.dim() >= 2 && value.size(-1) <= 300 && value.numel() / value.size(-1) <= 600;
    });
  }
  size_t broadcasting_to(Shape shape, int bits) {
    const auto found =
        find(bits, [&](const Tensor& value) { return at::is_expandable_to(value.sizes(), shape); });
    if (found && chance(0.6)) return *found;
    for (int64_t& size : shape) size = chance(0.25) ? 1 : size;
    while (!shape.empty() && chance(0.3)) shape.erase(shape.begin());
    return fresh(shape);
  }

  void elements() {
    const ElementRule& rule = one_of(element_rules());
    if (rule.programs == (program_.non_finite ? Programs::kFinite : Programs::kNonFinite)) return;
    const int bits = most_bits(rule.arithmetic);
    std::vector<size_t> operands(1, pick(bits, 0));
    while (std::ssize(operands) < rule.operands) {
      operands.push_back(broadcasting_to(shape_of(operands[0]), bits));
    }
    apply(rule.text, operands, bits_after(rule.arithmetic, operands),
          [rule](In in) { return rule.apply(in[0], in[in.size() / 2], in.back()); });
  }

  void along() {
    const AxisRule& rule = one_of(axis_rules());
    const size_t a = pick(most_bits(rule.arithmetic), 1);
    const int64_t d = rng_.index(samples_[a].dim());
    const bool keep = chance(0.5);
    apply(c10::str(rule.text, ", d = ", d, ", keep = ", keep), {a},
          bits_after(rule.arithmetic, {a}) + bits_to_count(samples_[a].numel()),
          [=](In in) { return rule.apply(in[0], d, keep); });
  }

  void view() {
    const size_t a = pick(kRounded, 1);
    const RandomView view = random_view(shape_of(a), false, rng_);
    apply("a" + view.text, {a}, bits_of(a), [view](In in) { return view.apply(in[0]); });
  }

  /// Writes twice to a copy, through views. It is read before, and afterwards through an old view.
  void write() {
    const ElementRule& rule = one_of(write_rules());
    const int bits = std::min(most_bits(rule.arithmetic), chance(0.5) ? kExact : kRounded);
    const size_t a = pick(bits == kExact ? kExact - 1 : bits, 1);
    const RandomView shifted = random_view(shape_of(a), true, rng_);
    const RandomView written = random_view(shape_of(a), true, rng_);
    const RandomView read = random_view(shape_of(a), true, rng_);
    const size_t b = broadcasting_to(written.apply(samples_[a]).sizes().vec(), bits);
    const std::string text =
        c10::str("t = a.clone(); old = t", read.text, "; before = old / 2; t", shifted.text,
                 ".add_(0.5); a = t", written.text, "; ", rule.text, "; old - before");
    apply(text, {a, b}, bits_after(rule.arithmetic, {a, b}) + 2, [=](In in) {
      const Tensor copy = in[0].clone(), old = read.apply(copy), before = old / 2;
      shifted.apply(copy).add_(0.5);
      rule.apply(written.apply(copy), in[1], in[1]);
      return old - before;
    });
  }

  void join() {
    const size_t a = pick(kRounded, 1);
    const bool outer = samples_[a].numel() <= 300 && chance(0.5);
    const size_t b = outer ? fresh({width()}) : broadcasting_to(shape_of(a), kRounded);
    const int bits = bits_after(Arithmetic::kSum, {a, b});
    const int64_t d = rng_.index(samples_[a].dim());
    if (outer) {
      apply("a.unsqueeze(-1) - b", {a, b}, bits, [](In in) { return in[0].unsqueeze(-1) - in[1]; });
    } else if (chance(0.5)) {
      apply(c10::str("cat({a, b.expand_as(a)}, ", d, ")"), {a, b}, bits,
            [d](In in) { return torch::cat({in[0], in[1].expand_as(in[0])}, d); });
    } else {
      apply(c10::str("stack({a, b.expand_as(a)}, ", d + 1, ")"), {a, b}, bits,
            [d](In in) { return torch::stack({in[0], in[1].expand_as(in[0])}, d + 1); });
    }
  }

  void lookup() {
    const size_t a = pick(kRounded, 1);
    const int64_t d = rng_.index(samples_[a].dim()), count = shape_of(a)[d], kind = rng_.index(4);
    Shape shape = shape_of(a);
    shape[d] = kind == 0 || kind == 1 ? 1 + rng_.index(3) : 1;
    const size_t b = fresh(kind == 0 ? Shape(1, shape[d]) : shape, count);
    if (kind == 0) {
      apply(c10::str("a.index_select(", d, ", b)"), {a, b}, bits_of(a),
            [d](In in) { return in[0].index_select(d, in[1]); });
    } else if (kind == 1) {
      apply(c10::str("a.gather(", d, ", b)"), {a, b}, bits_of(a),
            [d](In in) { return in[0].gather(d, in[1]); });
    } else {
      const std::vector operands = {a, b, fresh(shape)};
      apply(c10::str(kind == 2 ? "a.scatter(" : "a.scatter_add(", d, ", b, c)"), operands,
            bits_of(a) + 1, [=](In in) {
              return kind == 2 ? in[0].scatter(d, in[1], in[2])
                               : in[0].scatter_add(d, in[1], in[2]);
            });
    }
  }

  void product() {
    const size_t a = pick_matrix(kRounded);
    const int64_t inner = shape_of(a).back(), out = width(), kind = rng_.index(4);
    const int bits = bits_of(a) + bits_to_count(inner) + 2;
    const auto matmul = [](In in) { return in[0].matmul(in[1]); };
    if (kind == 0) {
      apply("a.matmul(b)", {a, fresh({inner, out})}, bits, matmul);
    } else if (kind == 1) {
      apply("a.matmul(b)", {a, fresh({inner})}, bits, matmul);
    } else if (kind == 2) {
      apply("linear(a, b, c)", {a, fresh({out, inner}), fresh({out})}, bits,
            [](In in) { return torch::linear(in[0], in[1], in[2]); });
    } else {
      const Shape rows = {samples_[a].numel() / inner, out};
      apply("a.flatten(0, -2).t().mm(b)", {a, fresh(rows)}, kRounded,
            [](In in) { return in[0].flatten(0, -2).t().mm(in[1]); });
    }
  }

  /// Weights are eighths, so that the one layer of ReLUs gets exact sums from a coarse input.
  void network() {
    using enum Activation;
    constexpr std::array kActivations = {kTanh, kRelu, kSilu, kElu, kGelu};
    const Activation activation = kActivations[rng_.index(program_.non_finite ? 3 : 5)];
    const size_t a = pick_matrix(activation == kRelu ? 4 : kRounded);
    MLPOptions options{.in = shape_of(a).back(), .out = width(), .activation = activation};
    options.hidden.resize(activation == kRelu ? 1 : rng_.index(3));
    for (int64_t& size : options.hidden) size = width();
    const auto layers = mlp(options, rng_);
    for (const Tensor& weight : layers->parameters()) {
      weight.detach().copy_(halves(weight.sizes(), rng_) / 4);
    }
    const std::string text = c10::str("MLP(a), hidden ", c10::IntArrayRef(options.hidden),
                                      ", activation ", static_cast<int>(activation));
    add({.kind = Kind::kNetwork,
         .text = text,
         .operands = {a},
         .bits = kRounded,
         .network = layers},
        layers->forward(samples_[a]));
  }

  /// A value that nothing reads is reported, and most of those are weighted and minimised.
  void choose_terms() {
    const size_t count = samples_.size();
    std::vector<bool> read(count);
    for (const ProgramStep& step : program_.steps) {
      for (const size_t value : step.operands) read[value] = true;
    }
    bool has_loss = false;
    for (size_t value = count; value-- > 0;) {
      program_.steps[value].reported = chance(read[value] ? 0.15 : 0.8);
      if (!samples_[value].requires_grad() || (has_loss && (read[value] || chance(0.1)))) continue;
      const size_t weights = fresh(shape_of(value));
      const size_t term =
          apply("a * b", {value, weights}, bits_of(value) + 1, [](In in) { return in[0] * in[1]; });
      program_.steps[term].minimised = has_loss = true;
    }
  }

  Rng& rng_;
  Program program_;
  std::vector<Tensor> samples_;
  std::vector<size_t> offered_;
};

}  // namespace

Program random_program(Rng& rng) {
  const FastPathScope off(false);
  return ProgramBuilder(rng).build();
}

}  // namespace wick::test
