#include <fmt/format.h>
#include <unistd.h>

#include <csignal>
#include <exception>
#include <new>
#include <string_view>
#include <variant>

#include "arguments.h"
#include "commands.h"
#include "lakesift/decoder.h"
#include "lakesift/error.h"
#include "lakesift/library.h"
#include "python_command.h"
#include "terminal.h"

namespace lakesift::cli {
namespace {

void PrintWarning(const Notice& notice) { PrintError(fmt::format("warning: {}", notice.text)); }

void PrintStats() {
  std::string line;
  for (const auto& [name, value] : Stats().Named())
    line += fmt::format("{}{}={}", line.empty() ? "" : " ", name, value);
  PrintError(line);
}

// What Ctrl-C left. These two commands work in steps, and each that has finished stays.
std::string_view StateAfterInterrupt(const Arguments& args) {
  if (args.output.file) return "the output is unfinished, so no file was made or replaced";
  if (args.command == RunExpire) return "every kept snapshot is whole; run it again to finish";
  return args.command == RunCompact ? "the rows are as they were" : "the table is as it was";
}

int Run(int argc, const char* const* argv) {
  const auto parsed = ParseCommandLine(argc, argv);
  if (const int* exit_code = std::get_if<int>(&parsed)) return *exit_code;
  const auto& args = std::get<Arguments>(parsed);
  if (args.verbose || args.command == RunWarm || isatty(STDERR_FILENO) != 0)
    SetLogHandler(PrintWarning);
  ExportPython();
  Configure(args.configuration);
  SetDecoderCommand(PythonCommand("lakesift._decoder"));
  try {
    args.command(args);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kCancelled) throw;
    PrintError(fmt::format("interrupted; {}", StateAfterInterrupt(args)));
    RaiseInterrupt();
    throw;
  }
  if (args.verbose) PrintStats();
  return 0;
}

int RunAndReport(int argc, const char* const* argv) {
  try {
    return Run(argc, argv);
  } catch (const OutputClosed&) {
    return 0;
  } catch (const Error& error) {
    PrintError(error.what());
  } catch (const OutOfMemory& error) {
    PrintError(error.what());
  } catch (const std::bad_alloc&) {
    PrintError("out of memory");
  } catch (const std::exception& error) {
    PrintError(error.what());
  }
  return kExitFailure;
}

}  // namespace
}  // namespace lakesift::cli

int main(int argc, char** argv) {
  // With these ignored a closed pipe and a file size limit are errors of the write that met them.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  return lakesift::cli::RunAndReport(argc, argv);
}
