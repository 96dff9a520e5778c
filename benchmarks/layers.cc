// The kernels of whole layers, beside oneDNN's. oneDNN gets floats in the layouts that it asks for,
// and the reordering that those would need in a network is not counted.
#include <wick/kernels/batch_norm.h>
#include <wick/kernels/convolution.h>
#include <wick/kernels/dense.h>
#include <wick/kernels/layer_norm.h>

#include <ATen/Parallel.h>
#include <benchmark/benchmark.h>
#include <oneapi/dnnl/dnnl.hpp>

#include <algorithm>
#include <deque>

namespace wick {
namespace {

using dnnl::memory;
using kernels::Activation;

constexpr size_t kImages = 64;
constexpr auto kTraining = dnnl::prop_kind::forward_training;

class Matrices {
 public:
  kernels::Matrix add(size_t rows, size_t cols) {
    return {storage_.emplace_back(rows * cols, 0.5F).data(), rows, cols};
  }

 private:
  std::deque<std::vector<float>> storage_;
};

const dnnl::engine& engine() {
  static const dnnl::engine cpu(dnnl::engine::kind::cpu, 0);
  return cpu;
}

memory::desc floats(const memory::dims& sizes,
                    memory::format_tag layout = memory::format_tag::any) {
  return {sizes, memory::data_type::f32, layout};
}

/// Runs each primitive in turn, on memory of its own.
void time_primitives(benchmark::State& state, const std::vector<dnnl::primitive_desc>& passes) {
  std::vector<std::pair<dnnl::primitive, std::unordered_map<int, memory>>> calls;
  for (const dnnl::primitive_desc& pass : passes) {
    auto& arguments =
        calls.emplace_back(dnnl::primitive(pass), std::unordered_map<int, memory>()).second;
    for (const int argument : {DNNL_ARG_SRC, DNNL_ARG_WEIGHTS, DNNL_ARG_BIAS, DNNL_ARG_DST,
                               DNNL_ARG_MEAN, DNNL_ARG_VARIANCE, DNNL_ARG_SCALE, DNNL_ARG_SHIFT,
                               DNNL_ARG_DIFF_SRC, DNNL_ARG_DIFF_WEIGHTS, DNNL_ARG_DIFF_BIAS,
                               DNNL_ARG_DIFF_DST, DNNL_ARG_DIFF_SCALE, DNNL_ARG_DIFF_SHIFT}) {
      const memory::desc wanted = pass.query_md(dnnl::query::exec_arg_md, argument);
      if (wanted.is_zero()) continue;
      const memory& numbers = arguments[argument] = memory(wanted, engine());
      std::fill_n(static_cast<float*>(numbers.get_data_handle()), wanted.get_size() / sizeof(float),
                  0.5F);
    }
  }
  dnnl::stream stream(engine());
  for ([[maybe_unused]] auto iteration : state) {
    for (const auto& [primitive, arguments] : calls) primitive.execute(stream, arguments);
    stream.wait();
  }
}

struct ConvShape {
  explicit ConvShape(const benchmark::State& state)
      : in(state.range(0)),
        side(state.range(1)),
        out(state.range(2)),
        kernel(state.range(3)),
        stride(state.range(4)) {}

  int64_t out_side() const { return (side - kernel) / stride + 1; }
  /// A network's first layer reads observations, which need no gradient.
  bool is_first() const { return in <= 4; }
  void count_flop(benchmark::State& state) const {
    const int64_t pass =
        2 * int64_t{kImages} * out_side() * out_side() * out * in * kernel * kernel;
    state.counters["FLOP"] = benchmark::Counter(static_cast<double>((is_first() ? 2 : 3) * pass),
                                                benchmark::Counter::kIsIterationInvariantRate);
  }

