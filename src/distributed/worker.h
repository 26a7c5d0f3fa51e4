#pragma once

#include <span>
#include <string_view>

#include "base/context.h"
#include "lakesift/executor.h"

namespace lakesift {

// Runs a task of any kind, as Table::ServeTask does.
TaskOutput RunRequest(std::string_view request, std::span<const std::string_view> inputs,
                      Context& context);

}  // namespace lakesift
