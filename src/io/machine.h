// The defaults of the process-wide settings. A bad variable throws kInvalidArgument.
#pragma once

#include <cstdint>

namespace lakesift {

inline constexpr int kMaxThreads = 4096;

// The cores that CPU affinity and the control group's quota allow.
int UsableCores();
// LAKESIFT_THREADS, else the usable cores.
int DefaultThreadCount();
// LAKESIFT_CACHE_BYTES, else a third of the machine's or the container's memory.
std::int64_t DefaultCacheBytes();

}  // namespace lakesift
