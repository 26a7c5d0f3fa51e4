#include "io/out_of_memory.h"

#include <fmt/format.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include <string>
#include <utility>

#include "base/text.h"
#include "io/cache.h"
#include "io/thread_pool.h"

namespace lakesift {

std::size_t ThreadStackBytes() {
  pthread_attr_t attributes;
  std::size_t bytes = 0;
  pthread_attr_init(&attributes);
  pthread_attr_getstacksize(&attributes, &bytes);
  pthread_attr_destroy(&attributes);
  return bytes;
}

bool HasAddressSpace(std::size_t bytes) {
  rlimit limit{};
  if (getrlimit(RLIMIT_AS, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY) return true;
  void* probe = mmap(nullptr, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  return probe != MAP_FAILED && munmap(probe, bytes) == 0;
}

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
