// The kernels, beside the BLAS product that LibTorch would use.
#include <wick/core/detail/host.h>
#include <wick/kernels/dense.h>
#include <wick/kernels/elementwise.h>

#include <ATen/Parallel.h>
#include <benchmark/benchmark.h>

namespace wick {
namespace {

using detail::elements;
using detail::matrix;
using kernels::Activation;

struct Layer {
  torch::Tensor x, weight, bias, y;
};

template <class Body>
void time_layer(benchmark::State& state, Body body) {
  at::set_num_threads(1);
  const int64_t rows = state.range(0), in = state.range(1), out = state.range(2);
  Layer layer{torch::randn({rows, in}), torch::randn({out, in}), torch::randn({out}),
              torch::randn({rows, out})};
  for ([[maybe_unused]] auto iteration : state) body(layer);
  state.counters["FLOP"] = benchmark::Counter(static_cast<double>(2 * rows * in * out),
                                              benchmark::Counter::kIsIterationInvariantRate);
}

void layer_sizes(benchmark::Benchmark* all) {
  all->ArgNames({"rows", "in", "out"});
  all->Args({4, 64, 64})->Args({100, 64, 64})->Args({256, 64, 64})->Args({128, 120, 84});
  all->Args({256, 256, 256})->Args({256, 400, 300})->Args({256, 1024, 1024});
}

void Forward(benchmark::State& state) {
  time_layer(state, [](const Layer& l) {
    kernels::dense_forward(matrix(l.x), matrix(l.weight), elements(l.bias).data(),
                           Activation::kRelu, matrix(l.y));
  });
}
BENCHMARK(Forward)->Apply(layer_sizes);

void ForwardByBlas(benchmark::State& state) {
  time_layer(state, [](Layer& l) { torch::addmm_out(l.y, l.bias, l.x, l.weight.t()).relu_(); });
}
BENCHMARK(ForwardByBlas)->Apply(layer_sizes);

void BackwardInput(benchmark::State& state) {
  time_layer(state, [](const Layer& l) {
    kernels::dense_backward_input(matrix(l.y), matrix(l.weight), {}, Activation::kIdentity,
                                  matrix(l.x));
  });
}
BENCHMARK(BackwardInput)->Apply(layer_sizes);

void BackwardWeight(benchmark::State& state) {
  time_layer(state, [](const Layer& l) {
    kernels::dense_backward_weight(matrix(l.y), matrix(l.x), false, matrix(l.weight));
  });
}
BENCHMARK(BackwardWeight)->Apply(layer_sizes);

void AdamStep(benchmark::State& state) {
  const torch::Tensor all = torch::rand({4, state.range(0)});
  const auto grad = elements(all[0]), weight = elements(all[1]), m = elements(all[2]),
             v = elements(all[3]);
  for ([[maybe_unused]] auto iteration : state) {
    kernels::adam({0.9F, 0.999F, 0.1F, 0.001F, 1e-3F, 1, 1e-8F, 0, 1}, grad, weight, m, v);
  }
  state.SetItemsProcessed(state.iterations() * state.range(0));
}
BENCHMARK(AdamStep)->Arg(4096)->Arg(65536);

}  // namespace
}  // namespace wick
