#include <tests/reference/reference_file.h>
#include <tests/support/testing.h>
#include <wick/core/safetensors.h>

#include <gtest/gtest-spi.h>

#include <algorithm>
#include <cctype>
#include <cstdlib>

namespace wick::test {
namespace {

class ReferenceCase final : public testing::Test {
 public:
  explicit ReferenceCase(std::function<void()> body) : body_(std::move(body)) {}
  void TestBody() override { body_(); }

 private:
  std::function<void()> body_;
};

void add_reference_case(std::string name, const std::function<void()>& body) {
  std::ranges::replace_if(name, [](unsigned char c) { return std::isalnum(c) == 0; }, '_');
  testing::RegisterTest("Reference", name.c_str(), nullptr, nullptr, __FILE__, __LINE__,
                        [body]() -> testing::Test* { return new ReferenceCase(body); });
}

TEST(ReferenceFile, ReportsWhatIsWrongMissingOrUnread) {
  const TempDir folder;
  Safetensors contents;
  contents.tensors["out/loss"] = torch::ones({1});
  contents.metadata["options"] = R"({"class": "Unheard", "gamma": 0.5})";
  save_safetensors(folder / "case.safetensors", contents);

  ReferenceFile file(folder / "case.safetensors");
  EXPECT_EQ(file.family(), "Unheard");
  EXPECT_EQ(c10::Join(" ", file.unchecked()), "gamma out/loss");
  EXPECT_TRUE(throws([&] { file.tensor("in/action"); }, {"in/action"}));

  TensorDict results;
  EXPECT_NONFATAL_FAILURE(file.expect_outputs(results), "out/loss");
  results.set("loss", torch::full({}, 1.001));
  EXPECT_NONFATAL_FAILURE(file.expect_outputs(results), "out/loss");
  results.set("loss", torch::ones({})).set("entropy", torch::ones({}));
  EXPECT_NONFATAL_FAILURE(file.expect_outputs(results), "out/entropy");
  EXPECT_EQ(c10::Join(" ", file.unchecked()), "gamma");
}

}  // namespace

void register_reference_tests() {
  const char* chosen = std::getenv("WICK_REFERENCE_DIR");
  const std::filesystem::path folder = chosen ? chosen : WICK_SOURCE_DIR "/tests/data/reference";
  std::set<std::filesystem::path> files;
  std::error_code unreadable;  // Leaves no files, which fails below.
  for (const auto& entry : std::filesystem::directory_iterator(folder, unreadable)) {
    if (entry.path().extension() == ".safetensors") files.insert(entry.path());
  }
  if (files.empty()) {
    add_reference_case("FolderHasFiles",
                       [folder] { FAIL() << "No .safetensors file in " << folder.string(); });
  }
  for (const std::filesystem::path& path : files) {
    add_reference_case(path.stem().string(), [path] { check_reference_file(path); });
  }
}

}  // namespace wick::test
