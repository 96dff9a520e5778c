#include <tests/support/testing.h>

#include <unistd.h>

#include <cstdlib>
#include <fstream>

namespace wick::test {

testing::AssertionResult close(const torch::Tensor& actual, const torch::Tensor& expected,
                               double tolerance) {
  if (!actual.defined()) return testing::AssertionFailure() << "the tensor is undefined";
  if (actual.sizes() != expected.sizes()) {
    return testing::AssertionFailure()
           << c10::str("the shape is ", actual.sizes(), ", not ", expected.sizes());
  }
  const torch::Tensor a = actual.detach().cpu().to(torch::kDouble);
  const torch::Tensor b = expected.detach().cpu().to(torch::kDouble);
  if (torch::allclose(a, b, tolerance, tolerance)) return testing::AssertionSuccess();
  return testing::AssertionFailure()
         << c10::str("off by up to ", (a - b).abs().max().item<double>(), "; the first are\n",
                     a.flatten().slice(0, 0, 12).unsqueeze(0), "\nand not\n",
                     b.flatten().slice(0, 0, 12).unsqueeze(0));
}

testing::AssertionResult close(const torch::Tensor& actual, std::initializer_list<double> expected,
                               double tolerance) {
  return close(actual.defined() ? actual.flatten() : actual,
               at::tensor(c10::ArrayRef<double>(expected), torch::kDouble), tolerance);
}

testing::AssertionResult throws(const std::function<void()>& action,
                                std::initializer_list<std::string_view> parts) {
  std::string message;
  try {
    action();
    return testing::AssertionFailure() << "nothing was thrown";
  } catch (const c10::Error& error) {
    message = error.what_without_backtrace();
  } catch (const std::exception& error) {
    message = error.what();
  }
  for (const std::string_view part : parts) {
    if (message.find(part) == std::string::npos) {
      return testing::AssertionFailure() << "no \"" << part << "\" in: " << message;
    }
  }
  return testing::AssertionSuccess();
}

uint64_t seed(uint64_t n) {
  const char* shift = std::getenv("WICK_TEST_SEED");  // NOLINT(concurrency-mt-unsafe): only read.
  return shift && *shift != '\0' ? n + std::stoull(shift) : n;
}

TempDir::TempDir() {
  std::string name = std::filesystem::temp_directory_path() / "wick-test-XXXXXX";
  TORCH_CHECK(mkdtemp(name.data()), "Could not make a temporary folder.");
  path_ = name;
}

TempDir::~TempDir() {
  std::error_code ignored;
  remove_all(path_, ignored);
}

std::string read_file(const std::filesystem::path& path) {
  std::ostringstream contents;
  contents << std::ifstream(path, std::ios::binary).rdbuf();
  return contents.str();
}

void write_file(const std::filesystem::path& path, std::string_view contents) {
  std::ofstream(path, std::ios::binary) << contents;
}

}  // namespace wick::test
