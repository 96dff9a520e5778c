#pragma once
#include <wick/envs/canvas.h>
#include <wick/envs/mujoco.h>

#if WICK_HAS_MUJOCO
namespace wick {

/// Draws a MujocoEnv with MuJoCo's own renderer, through EGL, which needs no display. It looks
/// through the model's camera "track", or else its first one, or else at the whole scene.
/// `wick rollout` uses one for any MujocoEnv that is not Renderable itself.
class MujocoRenderer final : public Renderable {
 public:
  /// `env` must outlive it. Make and use it on one thread.
  explicit MujocoRenderer(const MujocoEnv& env);
  ~MujocoRenderer() override;

  void render(Canvas& canvas) override;
  double steps_per_second() const override { return 1 / env_.dt(); }

 private:
  struct Graphics;
  const MujocoEnv& env_;
  std::unique_ptr<Graphics> graphics_;
};

}  // namespace wick
#endif
