#pragma once
#include <cstdint>
#include <span>
#include <vector>

namespace wick {

/// A picture to draw an environment on. It starts white. Shapes are given in the world's own units,
/// with y upwards, and later ones cover earlier ones. They need a Wick that was built with PlutoVG.
class Canvas {
 public:
  struct Point {
    double x = 0, y = 0;
  };
  struct Color {
    uint8_t red = 0, green = 0, blue = 0;
  };
  static constexpr Color kBlack{40, 44, 52}, kGrey{190, 194, 200}, kRed{214, 69, 65},
      kGreen{56, 161, 105}, kBlue{49, 112, 206}, kOrange{237, 137, 54};

  explicit Canvas(int64_t width = 480, int64_t height = 320);

  /// Shows this much of the world from side to side. At first that is 2, around the origin.
  void view(Point centre, double width);

  /// Its ends are round.
  void line(Point from, Point to, double thickness, Color color);
  void circle(Point centre, double radius, Color color);
  void rectangle(Point centre, double width, double height, Color color);
  void polygon(const std::vector<Point>& corners, Color color);

  /// Replaces the whole picture, and its size, by pixels that you have drawn yourself: row by row
  /// from the top, each either one grey or a red, a green and a blue.
  void image(std::span<const uint8_t> pixels, int64_t width, int64_t height);

  int64_t width() const { return width_; }
  int64_t height() const { return height_; }
  /// [height, width, 3]
  std::vector<uint8_t> rgb() const;

 private:
  /// Strokes a path of this thickness, or fills it if that is 0.
  void paint(const std::vector<Point>& path, double thickness, Color color);

  int64_t width_, height_;
  std::vector<uint32_t> pixels_;  // 0xAARRGGBB
  Point centre_;
  double view_width_ = 2;
};

/// Derive an environment from this too, and `wick rollout` can film it. A BatchedEnv draws its
/// first environment.
class Renderable {
 public:
  virtual ~Renderable() = default;
  /// Draws the present state. It is called after each reset and step.
  virtual void render(Canvas& canvas) = 0;
  /// How fast to play the film: the steps in a simulated second.
  virtual double steps_per_second() const { return 30; }
};

}  // namespace wick
