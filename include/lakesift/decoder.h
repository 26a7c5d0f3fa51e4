// Vortex and Lance files are decoded by their makers' Python libraries, in a child process.
#pragma once

#include <string>
#include <vector>

namespace lakesift {

// Sets the program that decodes them, and its arguments, such as
// {"python3", "-P", "-m", "lakesift._decoder"}. It is started when such a file is first read, and
// ends with this process. Without one, as at first, reading such a file throws kUnsupported.
// Safe while other threads search.
void SetDecoderCommand(std::vector<std::string> command);

}  // namespace lakesift
