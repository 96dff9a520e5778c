#pragma once
#include <c10/util/Exception.h>

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

namespace wick::detail {

/// A size that does not fit in memory.
class TooLarge : public c10::ValueError {
 public:
  TooLarge(const std::string& message, std::string option)
      : c10::ValueError({__func__, __FILE__, __LINE__}, message), option_(std::move(option)) {}
  /// The option that sets the size, such as "capacity".
  const std::string& option() const { return option_; }

 private:
  std::string option_;
};

/// What this process can still take: the least that the machine, its control group, any group above
/// that one, and its own limits leave. Other processes' use is not counted. /proc and /sys are
/// looked for under `root`.
double available_memory(const std::filesystem::path& root = "/");

/// Throws TooLarge, naming `what`, if that many more bytes are not available. It is for sizes that
/// are known ahead, and would otherwise be found out hours later, or by the kernel's killer.
void check_fits_in_memory(double bytes, std::string_view what, std::string_view option = {});
/// The same for training this many weights, each with a gradient and two moments.
void check_weights_fit(double count, std::string_view option);

/// If `error` is any library's report of a failed allocation, the same in Wick's words.
std::optional<std::string> out_of_memory_text(const std::exception& error);

}  // namespace wick::detail
