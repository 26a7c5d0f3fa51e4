// The standard streams and signals, and text that is safe to show.
#pragma once

#include <cstddef>
#include <exception>
#include <string>
#include <string_view>

namespace lakesift::cli {

// The reader of standard output has gone, as `head` does when it has enough.
class OutputClosed : public std::exception {};

// Writes to standard output, unbuffered. Throws OutputClosed, or Error if the write fails.
void Print(std::string_view text);
// Has Print write to another file, which errors call `name`. The name must outlive that.
void PrintTo(int descriptor, std::string_view name);
void PrintToStandardOutput();
// Writes "lakesift: " and the printable message to standard error, and any advice on a second line.
void PrintError(std::string_view message, std::string_view advice = {});
bool OutputIsTerminal();

// From now on the first Ctrl-C or SIGTERM only sets WasInterrupted, and a second ends the process.
void CatchInterrupts();
bool WasInterrupted();
// Ends the process by the signal that was caught, so that a calling shell stops too.
void RaiseInterrupt();

// One character of UTF-8, or one byte that is not part of any.
struct Character {
  std::string_view bytes;
  int code_point = -1;  // -1 for such a byte.
};

// Takes the first character from `text`, which is not empty.
Character TakeCharacter(std::string_view& text);

// EscapeControls, and bytes that are not UTF-8 become escapes such as \xff.
std::string Printable(std::string_view text);
// The same, but line ends stay.
std::string PrintableLines(std::string_view text);

// The terminal columns that printable text takes.
std::size_t DisplayWidth(std::string_view text);
// Printable text of at most `width` columns, which ends in an ellipsis if it was cut.
std::string CutToWidth(std::string text, std::size_t width);

}  // namespace lakesift::cli