  int64_t in, side, out, kernel, stride;
};

/// Those of W6 and W7.
void convolution_sizes(benchmark::Benchmark* all) {
  all->ArgNames({"in", "side", "out", "kernel", "stride"});
  all->Args({4, 10, 16, 3, 1})
      ->Args({4, 84, 32, 8, 4})
      ->Args({32, 20, 64, 4, 2})
      ->Args({64, 9, 64, 3, 1});
}

void Convolution(benchmark::State& state) {
  const ConvShape shape(state);
  const auto size = [](int64_t number) { return static_cast<size_t>(number); };
  const kernels::WindowAxis axis{size(shape.side), size(shape.out_side()), size(shape.kernel),
                                 size(shape.stride)};
  const kernels::Window window{axis, axis, size(shape.in)};
  const size_t out = size(shape.out), patch = window.taps() * window.channels;
  Matrices all;
  const auto x = all.add(kImages, window.in_pixels() * window.channels),
             dx = all.add(x.rows, x.cols);
  const auto y = all.add(kImages, window.out_pixels() * out), dy = all.add(y.rows, y.cols);
  const auto filters = all.add(patch, out), dfilters = all.add(patch, out), bias = all.add(2, out);
  const std::vector<uint8_t> bytes(x.rows * x.cols, 7);
  kernels::Images images{kernels::ConstMatrix(x)};
  if (shape.is_first())
    images = {kernels::MatrixView<const uint8_t>{bytes.data(), x.rows, x.cols}, 1.0F / 255, true};
  for ([[maybe_unused]] auto iteration : state) {
    kernels::convolve(window, images, filters, bias.row(0), Activation::kIdentity, y);
    kernels::convolve_backward_weight(window, images, dy, false, dfilters, bias.row(1));
    if (!shape.is_first())
      kernels::convolve_backward_input(window, dy,
                                       {filters.data, window.taps() * out, window.channels}, dx);
  }
  shape.count_flop(state);
}
BENCHMARK(Convolution)->Apply(convolution_sizes);

void ConvolutionByOneDnn(benchmark::State& state) {
  at::set_num_threads(1);
  const ConvShape s(state);
  const auto x = floats({kImages, s.in, s.side, s.side}),
             y = floats({kImages, s.out, s.out_side(), s.out_side()});
  const auto filters = floats({s.out, s.in, s.kernel, s.kernel}), bias = floats({s.out});
  const memory::dims strides = {s.stride, s.stride}, none = {0, 0};
  constexpr auto kDirect = dnnl::algorithm::convolution_direct;
  const dnnl::convolution_forward::primitive_desc forward(engine(), kTraining, kDirect, x, filters,
                                                          bias, y, strides, none, none);
  std::vector<dnnl::primitive_desc> passes = {
      forward, dnnl::convolution_backward_weights::primitive_desc(
                   engine(), kDirect, x, filters, bias, y, strides, none, none, forward)};
  if (!s.is_first())
    passes.push_back(dnnl::convolution_backward_data::primitive_desc(
        engine(), kDirect, x, filters, y, strides, none, none, forward));
  time_primitives(state, passes);
  s.count_flop(state);
}
BENCHMARK(ConvolutionByOneDnn)->Apply(convolution_sizes);

void norm_sizes(benchmark::Benchmark* all) {
  all->ArgNames({"rows", "features"})->Args({256, 64})->Args({256, 256})->Args({8192, 16});
}

void LayerNorm(benchmark::State& state) {
  const size_t rows = state.range(0), cols = state.range(1);
  Matrices all;
  const auto x = all.add(rows, cols), y = all.add(rows, cols), dy = all.add(rows, cols),
             dx = all.add(rows, cols);
  const auto mean = all.add(rows, 1), rstd = all.add(rows, 1), weights = all.add(4, cols);
  for ([[maybe_unused]] auto iteration : state) {
    kernels::layer_norm(x, weights.row(0), weights.row(1), 1e-5F, Activation::kIdentity, y, mean,
                        rstd);
    kernels::layer_norm_backward_input(dy, {x, mean, rstd}, weights.row(0), dx);
    kernels::layer_norm_backward_weight(dy, {x, mean, rstd}, false, weights.row(2), weights.row(3));
  }
}
BENCHMARK(LayerNorm)->Apply(norm_sizes);

void BatchNorm(benchmark::State& state) {
  const size_t rows = state.range(0), cols = state.range(1);
  Matrices all;
  const auto x = all.add(rows, cols), y = all.add(rows, cols), dy = all.add(rows, cols),
             dx = all.add(rows, cols);
  const auto given = all.add(4, cols), sums = all.add(4, cols);
  for ([[maybe_unused]] auto iteration : state) {
    kernels::dense_backward_bias(x, false, sums.row(0));  // The sums behind the means.
    kernels::batch_norm_squares(x, given.row(0), false, sums.row(1));
    kernels::batch_norm(x, given.row(0), given.row(1), given.row(2), Activation::kIdentity, y);
    kernels::batch_norm_backward_sums(dy, x, given.row(0), false, sums.row(2), sums.row(3));
    kernels::batch_norm_backward_input(dy, x, given.row(0), given.row(1), given.row(2),
                                       given.row(3), dx);
  }
}
BENCHMARK(BatchNorm)->Apply(norm_sizes);

template <class Forward, class Backward>
void time_norm(benchmark::State& state) {
  at::set_num_threads(1);
  const auto x = floats({state.range(0), state.range(1)}, memory::format_tag::ab);
  const auto flags = dnnl::normalization_flags::use_scale | dnnl::normalization_flags::use_shift;
  const typename Forward::primitive_desc forward(engine(), kTraining, x, x, 1e-5F, flags);
  const typename Backward::primitive_desc backward(engine(), dnnl::prop_kind::backward, x, x, x,
                                                   1e-5F, flags, forward);
  time_primitives(state, {forward, backward});
}

void LayerNormByOneDnn(benchmark::State& state) {
  time_norm<dnnl::layer_normalization_forward, dnnl::layer_normalization_backward>(state);
}
BENCHMARK(LayerNormByOneDnn)->Apply(norm_sizes);

void BatchNormByOneDnn(benchmark::State& state) {
  time_norm<dnnl::batch_normalization_forward, dnnl::batch_normalization_backward>(state);
}
BENCHMARK(BatchNormByOneDnn)->Apply(norm_sizes);

}  // namespace
}  // namespace wick
