// The defaults of the process-wide settings. Both throw kInvalidArgument for a bad variable.
#pragma once

#include <cstdint>

namespace lakesift {

inline constexpr int kMaxThreads = 4096;

// LAKESIFT_THREADS, else the cores that affinity and a container's quota allow.
int DefaultThreadCount();
// LAKESIFT_CACHE_BYTES, else a third of the machine's or the container's memory.
std::int64_t DefaultCacheBytes();

}  // namespace lakesift
