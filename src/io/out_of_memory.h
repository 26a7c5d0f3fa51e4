#pragma once

#include <cstddef>
#include <string_view>

#include "lakesift/error.h"

namespace lakesift {

// The default size of a thread's stack.
std::size_t ThreadStackBytes();
// Whether `ulimit -v` lets the process map that many more bytes.
bool HasAddressSpace(std::size_t bytes);

// An error that starts with `what`, and goes on with the settings and limits that bear on memory.
OutOfMemory ExplainOutOfMemory(std::string_view what = "out of memory");

}  // namespace lakesift
