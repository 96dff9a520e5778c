#include <wick/envs/canvas.h>
#include <wick/version.h>

#include <c10/util/Exception.h>

#if WICK_HAS_PLUTOVG
#include <plutovg.h>
#endif

#include <algorithm>
#include <cmath>
#include <memory>
#include <numbers>

namespace wick {
namespace {

uint32_t opaque_pixel(uint32_t red, uint32_t green, uint32_t blue) {
  return 0xff000000 | red << 16 | green << 8 | blue;
}

}  // namespace

Canvas::Canvas(int64_t width, int64_t height) : width_(width), height_(height) {
  constexpr int64_t kLongest = 16384;
  TORCH_CHECK_VALUE(std::min(width, height) > 0 && std::max(width, height) <= kLongest,
                    "A picture's sides must be from 1 to ", kLongest, " pixels, found ", width,
                    " × ", height, ".");
  pixels_.assign(width * height, opaque_pixel(255, 255, 255));
}

void Canvas::view(Point centre, double width) {
  TORCH_CHECK_VALUE(width > 0, "A view's width must be positive, found ", width, ".");
  centre_ = centre;
  view_width_ = width;
}

void Canvas::line(Point from, Point to, double thickness, Color color) {
  if (thickness > 0) paint({from, to}, thickness, color);
}

void Canvas::circle(Point centre, double radius, Color color) {
  constexpr int kSides = 64;
  std::vector<Point> corners;
  for (int side = 0; side < kSides; ++side) {
    const double angle = 2 * std::numbers::pi * side / kSides;
    corners.push_back({centre.x + radius * std::cos(angle), centre.y + radius * std::sin(angle)});
  }
  polygon(corners, color);
}

void Canvas::rectangle(Point centre, double width, double height, Color color) {
  const double left = centre.x - width / 2, bottom = centre.y - height / 2;
  const double right = left + width, top = bottom + height;
  polygon({{left, bottom}, {right, bottom}, {right, top}, {left, top}}, color);
}

void Canvas::polygon(const std::vector<Point>& corners, Color color) { paint(corners, 0, color); }

void Canvas::image(std::span<const uint8_t> pixels, int64_t width, int64_t height) {
  *this = Canvas(width, height);
  const bool is_grey = pixels.size() == pixels_.size();
  TORCH_CHECK_VALUE(is_grey || pixels.size() == 3 * pixels_.size(), "An image of ", width, " × ",
                    height, " needs one or three bytes for each pixel, found ", pixels.size(),
                    " in all.");
  for (size_t i = 0; i < pixels_.size(); ++i) {
    pixels_[i] = is_grey ? opaque_pixel(pixels[i], pixels[i], pixels[i])
                         : opaque_pixel(pixels[3 * i], pixels[3 * i + 1], pixels[3 * i + 2]);
  }
}

std::vector<uint8_t> Canvas::rgb() const {
  std::vector<uint8_t> bytes;
  bytes.reserve(3 * pixels_.size());
  for (const uint32_t pixel : pixels_) {
    for (const int shift : {16, 8, 0}) bytes.push_back(static_cast<uint8_t>(pixel >> shift));
  }
  return bytes;
}

#if WICK_HAS_PLUTOVG
void Canvas::paint(const std::vector<Point>& path, double thickness, Color color) {
  const auto is_finite = [](Point point) { return std::isfinite(point.x + point.y); };
  if (!std::ranges::all_of(path, is_finite)) return;
  const int width = static_cast<int>(width_), height = static_cast<int>(height_);
  const std::unique_ptr<plutovg_surface_t, void (*)(plutovg_surface_t*)> surface(
      plutovg_surface_create_for_data(reinterpret_cast<unsigned char*>(pixels_.data()), width,
                                      height, 4 * width),
      plutovg_surface_destroy);
  const std::unique_ptr<plutovg_canvas_t, void (*)(plutovg_canvas_t*)> pen(
      plutovg_canvas_create(surface.get()), plutovg_canvas_destroy);

  const double scale = width / view_width_;
  const auto in_pixels = [](double place) {
    constexpr double kFar = 1e6;  // PlutoVG works in fixed point.
    return static_cast<float>(std::clamp(place, -kFar, kFar));
  };
  for (const Point& point : path) {
    const auto add = &point == path.data() ? plutovg_canvas_move_to : plutovg_canvas_line_to;
    add(pen.get(), in_pixels(width / 2.0 + scale * (point.x - centre_.x)),
        in_pixels(height / 2.0 - scale * (point.y - centre_.y)));
  }
  const auto share = [](uint8_t level) { return static_cast<float>(level) / 255; };
  plutovg_canvas_set_rgb(pen.get(), share(color.red), share(color.green), share(color.blue));
  if (thickness == 0) return plutovg_canvas_fill(pen.get());
  plutovg_canvas_set_line_width(pen.get(), in_pixels(scale * thickness));
  plutovg_canvas_set_line_cap(pen.get(), PLUTOVG_LINE_CAP_ROUND);
  plutovg_canvas_stroke(pen.get());
}
#else
void Canvas::paint(const std::vector<Point>& /*path*/, double /*thickness*/, Color /*color*/) {
  TORCH_CHECK_VALUE(false, "Drawing shapes needs PlutoVG, and Wick was built without it. Install ",
                    "PlutoVG, and configure with -DWICK_WITH_PLUTOVG=ON.");
}
#endif

}  // namespace wick
