#pragma once

#include <string>
#include <string_view>

namespace lakesift {

// Spells as JSON does the characters that a terminal would obey: C0, DEL, C1, line separators and
// the marks that reorder text. For a table's names and values in a line of a report.
std::string EscapeControls(std::string_view text);

}  // namespace lakesift
