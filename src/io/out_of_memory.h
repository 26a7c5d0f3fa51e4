#pragma once

#include <string_view>

#include "lakesift/error.h"

namespace lakesift {

// An error that starts with `what`, and goes on with the settings and limits that bear on memory.
OutOfMemory ExplainOutOfMemory(std::string_view what = "out of memory");

}  // namespace lakesift
