#pragma once
#include <wick/envs/canvas.h>
#include <wick/envs/detail/child_process.h>

#include <filesystem>

namespace wick::detail {

/// $WICK_FFMPEG, or else the ffmpeg that the build found, or else the one in PATH. Throws
/// c10::ValueError unless it runs.
std::string working_ffmpeg();

/// A film that ffmpeg encodes as its frames come. The file appears only in `finish`.
class Film {
 public:
  enum class Format { kGif, kMp4 };
  Film(std::string ffmpeg, std::filesystem::path path, Format format, double steps_per_second);
  ~Film();
  Film(const Film&) = delete;
  Film& operator=(const Film&) = delete;

  /// Players go no faster than 50 frames a second, so a faster task has only every so many steps
  /// shown.
  int64_t steps_per_frame() const { return steps_per_frame_; }
  /// Every frame must have the size of the first.
  void add(const Canvas& frame);
  void finish();
  int64_t frames() const { return frames_; }

 private:
  void start(const Canvas& first);
  /// Waits for ffmpeg, and throws if it has failed.
  void check_ended();

  std::string ffmpeg_;
  std::filesystem::path path_, unfinished_;
  Format format_;
  int64_t steps_per_frame_;
  double frames_per_second_;
  int64_t width_ = 0, height_ = 0, frames_ = 0;
  SocketPair input_;
  std::optional<ChildProcess> encoder_;
};

}  // namespace wick::detail
