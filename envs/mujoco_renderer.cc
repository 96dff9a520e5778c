#include <wick/envs/mujoco_renderer.h>

#if WICK_HAS_MUJOCO && WICK_HAS_EGL
#define EGL_NO_X11
#include <EGL/egl.h>
#include <EGL/eglext.h>

#include <array>

namespace wick {
namespace {

/// An OpenGL context without a window, on the first device that gives one: a GPU, or Mesa's
/// renderer on the CPU.
class HeadlessContext {
 public:
  HeadlessContext() {
    const auto query =
        reinterpret_cast<PFNEGLQUERYDEVICESEXTPROC>(eglGetProcAddress("eglQueryDevicesEXT"));
    std::array<EGLDeviceEXT, 32> devices{};
    EGLint count = 0;
    if (query) query(devices.size(), devices.data(), &count);
    const auto opens = [this](EGLDeviceEXT device) { return open(device); };
    TORCH_CHECK_VALUE(std::any_of(devices.begin(), devices.begin() + count, opens),
                      "MuJoCo cannot draw, because EGL has no device with OpenGL. Install a GPU's ",
                      "driver, or Mesa's llvmpipe.");
  }
  ~HeadlessContext() {
    eglMakeCurrent(display_, EGL_NO_SURFACE, EGL_NO_SURFACE, EGL_NO_CONTEXT);
    eglDestroyContext(display_, context_);
  }
  HeadlessContext(const HeadlessContext&) = delete;
  HeadlessContext& operator=(const HeadlessContext&) = delete;

  bool make_current() const {
    return eglMakeCurrent(display_, EGL_NO_SURFACE, EGL_NO_SURFACE, context_);
  }

 private:
  bool open(EGLDeviceEXT device) {
    constexpr std::array<EGLint, 5> kWanted = {EGL_SURFACE_TYPE, EGL_PBUFFER_BIT,
                                               EGL_RENDERABLE_TYPE, EGL_OPENGL_BIT, EGL_NONE};
    EGLConfig config = nullptr;
    EGLint configs = 0;
    display_ = eglGetPlatformDisplay(EGL_PLATFORM_DEVICE_EXT, device, nullptr);
    if (!eglInitialize(display_, nullptr, nullptr) || !eglBindAPI(EGL_OPENGL_API) ||
        !eglChooseConfig(display_, kWanted.data(), &config, 1, &configs) || configs == 0)
      return false;
    context_ = eglCreateContext(display_, config, EGL_NO_CONTEXT, nullptr);
    return context_ != EGL_NO_CONTEXT && make_current();
  }

  EGLDisplay display_ = EGL_NO_DISPLAY;
  EGLContext context_ = EGL_NO_CONTEXT;
};

}  // namespace

struct MujocoRenderer::Graphics {
  explicit Graphics(const mjModel& model) : data(mj_makeData(&model), mj_deleteData) {
    constexpr int kMostShapes = 10'000;
    mjv_defaultOption(&shown);
    mjv_defaultScene(&scene);
    mjv_makeScene(&model, &scene, kMostShapes + model.ngeom);
    scene.flags[mjRND_SHADOW] = 0;  // On the CPU they are slow, and leave black patches.
    mjr_defaultContext(&context);
    mjr_makeContext(&model, &context, mjFONTSCALE_100);
    mjr_setBuffer(mjFB_OFFSCREEN, &context);
    mjv_defaultFreeCamera(&model, &camera);
    if (model.ncam == 0) return;
    camera.type = mjCAMERA_FIXED;
    camera.fixedcamid = std::max(mj_name2id(&model, mjOBJ_CAMERA, "track"), 0);
  }
  ~Graphics() {
    gl.make_current();
    mjr_freeContext(&context);
    mjv_freeScene(&scene);
  }

  HeadlessContext gl;
  std::unique_ptr<mjData, void (*)(mjData*)> data;  // A copy, so that drawing changes nothing.
  mjvOption shown{};
  mjvCamera camera{};
  mjvScene scene{};
  mjrContext context{};
};

MujocoRenderer::MujocoRenderer(const MujocoEnv& env)
    : env_(env), graphics_(std::make_unique<Graphics>(env.model())) {}

void MujocoRenderer::render(Canvas& canvas) {
  auto& [gl, data, shown, camera, scene, context] = *graphics_;
  gl.make_current();
  mj_copyData(data.get(), &env_.model(), &env_.data());
  mjv_updateScene(&env_.model(), data.get(), &shown, nullptr, &camera, mjCAT_ALL, &scene);

  const int width = std::min(static_cast<int>(canvas.width()), context.offWidth);
  const int height = std::min(static_cast<int>(canvas.height()), context.offHeight);
  const torch::Tensor upside_down = torch::empty({height, width, 3}, torch::kByte);
  mjr_render({0, 0, width, height}, &scene, &context);
  mjr_readPixels(upside_down.data_ptr<uint8_t>(), nullptr, {0, 0, width, height}, &context);
  const torch::Tensor pixels = upside_down.flip(0);
  canvas.image({pixels.data_ptr<uint8_t>(), pixels.nbytes()}, width, height);
}

MujocoRenderer::~MujocoRenderer() = default;

}  // namespace wick
#elif WICK_HAS_MUJOCO
namespace wick {

struct MujocoRenderer::Graphics {};

MujocoRenderer::MujocoRenderer(const MujocoEnv& env) : env_(env) {
  TORCH_CHECK_VALUE(false, "Drawing a MuJoCo task needs EGL, and Wick was built without it. ",
                    "Install EGL, and configure with -DWICK_WITH_EGL=ON.");
}

void MujocoRenderer::render(Canvas& /*canvas*/) {}

MujocoRenderer::~MujocoRenderer() = default;

}  // namespace wick
#endif
