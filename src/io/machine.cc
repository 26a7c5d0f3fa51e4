#include "io/machine.h"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <thread>

#include "base/errors.h"
#include "base/text.h"
#include "io/cgroup.h"

namespace lakesift {
namespace {

std::string_view Variable(const char* name) {
  const char* value = std::getenv(name);  // NOLINT(concurrency-mt-unsafe): we never set one.
  return value == nullptr ? std::string_view() : Trim(value);
}

std::optional<std::int64_t> SizeVariable(const char* name) {
  const std::string_view text = Variable(name);
  if (text.empty()) return std::nullopt;
  if (const auto bytes = ParseByteSize(text)) return bytes;
  throw InvalidArgument("{} must be a size such as 512mb, not \"{}\"", name, text);
}

}  // namespace

int UsableCores() {
  cpu_set_t allowed;
  std::int64_t cores = sched_getaffinity(0, sizeof(allowed), &allowed) == 0
                           ? CPU_COUNT(&allowed)
                           : static_cast<int>(std::thread::hardware_concurrency());
  cores = std::min(cores, CgroupCores().value_or(cores));
  return static_cast<int>(std::clamp<std::int64_t>(cores, 1, kMaxThreads));
}

int DefaultThreadCount() {
  if (const std::string_view text = Variable("LAKESIFT_THREADS"); !text.empty()) {
    const auto threads = ParseInt64(text);
    if (!threads || *threads < 1 || *threads > kMaxThreads) {
      throw InvalidArgument("LAKESIFT_THREADS must be from 1 to {}, not \"{}\"", kMaxThreads, text);
    }
    return static_cast<int>(*threads);
  }
  return UsableCores();
}

std::int64_t DefaultCacheBytes() {
  if (const auto bytes = SizeVariable("LAKESIFT_CACHE_BYTES")) return *bytes;
  const std::int64_t memory = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
  // The rest is left to the application, to builds and to the page cache.
  constexpr std::int64_t kMemoryPerCacheByte = 3;
  return std::min(memory, CgroupMemoryBytes().value_or(memory)) / kMemoryPerCacheByte;
}

std::string DefaultCacheDir() { return std::string(Variable("LAKESIFT_CACHE_DIR")); }

std::int64_t DefaultCacheDirBytes() {
  return SizeVariable("LAKESIFT_CACHE_DIR_BYTES").value_or(std::int64_t{10} << 30);
}

}  // namespace lakesift
