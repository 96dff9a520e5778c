#include <wick/envs/detail/python.h>

#include <c10/util/Exception.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <mutex>
#include <system_error>

namespace wick::detail {
namespace {

// The answer goes to descriptor 3, where no start-up message can mix with it.
constexpr const char* kFindGymnasium =
    "import importlib.util, os\n"
    "spec = importlib.util.find_spec('gymnasium')\n"
    "if spec and spec.origin: os.write(3, os.fsencode(os.path.dirname(spec.origin)))";

std::string read_until_closed(const Descriptor& source) {
  std::string text;
  char block[4096];
  while (true) {
    const ssize_t count = ::read(source.get(), block, sizeof block);
    if (count > 0) {
      text.append(block, count);
    } else if (count == 0 || errno != EINTR) {
      return text;
    }
  }
}

std::filesystem::path find_gymnasium(const std::string& python) {
  const std::string program = python_program(python);
  SocketPair sockets;
  const ChildProcess child = start_python(
      python, {.arguments = {"-c", kFindGymnasium},
               .descriptors = {{STDOUT_FILENO, STDERR_FILENO}, {3, sockets.theirs.get()}}});
  sockets.theirs.close();
  std::string folder = read_until_closed(sockets.ours);
  const ExitStatus status = child.wait();
  TORCH_CHECK_VALUE(status.ok(), program, " ", status.str(),
                    " when asked where Gymnasium is. Check that it is a working Python.");
  TORCH_CHECK_VALUE(!folder.empty(), program, " has no gymnasium package. Install it there, or set",
                    " WICK_GYM_PYTHON to a Python that has it.");
  return folder;
}

}  // namespace

std::string python_program(const std::string& python) {
  if (!python.empty()) return python;
  const char* chosen = std::getenv("WICK_GYM_PYTHON");
  return chosen != nullptr && *chosen != '\0' ? chosen : "python3";
}

ChildProcess start_python(const std::string& python, ChildOptions options) {
  options.arguments.insert(options.arguments.begin(), python_program(python));
  try {
    return ChildProcess(options);
  } catch (const std::system_error& error) {
    C10_THROW_ERROR(ValueError, c10::str(error.what(), ". Name a Python that has Gymnasium, in ",
                                         python.empty() ? "WICK_GYM_PYTHON." : "env.python."));
  }
}

std::filesystem::path gymnasium_folder(const std::string& python) {
  static std::mutex mutex;
  static std::map<std::string, std::filesystem::path> folders;
  const std::scoped_lock lock(mutex);
  std::filesystem::path& folder = folders[python_program(python)];
  if (folder.empty()) folder = find_gymnasium(python);
  return folder;
}

}  // namespace wick::detail
