#include <tests/support/devices.h>

#include <wick/version.h>

#include <ATen/CPUGeneratorImpl.h>
#include <ATen/EmptyTensor.h>
#include <ATen/detail/PrivateUse1HooksInterface.h>
#include <ATen/native/CPUFallback.h>
#include <ATen/ops/_reshape_alias_native.h>
#include <ATen/ops/as_strided_native.h>
#include <ATen/ops/unfold_native.h>
#include <ATen/ops/view_native.h>
#include <c10/core/impl/DeviceGuardImplInterface.h>
#include <c10/core/impl/alloc_cpu.h>
#include <c10/util/ScopeExit.h>
#include <torch/library.h>

#if WICK_HAS_CUDA_GRAPHS
#include <c10/cuda/CUDAFunctions.h>
#endif

#include <atomic>

namespace wick::test {
namespace {

constexpr auto kSimType = c10::DeviceType::PrivateUse1;
const c10::Device kSim(kSimType, 0);
constexpr c10::DispatchKeySet kSimKeys(c10::DispatchKey::PrivateUse1);

std::atomic<int64_t> reads = 0, uploads = 0, blocking_uploads = 0, operators = 0;
thread_local bool in_fallback = false;  // Its own copies stand for work on the device.

struct SimAllocator final : c10::Allocator {
  c10::DataPtr allocate(size_t bytes) override {
    void* const data = c10::alloc_cpu(bytes);
    return {data, data, &c10::free_cpu, kSim};
  }
  void copy_data(void* to, const void* from, size_t bytes) const override {
    default_copy_data(to, from, bytes);
  }
} sim_allocator;

/// Host memory that is known by its deleter.
struct PinnedAllocator final : c10::Allocator {
  static void release(void* data) { c10::free_cpu(data); }
  c10::DataPtr allocate(size_t bytes) override {
    void* const data = c10::alloc_cpu(bytes);
    return {data, data, &release, c10::kCPU};
  }
  void copy_data(void* to, const void* from, size_t bytes) const override {
    default_copy_data(to, from, bytes);
  }
} pinned_allocator;

// LibTorch's own no-op guard reports the index -1, which breaks backward passes.
struct SimGuard final : c10::impl::DeviceGuardImplInterface {
  c10::DeviceType type() const override { return kSimType; }
  c10::Device exchangeDevice(c10::Device /*device*/) const override { return kSim; }
  c10::Device getDevice() const override { return kSim; }
  void setDevice(c10::Device /*device*/) const override {}
  void uncheckedSetDevice(c10::Device /*device*/) const noexcept override {}
  c10::DeviceIndex deviceCount() const noexcept override { return 1; }
  c10::Stream getStream(c10::Device /*device*/) const override {
    return c10::Stream(c10::Stream::DEFAULT, kSim);
  }
  c10::Stream getDefaultStream(c10::Device device) const override { return getStream(device); }
  c10::Stream exchangeStream(c10::Stream stream) const override { return stream; }
  void record(void** /*event*/, const c10::Stream& /*stream*/, c10::DeviceIndex /*index*/,
              c10::EventFlag /*flag*/) const override {}
  void block(void* /*event*/, const c10::Stream& /*stream*/) const override {}
  bool queryEvent(void* /*event*/) const override { return true; }
} sim_guard;

struct SimHooks final : at::PrivateUse1HooksInterface {
  bool isBuilt() const override { return true; }
  bool isAvailable() const override { return true; }
  bool hasPrimaryContext(c10::DeviceIndex /*index*/) const override { return true; }
  c10::Allocator* getPinnedMemoryAllocator() const override { return &pinned_allocator; }
  // The fallback draws from the CPU's.
  const at::Generator& getDefaultGenerator(c10::DeviceIndex /*index*/) const override {
    return at::detail::getDefaultCPUGenerator();
  }
} sim_hooks;

/// The same memory, as a CPU tensor.
at::Tensor on_host(const at::Tensor& tensor) {
  if (tensor.is_cpu()) return tensor;
  if (tensor.numel() == 0) return at::empty(tensor.sizes(), tensor.dtype());
  return at::from_blob(tensor.data_ptr(), tensor.sizes(), tensor.strides(),
                       at::dtype(tensor.dtype()));
}

at::Tensor sim_empty(c10::IntArrayRef size, std::optional<at::ScalarType> dtype,
                     std::optional<at::Layout> /*layout*/, std::optional<at::Device> /*device*/,
                     std::optional<bool> /*pinned*/, std::optional<at::MemoryFormat> format) {
  return at::detail::empty_generic(size, &sim_allocator, kSimKeys, c10::dtype_or_default(dtype),
                                   format);
}

at::Tensor sim_empty_strided(c10::IntArrayRef size, c10::IntArrayRef stride,
                             std::optional<at::ScalarType> dtype,
                             std::optional<at::Layout> /*layout*/,
                             std::optional<at::Device> /*device*/, std::optional<bool> /*pinned*/) {
  return at::detail::empty_strided_generic(size, stride, &sim_allocator, kSimKeys,
                                           c10::dtype_or_default(dtype));
}

// NOLINTBEGIN(bugprone-return-const-ref-from-parameter): the signature is resize_'s.
const at::Tensor& sim_resize(const at::Tensor& self, c10::IntArrayRef size,
                             std::optional<at::MemoryFormat> /*format*/) {
  if (self.sizes() == size) return self;
  self.unsafeGetTensorImpl()->set_sizes_contiguous(size);
  const c10::Storage& storage = self.storage();
  if (const size_t bytes = (self.storage_offset() + self.numel()) * self.itemsize();
      bytes > storage.nbytes()) {
    c10::DataPtr larger = sim_allocator.allocate(bytes);
    if (storage.nbytes() > 0) std::memcpy(larger.get(), storage.data(), storage.nbytes());
    storage.set_data_ptr_noswap(std::move(larger));
    storage.set_nbytes(bytes);
  }
  return self;
}

// NOLINTEND(bugprone-return-const-ref-from-parameter)

at::Tensor sim_copy(const at::Tensor& from, const at::Tensor& to, bool non_blocking) {
  if (!in_fallback) {
    const bool is_pinned = from.storage().data_ptr().get_deleter() == &PinnedAllocator::release;
    ++(to.is_cpu() ? reads : from.is_cpu() ? uploads : operators);
    if (from.is_cpu() && !(non_blocking && is_pinned)) ++blocking_uploads;
  }
  on_host(to).copy_(on_host(from));
  return to;
}

at::Tensor sim_copy_and_resize(const at::Tensor& from, const at::Tensor& to) {
  return sim_copy(from, sim_resize(to, from.sizes(), std::nullopt), false);
}

/// Its schema hides that it writes the running statistics, which the fallback would then lose.
std::tuple<at::Tensor, at::Tensor, at::Tensor> sim_batch_norm(
    const at::Tensor& input, const std::optional<at::Tensor>& weight,
    const std::optional<at::Tensor>& bias, const std::optional<at::Tensor>& running_mean,
    const std::optional<at::Tensor>& running_var, bool training, double momentum, double eps) {
  at::Tensor mean = running_mean.value_or(at::Tensor()),
             variance = running_var.value_or(at::Tensor());
  if (!mean.defined())
    return at::_native_batch_norm_legit(input, weight, bias, training, momentum, eps);
  return at::_native_batch_norm_legit(input, weight, bias, mean, variance, training, momentum, eps);
}

void sim_fallback(const c10::OperatorHandle& op, torch::jit::Stack* stack) {
  const std::string& name = op.schema().name();
  const auto is_one_of = [&](std::initializer_list<std::string_view> names) {
    return std::ranges::count(names, name) > 0;
  };
  const bool indexes = is_one_of({"aten::index", "aten::index_put_", "aten::_index_put_impl_"});
  bool waits = is_one_of({"aten::_local_scalar_dense", "aten::nonzero", "aten::masked_select",
                          "aten::equal", "aten::_unique2"});

  const auto inspect = [&](const c10::IValue& value, bool is_index) {
    if (!value.isTensor() || !value.toTensor().defined()) return;
    const at::Tensor& tensor = value.toTensor();
    waits = waits || (is_index && !tensor.is_cpu() && tensor.scalar_type() == at::kBool);
    if (is_index && tensor.is_cpu()) ++uploads, ++blocking_uploads;
    TORCH_CHECK(!tensor.is_cpu() || tensor.dim() == 0 || is_index, name,
                ": expected all tensors to be on the same device, found sim:0 and cpu.");
  };
  for (const c10::IValue& argument : torch::jit::last(*stack, op.schema().arguments().size())) {
    inspect(argument, false);
    if (!argument.isList()) continue;
    for (const c10::IValue& item : argument.toListRef()) inspect(item, indexes);
  }
  if (waits) ++reads;
  if (!in_fallback) ++operators;
  const auto restore =
      c10::make_scope_exit([outer = std::exchange(in_fallback, true)] { in_fallback = outer; });
  at::native::cpu_fallback(op, stack);
}

void register_sim_device() {
  c10::register_privateuse1_backend("sim");
  c10::SetAllocator(kSimType, &sim_allocator);
  static const c10::impl::DeviceGuardImplRegistrar guard(kSimType, &sim_guard);
  at::RegisterPrivateUse1HooksInterface(&sim_hooks);

  static torch::Library aten(torch::Library::IMPL, "aten", c10::DispatchKey::PrivateUse1, __FILE__,
                             __LINE__);
  aten.impl("empty.memory_format", &sim_empty);
  aten.impl("empty_strided", &sim_empty_strided);
  aten.impl("resize_", &sim_resize);
  aten.impl("_copy_from", &sim_copy);
  aten.impl("_copy_from_and_resize", &sim_copy_and_resize);
  aten.impl("native_batch_norm", &sim_batch_norm);
  aten.impl("as_strided", &at::native::as_strided_tensorimpl);
  aten.impl("view", &at::native::view);
  aten.impl("_reshape_alias", &at::native::_reshape_alias);
  aten.impl("unfold", &at::native::unfold);
  // This lets set_data move a parameter between the CPU and sim, as it does with CUDA.
  static torch::Library composite(torch::Library::IMPL, "aten",
                                  c10::DispatchKey::AutogradPrivateUse1, __FILE__, __LINE__);
  for (torch::Library* library : {&aten, &composite}) {
    library->impl("_has_compatible_shallow_copy_type",
                  [](const at::Tensor&, const at::Tensor&) { return true; });
  }
  static torch::Library rest(torch::Library::IMPL, "_", c10::DispatchKey::PrivateUse1, __FILE__,
                             __LINE__);
  rest.fallback(torch::CppFunction::makeFromBoxedFunction<&sim_fallback>());
}

torch::Device second = kSim;

/// LibTorch can be asked to warn whenever the host waits for CUDA.
int64_t cuda_waits_in(c10::function_ref<void()> work) {
  struct Counter : c10::WarningHandler {
    void process(const c10::Warning& warning) override {
      if (warning.msg().find("synchronizing CUDA operation") != std::string::npos) ++count;
    }
    int64_t count = 0;
  } counter;
  const c10::WarningUtils::WarningHandlerGuard counting(&counter);
#if WICK_HAS_CUDA_GRAPHS
  using c10::cuda::SyncDebugMode;
  c10::cuda::warning_state().set_sync_debug_mode(SyncDebugMode::L_WARN);
  const auto quiet_again = c10::make_scope_exit(
      [] { c10::cuda::warning_state().set_sync_debug_mode(SyncDebugMode::L_DISABLED); });
#endif
  work();
  return counter.count;
}

}  // namespace

void choose_second_device() {
  const char* const name = std::getenv("WICK_TEST_DEVICE");  // NOLINT(concurrency-mt-unsafe)
  if (name == nullptr || std::string_view(name) == "sim") {
    register_sim_device();
  } else {
    second = Device(name).get();
    at::globalContext().setAllowTF32CuDNN(false);  // The tests compare with the CPU.
  }
}

std::vector<torch::Device> devices() { return {torch::kCPU, second}; }

bool has_sim() { return second == kSim; }

Traffic traffic_of(c10::function_ref<void()> work) {
  if (!has_sim()) return {.waits = cuda_waits_in(work)};
  const Traffic before{reads + blocking_uploads, reads, uploads, operators};
  work();
  return {reads + blocking_uploads - before.waits, reads - before.reads, uploads - before.uploads,
          operators - before.operators};
}

}  // namespace wick::test
