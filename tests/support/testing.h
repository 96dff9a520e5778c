#pragma once
#include <wick/core/execution.h>
#include <wick/core/tensor_dict.h>

#include <gtest/gtest.h>
#include <torch/torch.h>

#include <filesystem>
#include <functional>

namespace wick::test {

/// Equal shapes, and |actual - expected| ≤ tolerance · (1 + |expected|) everywhere. It compares on
/// the CPU in float64; NaN matches nothing.
testing::AssertionResult close(const torch::Tensor& actual, const torch::Tensor& expected,
                               double tolerance = 1e-5);
/// The same for the flattened tensor, against literal numbers.
testing::AssertionResult close(const torch::Tensor& actual, std::initializer_list<double> expected,
                               double tolerance = 1e-5);

/// `action` throws, and the message has every one of the `parts` in it.
testing::AssertionResult throws(const std::function<void()>& action,
                                std::initializer_list<std::string_view> parts);

/// n + WICK_TEST_SEED. A test that trains to a threshold takes its seeds from here, and has
/// "Learns" in its name so that `./run test-seeds` finds it.
uint64_t seed(uint64_t n);

/// A new, empty folder that is removed at the end of the scope.
class TempDir {
 public:
  TempDir();
  ~TempDir();
  TempDir(const TempDir&) = delete;
  TempDir& operator=(const TempDir&) = delete;
  std::filesystem::path operator/(const std::string& name) const { return path_ / name; }

 private:
  std::filesystem::path path_;
};

std::string read_file(const std::filesystem::path& path);
void write_file(const std::filesystem::path& path, std::string_view contents);

}  // namespace wick::test
