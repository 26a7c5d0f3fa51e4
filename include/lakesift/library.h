// What concerns the whole process rather than one table.
#pragma once

#include <string_view>

#include "lakesift/options.h"

namespace lakesift {

// Applies the fields that are given, or none if one is invalid, and returns all the settings now in
// force. Safe while other threads search.
Configuration Configure(const Configuration& configuration = {});

// Such as "0.1.0".
std::string_view Version();

}  // namespace lakesift
