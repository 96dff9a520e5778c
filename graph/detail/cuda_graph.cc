#include <wick/graph/detail/cuda_graph.h>

#include <wick/version.h>

#if WICK_HAS_CUDA_GRAPHS
#include <wick/core/detail/generator.h>

#include <ATen/cuda/CUDAContextLight.h>
#include <ATen/cuda/CUDAGraph.h>
#include <c10/cuda/CUDAGuard.h>

#include <map>
#include <mutex>

namespace wick::detail::graph {
namespace {

/// The memory of graphs that are gone, which LibTorch would keep until the GPU is full. Each
/// evaluation leaves some. Freeing it waits for the GPU, so that is left to the next capture.
class RetiredPools {
 public:
  void add(c10::MempoolId_t pool) {
    const std::scoped_lock lock(mutex_);
    pools_.push_back(pool);
  }
  void free() {
    const std::scoped_lock lock(mutex_);
    for (const c10::MempoolId_t pool : std::exchange(pools_, {}))
      c10::cuda::CUDACachingAllocator::emptyCache(pool);
  }

 private:
  std::mutex mutex_;
  std::vector<c10::MempoolId_t> pools_;
};
RetiredPools& retired_pools = *new RetiredPools();  // It must outlive a user's static modules.

/// One for each device, since cuBLAS keeps a workspace for each stream that it has seen.
c10::cuda::CUDAStream capture_stream(c10::DeviceIndex device) {
  static std::map<c10::DeviceIndex, c10::cuda::CUDAStream> streams;
  return streams.try_emplace(device, c10::cuda::getStreamFromPool(true, device)).first->second;
}

/// A LibTorch that has this function frees a stream's workspaces along with any graph that was
/// captured on it. There each graph must have its own.
template <class Stream>
void share_no_workspace(Stream stream) {
  using namespace at::cuda;
  if constexpr (requires { clearCublasWorkspacesForStream(stream); })
    clearCublasWorkspacesForStream(stream);
}

/// After a failed capture LibTorch's own ending throws half-way, and leaves its allocator and
/// generator capturing. So that capture is ended here, and LibTorch is given a sound one to end.
void abandon(at::cuda::CUDAGraph& graph, cudaStream_t stream) {
  cudaGraph_t broken = nullptr;
  if (cudaStreamEndCapture(stream, &broken) == cudaSuccess) cudaGraphDestroy(broken);
  cudaGetLastError();
  C10_CUDA_CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeThreadLocal));
  C10_CUDA_CHECK(cudaLaunchHostFunc(stream, [](void* /*data*/) {}, nullptr));  // Or it warns.
  graph.capture_end();
}

}  // namespace

struct CudaGraph::Captured : at::cuda::CUDAGraph {
  ~Captured() {
    if (!capture_ended_) return;
    const c10::MempoolId_t own = pool();
    reset();
    retired_pools.add(own);
  }
};

CudaGraph::CudaGraph(torch::Device device, c10::function_ref<void()> work) {
  c10::cuda::getCurrentCUDAStream(device.index()).synchronize();
  const c10::cuda::CUDAStream stream = capture_stream(device.index());
  const c10::cuda::CUDAStreamGuard on_it(stream);
  const SavedGenerator generator = SavedGenerator::of(device);
  work();
  generator.restore();
  stream.synchronize();

  share_no_workspace(stream.stream());
  retired_pools.free();
  captured_ = std::make_unique<Captured>();
  captured_->capture_begin({0, 0}, cudaStreamCaptureModeThreadLocal);
  try {
    work();
  } catch (...) {
    abandon(*captured_, stream);
    throw;
  }
  captured_->capture_end();
  stream.synchronize();
}

CudaGraph::~CudaGraph() = default;

void CudaGraph::replay() { captured_->replay(); }

}  // namespace wick::detail::graph

#else

namespace wick::detail::graph {

struct CudaGraph::Captured {};

CudaGraph::CudaGraph(torch::Device device, c10::function_ref<void()> /*work*/) {
  TORCH_CHECK(false, why_absent(device));
}

CudaGraph::~CudaGraph() = default;

void CudaGraph::replay() {}

}  // namespace wick::detail::graph

#endif

std::string wick::detail::graph::CudaGraph::why_absent(torch::Device device) {
  if (!device.is_cuda()) return "off CUDA, its operators are launched one by one";
  return WICK_HAS_CUDA_GRAPHS != 0 ? ""
                                   : "no CUDA graph, because Wick was built without CUDA's headers";
}
