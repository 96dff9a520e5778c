#include <wick/envs/detail/gym_process.h>

#include <wick/envs/detail/gym_worker_source.h>

#include <c10/util/Exception.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <unistd.h>

#include <cerrno>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <stdexcept>

namespace wick::detail {
namespace {

constexpr size_t kGymHeaderBytes = sizeof(uint64_t) + 1;

ChildOptions gym_child_options(const Descriptor& socket) {
  // The source travels in variables, to keep it out of the list of processes.
  ChildOptions options{
      .arguments = {"-u", "-c",
                    "import os, sys\n"
                    "sys.modules['wick_bridge'] = type(sys)('wick_bridge')\n"
                    "for name in os.environ.pop('WICK_BRIDGE').split():\n"
                    "  module = type(sys)(f'wick_bridge.{name}')\n"
                    "  sys.modules[module.__name__] = module\n"
                    "  text = os.environ.pop(f'WICK_BRIDGE_{name}')\n"
                    "  exec(compile(text, f'<{module.__name__}>', 'exec'), vars(module))\n"
                    "module.main()"},
      .environment = {{"PYGAME_HIDE_SUPPORT_PROMPT", "1"}},
      .descriptors = {{STDOUT_FILENO, STDERR_FILENO}, {3, socket.get()}}};
  for (const auto& [name, text] : kBridgeModules) {
    options.environment["WICK_BRIDGE"] += c10::str(name, " ");
    options.environment[c10::str("WICK_BRIDGE_", name)] = text;
  }
  // The workers already fill the cores.
  for (const char* name : {"OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"}) {
    if (std::getenv(name) == nullptr) options.environment[name] = "1";
  }
  return options;
}

}  // namespace

void GymChannel::check_reply(char kind, std::string_view text) {
  TORCH_CHECK_VALUE(kind != 'I', text);
  if (kind != 'O') throw std::runtime_error(std::string(text));
}

GymProcess::GymProcess(const std::string& python)
    : program_(python_program(python)),
      process_(start_python(python, gym_child_options(sockets_.theirs))) {
  sockets_.theirs.close();
  const timeval patience{.tv_sec = 0, .tv_usec = 200'000};
  setsockopt(sockets_.ours.get(), SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
}

void GymProcess::send(Request request, std::string_view payload) {
  const uint64_t size = payload.size();
  std::string message(kGymHeaderBytes, static_cast<char>(request));
  std::memcpy(message.data(), &size, sizeof size);
  message += payload;
  for (size_t sent = 0; sent < message.size();) {
    const ssize_t count =
        ::send(sockets_.ours.get(), &message[sent], message.size() - sent, MSG_NOSIGNAL);
    if (count < 0 && errno != EINTR) return;  // `receive` finds out why.
    if (count > 0) sent += count;
  }
}

void GymProcess::read(char* data, size_t size, c10::function_ref<void()> idle) const {
  for (size_t done = 0; done < size;) {
    const ssize_t count = recv(sockets_.ours.get(), data + done, size - done, 0);
    if (count > 0) {
      done += count;
    } else if (count < 0 && (errno == EAGAIN || errno == EINTR)) {
      idle();
    } else {
      throw_ended();
    }
  }
}

void GymProcess::receive(std::string& out, c10::function_ref<void()> idle) {
  char header[kGymHeaderBytes];
  read(header, sizeof header, idle);
  uint64_t size = 0;
  std::memcpy(&size, header, sizeof size);
  const size_t start = out.size();
  out.resize(start + size);
  read(out.data() + start, size, idle);
  answered_ = true;

  check_reply(header[sizeof size], std::string_view(out).substr(start));
}

void GymProcess::check_running() {
  if (!process_.wait_for()) return;
  std::string last_words;
  receive(last_words, [this] { throw_ended(); });
  throw_ended();
}

void GymProcess::throw_ended() const {
  const std::optional<ExitStatus> status = process_.wait_for(std::chrono::seconds(1));
  const std::string how = status ? status->str() : "closed its connection";
  TORCH_CHECK_VALUE(answered_, "The Gymnasium worker ", program_, " ", how,
                    " before it made its environments. Any messages of its own are above. Check "
                    "that it is Python 3.10 or later, and that gymnasium.make works there.");
  const std::string which = count() == 1
                                ? c10::str("environment ", first())
                                : c10::str("environments ", first(), " to ", first() + count() - 1);
  throw std::runtime_error(c10::str("The Gymnasium worker for ", which, " ", how,
                                    ". Look for a crash in the environment, or a lack of memory."));
}

}  // namespace wick::detail
