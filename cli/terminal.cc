#include "terminal.h"

#include <fmt/format.h>
#include <poll.h>
#include <unistd.h>
#include <utf8proc.h>

#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <system_error>

#include "lakesift/error.h"
#include "lakesift/printable.h"

namespace lakesift::cli {
namespace {

std::atomic<int> caught_signal{0};

struct Output {
  int descriptor = STDOUT_FILENO;
  std::string_view name = "standard output";
};
Output output;

std::size_t WidthOf(const Character& character) {
  return static_cast<std::size_t>(utf8proc_charwidth(character.code_point));
}

}  // namespace

void Print(std::string_view text) {
  while (!text.empty()) {
    const ssize_t written = write(output.descriptor, text.data(), text.size());
    if (written >= 0) {
      text.remove_prefix(static_cast<std::size_t>(written));
    } else if (errno == EPIPE) {
      throw OutputClosed();
    } else if (errno == EAGAIN) {
      pollfd writable{.fd = output.descriptor, .events = POLLOUT};
      poll(&writable, 1, -1);
    } else if (errno != EINTR) {
      throw Error(ErrorKind::kIo,
                  fmt::format("{}: {}", output.name, std::generic_category().message(errno)));
    }
  }
}

void PrintTo(int descriptor, std::string_view name) { output = {descriptor, name}; }

void PrintToStandardOutput() { output = {}; }

void PrintError(std::string_view message, std::string_view advice) {
  std::string text = fmt::format("lakesift: {}\n", Printable(message));
  if (!advice.empty()) text += fmt::format("{}\n", advice);
  std::fputs(text.c_str(), stderr);
}

bool OutputIsTerminal() { return isatty(output.descriptor) != 0; }

void CatchInterrupts() {
  struct sigaction action{};
  action.sa_handler = [](int signal) { caught_signal = signal; };
  action.sa_flags = static_cast<int>(SA_RESETHAND | SA_RESTART);
  sigaction(SIGINT, &action, nullptr);
  sigaction(SIGTERM, &action, nullptr);
}

bool WasInterrupted() { return caught_signal != 0; }

void RaiseInterrupt() { std::raise(caught_signal); }

Character TakeCharacter(std::string_view& text) {
  utf8proc_int32_t code_point = -1;
  const utf8proc_ssize_t size = utf8proc_iterate(
      reinterpret_cast<const utf8proc_uint8_t*>(text.data()), std::ssize(text), &code_point);
  const Character character =
      size > 0 ? Character{text.substr(0, static_cast<std::size_t>(size)), code_point}
               : Character{text.substr(0, 1)};
  text.remove_prefix(character.bytes.size());
  return character;
}

std::string Printable(std::string_view text) {
  std::string out;
  while (!text.empty()) {
    const Character character = TakeCharacter(text);
    if (character.code_point < 0) {
      out += fmt::format("\\x{:02x}", static_cast<unsigned char>(character.bytes[0]));
    } else {
      out += character.bytes;
    }
  }
  return EscapeControls(out);
}

std::string PrintableLines(std::string_view text) {
  std::string out;
  for (std::size_t end = text.find('\n'); end != std::string_view::npos; end = text.find('\n')) {
    out += Printable(text.substr(0, end)) + '\n';
    text.remove_prefix(end + 1);
  }
  return out + Printable(text);
}

std::size_t DisplayWidth(std::string_view text) {
  std::size_t width = 0;
  while (!text.empty()) width += WidthOf(TakeCharacter(text));
  return width;
}

std::string CutToWidth(std::string text, std::size_t width) {
  if (DisplayWidth(text) <= width) return text;
  std::string kept;
  std::size_t used = 1;  // The ellipsis.
  for (std::string_view rest = text;;) {
    const Character character = TakeCharacter(rest);
    used += WidthOf(character);
    if (used > width) return kept + "…";
    kept += character.bytes;
  }
}

}  // namespace lakesift::cli
