// Warnings that belong to no one call, and may arise on any thread.
#pragma once

#include <string_view>

#include "lakesift/control.h"

namespace lakesift {

// Passes the text to the process's handler, if it has one.
void LogWarning(std::string_view text) noexcept;

// Null drops the warnings.
void SetWarningHandler(void (*handler)(const Notice&));

}  // namespace lakesift
