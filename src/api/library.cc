#include "lakesift/library.h"

#include "base/errors.h"
#include "io/cache.h"
#include "io/machine.h"
#include "io/thread_pool.h"

namespace lakesift {

Configuration Configure(const Configuration& configuration) {
  const auto& [threads, cache_bytes] = configuration;
  if (threads && (*threads < 1 || *threads > kMaxThreads)) {
    throw InvalidArgument("threads must be from 1 to {}, not {}", kMaxThreads, *threads);
  }
  if (cache_bytes && *cache_bytes < 0) {
    throw InvalidArgument("cache_bytes must be at least 0, not {}", *cache_bytes);
  }
  if (threads) SetThreadCount(*threads);
  if (cache_bytes) Cache::Global().SetCapacity(*cache_bytes);
  return {ThreadCount(), Cache::Global().capacity()};
}

std::string_view Version() { return LAKESIFT_VERSION; }

}  // namespace lakesift
