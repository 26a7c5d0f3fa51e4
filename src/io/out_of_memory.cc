#include "io/out_of_memory.h"

#include <fmt/format.h>
#include <sys/resource.h>

#include <string>
#include <utility>

#include "base/text.h"
#include "io/cache.h"
#include "io/thread_pool.h"

namespace lakesift {

OutOfMemory ExplainOutOfMemory(std::string_view what) {
  std::string limits;
  for (const auto& [resource, name] : {std::pair(RLIMIT_AS, "address space (ulimit -v)"),
                                       std::pair(RLIMIT_DATA, "data (ulimit -d)")}) {
    rlimit limit{};
    if (getrlimit(resource, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY) continue;
    limits += fmt::format(", and the process may have {} of {}",
                          HumanBytes(static_cast<std::int64_t>(limit.rlim_cur)), name);
  }
  return OutOfMemory(fmt::format(
      "{}: threads is {}, cache_bytes is {}{}; lower those settings, or ask for fewer rows at once",
      what, ThreadCount(), HumanBytes(Cache::Global().capacity()), limits));
}

}  // namespace lakesift
