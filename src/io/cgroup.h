// The limits that Linux control groups, of version 1 or 2, put on this process. Each is the
// tightest of the process's own group and its ancestors, or nothing if none has one.
#pragma once

#include <cstdint>
#include <optional>

namespace lakesift {

std::optional<std::int64_t> CgroupMemoryBytes();
// The CPU quota, rounded up to whole cores.
std::optional<std::int64_t> CgroupCores();

}  // namespace lakesift
