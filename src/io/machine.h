// The defaults of the process-wide settings. A bad variable throws kInvalidArgument.
#pragma once

#include <cstdint>
#include <string>

namespace lakesift {

inline constexpr int kMaxThreads = 4096;

// The cores that CPU affinity and the control group's quota allow.
int UsableCores();
// LAKESIFT_THREADS, else the usable cores.
int DefaultThreadCount();
// LAKESIFT_CACHE_BYTES, else a third of the machine's or the container's memory.
std::int64_t DefaultCacheBytes();
// LAKESIFT_CACHE_DIR, else empty.
std::string DefaultCacheDir();
// LAKESIFT_CACHE_DIR_BYTES, else 10 GB.
std::int64_t DefaultCacheDirBytes();

}  // namespace lakesift
