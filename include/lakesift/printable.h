// Makes text that came from a table safe to show on a terminal.
#pragma once

#include <string>
#include <string_view>

namespace lakesift {

// Replaces each character that a terminal would obey by a JSON escape: \n, \r, \t, or one such as
// \u001b. Those are the C0 and C1 controls, DEL, the line and paragraph separators, and the
// bidirectional embeddings, overrides and isolates. Other bytes are kept, even if they are not
// UTF-8.
//
// The text of a Report is escaped already. The message of an Error or a Notice is not.
std::string EscapeControls(std::string_view text);

}  // namespace lakesift
