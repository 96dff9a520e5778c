#include <wick/report/detail/film.h>

#include <wick/report/detail/found_ffmpeg.h>

#include <c10/util/Exception.h>
#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cmath>

namespace wick::detail {
namespace {

int64_t steps_in_frame(double steps_per_second) {
  constexpr double kFastest = 50;
  TORCH_CHECK_VALUE(steps_per_second > 0 && steps_per_second < 1e9,
                    "A film needs a positive number of steps in a second, found ", steps_per_second,
                    ".");
  return std::max<int64_t>(std::llround(std::ceil(steps_per_second / kFastest - 1e-6)), 1);
}

}  // namespace

std::string working_ffmpeg() {
  const char* chosen = std::getenv("WICK_FFMPEG");
  std::string program = std::filesystem::exists(kFoundFfmpeg) ? kFoundFfmpeg : "ffmpeg";
  if (chosen != nullptr && *chosen != '\0') program = chosen;
  const Descriptor nowhere(open("/dev/null", O_WRONLY | O_CLOEXEC));
  std::string problem;
  try {
    const ChildProcess trial(
        {.arguments = {program, "-version"}, .descriptors = {{STDOUT_FILENO, nowhere.get()}}});
    if (const ExitStatus status = trial.wait(); !status.ok())
      problem = program + " " + status.str();
  } catch (const std::system_error& error) {
    problem = error.what();
  }
  TORCH_CHECK_VALUE(problem.empty(), "A film needs ffmpeg. ", problem,
                    ". Install it, or name it in WICK_FFMPEG.");
  return program;
}

Film::Film(std::string ffmpeg, std::filesystem::path path, Format format, double steps_per_second)
    : ffmpeg_(std::move(ffmpeg)),
      path_(std::move(path)),
      unfinished_(path_.string() + ".tmp"),
      format_(format),
      steps_per_frame_(steps_in_frame(steps_per_second)),
      frames_per_second_(steps_per_second / static_cast<double>(steps_per_frame_)) {}

Film::~Film() {
  encoder_.reset();
  std::error_code never_made;
  std::filesystem::remove(unfinished_, never_made);
}

void Film::start(const Canvas& first) {
  width_ = first.width();
  height_ = first.height();
  // A grid of a few pixels is enlarged. H.264's colours need sides that are even.
  const int64_t zoom = std::max<int64_t>(320 / std::max(width_, height_), 1);
  const std::string enlarged = c10::str("scale=iw*", zoom, ":ih*", zoom, ":flags=neighbor");
  const bool is_gif = format_ == Format::kGif;
  const std::string filters =
      enlarged + (is_gif ? ",split[a][b];[a]palettegen[p];[b][p]paletteuse=dither=none"
                         : ",pad=ceil(iw/2)*2:ceil(ih/2)*2,format=yuv420p");
  encoder_.emplace(ChildOptions{
      .arguments = {ffmpeg_, "-loglevel", "error", "-y", "-f", "rawvideo", "-pixel_format", "rgb24",
                    "-video_size", c10::str(width_, "x", height_), "-framerate",
                    c10::str(frames_per_second_), "-i", "pipe:0", "-vf", filters, "-f",
                    is_gif ? "gif" : "mp4", "file:" + unfinished_.string()},
      .descriptors = {{STDIN_FILENO, input_.theirs.get()}}});
  input_.theirs.close();
}

void Film::add(const Canvas& frame) {
  if (!encoder_) start(frame);
  TORCH_CHECK_VALUE(frame.width() == width_ && frame.height() == height_, "The film began with ",
                    width_, " × ", height_, " pixels, and frame ", frames_, " has ", frame.width(),
                    " × ", frame.height(), ". Draw every frame at one size.");
  const std::vector<uint8_t> bytes = frame.rgb();
  for (size_t sent = 0; sent < bytes.size();) {
    const ssize_t count = send(input_.ours.get(), &bytes[sent], bytes.size() - sent, MSG_NOSIGNAL);
    if (count < 0 && errno != EINTR) return check_ended();
    if (count > 0) sent += count;
  }
  ++frames_;
}

void Film::check_ended() {
  input_.ours.close();
  const ExitStatus status = encoder_.value().wait();
  if (status.ok()) return;
  throw std::runtime_error(c10::str("Could not write ", path_.string(), ": ffmpeg ", status.str(),
                                    ". Its own messages are above."));
}

void Film::finish() {
  check_ended();
  std::filesystem::rename(unfinished_, path_);
}

}  // namespace wick::detail
