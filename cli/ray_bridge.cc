#include "ray_bridge.h"

#include <fmt/format.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <bit>
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <system_error>
#include <utility>
#include <vector>

#include "lakesift/error.h"
#include "lakesift/library.h"
#include "python_command.h"

namespace lakesift::cli {
namespace {

Error SystemError(const char* action) {
  return {ErrorKind::kIo,
          fmt::format("--ray cannot {}: {}", action, std::generic_category().message(errno))};
}

Error Ended(const std::string& python) {
  return {ErrorKind::kIo,
          fmt::format("--ray needs a Python with the packages lakesift and ray, and {} ended "
                      "early; LAKESIFT_PYTHON names another",
                      python)};
}

template <typename Number>
void AppendNumber(std::string& out, Number number) {
  const auto bytes = std::bit_cast<std::array<char, 8>>(static_cast<std::int64_t>(number));
  out.append(bytes.data(), bytes.size());
}

void AppendText(std::string& out, std::string_view text) {
  AppendNumber(out, text.size());
  out += text;
}

}  // namespace

RayBridge::RayBridge(std::optional<std::int64_t> concurrency, Control control)
    : control_(std::move(control)) {
  const Configuration settings = Configure();
  std::vector<std::string> words = PythonCommand("lakesift._ray_bridge");
  python_ = words[0];
  words.push_back(settings.cache_dir.value_or(""));
  words.push_back(std::to_string(settings.cache_dir_bytes.value_or(0)));
  if (concurrency) words.push_back(std::to_string(*concurrency));
  std::vector<char*> command;
  for (std::string& word : words) command.push_back(word.data());
  command.push_back(nullptr);
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    throw SystemError("make a socket");
  }
  child_ = fork();
  if (child_ == 0) {
    // Ctrl-C reaches it once, through this process, even if that is killed.
    setsid();
    prctl(PR_SET_PDEATHSIG, SIGINT);
    dup2(ends[1], STDIN_FILENO);
    dup2(STDERR_FILENO, STDOUT_FILENO);
    execvp(command[0], command.data());
    _exit(EXIT_FAILURE);
  }
  close(ends[1]);
  socket_ = ends[0];
  if (child_ < 0) {
    close(socket_);
    throw SystemError("start Python");
  }
}

RayBridge::~RayBridge() {
  if (in_round_) kill(child_, SIGINT);
  if (!slots_) kill(child_, SIGTERM);
  close(socket_);
  while (waitpid(child_, nullptr, 0) < 0 && errno == EINTR) {
  }
}

ExecutorSettings RayBridge::Settings() {
  if (!slots_) slots_ = ReceiveStart(control_);
  return {.slots = *slots_};
}

void RayBridge::Run(std::span<const RemoteTask> tasks, const OnReply& on_reply,
                    const Control& control) {
  std::string message;
  AppendNumber(message, tasks.size());
  for (const RemoteTask& task : tasks) {
    AppendText(message, task.name);
    AppendText(message, task.request);
    AppendNumber(message, task.inputs.size());
    for (const Handoff& input : task.inputs) {
      AppendNumber(message, input.task);
      AppendNumber(message, input.number);
    }
    AppendNumber(message, task.handoff_count);
    AppendNumber(message, task.place ? static_cast<std::int64_t>(*task.place) : -1);
  }
  in_round_ = true;
  Send(message);
  for (std::size_t replies = 0; replies < tasks.size(); ++replies) {
    const auto task = static_cast<std::size_t>(ReceiveStart(control));
    on_reply(task, ReceiveText(control));
  }
  in_round_ = false;
}

void RayBridge::Send(std::string_view bytes) const {
  while (!bytes.empty()) {
    const ssize_t sent = send(socket_, bytes.data(), bytes.size(), MSG_NOSIGNAL);
    if (sent < 0 && errno != EINTR) throw Ended(python_);
    if (sent > 0) bytes.remove_prefix(static_cast<std::size_t>(sent));
  }
}

void RayBridge::Receive(char* out, std::size_t size, const Control& control) const {
  constexpr int kPollMillis = 20;  // The longest that Ctrl-C goes unnoticed.
  for (std::size_t have = 0; have < size;) {
    if (control.should_stop && control.should_stop()) {
      throw Error(ErrorKind::kCancelled, "cancelled");
    }
    pollfd waiting{.fd = socket_, .events = POLLIN, .revents = 0};
    if (poll(&waiting, 1, kPollMillis) <= 0) continue;
    const ssize_t got = recv(socket_, out + have, size - have, 0);
    if (got == 0 || (got < 0 && errno != EINTR)) throw Ended(python_);
    if (got > 0) have += static_cast<std::size_t>(got);
  }
}

std::int64_t RayBridge::ReceiveNumber(const Control& control) const {
  std::array<char, 8> bytes{};
  Receive(bytes.data(), bytes.size(), control);
  return std::bit_cast<std::int64_t>(bytes);
}

std::string RayBridge::ReceiveText(const Control& control) const {
  std::string text(static_cast<std::size_t>(ReceiveNumber(control)), '\0');
  Receive(text.data(), text.size(), control);
  return text;
}

std::int64_t RayBridge::ReceiveStart(const Control& control) const {
  const std::int64_t number = ReceiveNumber(control);
  if (number >= 0) return number;
  const auto kind = static_cast<ErrorKind>(ReceiveNumber(control));
  throw Error(kind, ReceiveText(control));
}

}  // namespace lakesift::cli
