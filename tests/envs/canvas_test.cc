#include <wick/envs/canvas.h>

#include <tests/support/testing.h>
#include <wick/version.h>

namespace wick {
namespace {

/// A row of text for each of pixels: '#' for black, '.' for white, and '+' for any other.
std::string as_text(const Canvas& canvas) {
  const std::vector<uint8_t> rgb = canvas.rgb();
  std::string text;
  for (int64_t i = 0; i < std::ssize(rgb) / 3; ++i) {
    text += rgb[3 * i] == 0 ? '#' : rgb[3 * i] == 255 ? '.' : '+';
    if ((i + 1) % canvas.width() == 0) text += '\n';
  }
  return text;
}

TEST(Canvas, DrawsInTheWorldsUnitsWithYUpwards) {
  if (!WICK_HAS_PLUTOVG) GTEST_SKIP() << "Wick was built without PlutoVG";
  Canvas canvas(4, 2);
  canvas.view({10, 0}, 8);
  canvas.rectangle({13, 1}, 2, 2, {});
  canvas.line({-50, -1}, {7, -1}, 2, {});
  canvas.circle({NAN, 0}, 100, {});
  EXPECT_EQ(as_text(canvas), "...#\n+...\n");
}

TEST(Canvas, AnImageReplacesThePictureAndItsSize) {
  Canvas canvas;
  canvas.image(std::vector<uint8_t>{1, 2, 3, 4, 5, 6}, 1, 2);
  EXPECT_EQ(canvas.rgb(), (std::vector<uint8_t>{1, 2, 3, 4, 5, 6}));
  canvas.image(std::vector<uint8_t>{0, 255}, 2, 1);
  EXPECT_EQ(as_text(canvas), "#.\n");
  EXPECT_TRUE(
      test::throws([&] { canvas.image(std::vector<uint8_t>(4), 2, 1); }, {"2 × 1", "found 4"}));
}

}  // namespace
}  // namespace wick
