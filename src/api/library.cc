#include "lakesift/library.h"

#include "base/context.h"
#include "base/errors.h"
#include "base/log.h"
#include "format/external/decoder_process.h"
#include "io/cache.h"
#include "io/disk_cache.h"
#include "io/machine.h"
#include "io/thread_pool.h"
#include "lakesift/decoder.h"
#include "text/library_path.h"

namespace lakesift {

Configuration Configure(const Configuration& configuration) {
  const auto& [threads, cache_bytes, cache_dir, cache_dir_bytes] = configuration;
  if (threads && (*threads < 1 || *threads > kMaxThreads)) {
    throw InvalidArgument("threads must be from 1 to {}, not {}", kMaxThreads, *threads);
  }
  if (cache_bytes && *cache_bytes < 0) {
    throw InvalidArgument("cache_bytes must be at least 0, not {}", *cache_bytes);
  }
  if (cache_dir_bytes && *cache_dir_bytes < 0) {
    throw InvalidArgument("cache_dir_bytes must be at least 0, not {}", *cache_dir_bytes);
  }
  if (cache_dir || cache_dir_bytes) DiskCache::Configure(cache_dir, cache_dir_bytes);
  if (threads) SetThreadCount(*threads);
  if (cache_bytes) Cache::Global().SetCapacity(*cache_bytes);
  const auto disk = DiskCache::Current();
  return {ThreadCount(), Cache::Global().capacity(), disk->directory(), disk->capacity()};
}

std::vector<std::pair<const char*, std::int64_t>> Statistics::Named() const {
  return {{"queries", queries},
          {"cache_hits", cache_hits},
          {"cache_misses", cache_misses},
          {"cache_bytes", cache_bytes},
          {"disk_cache_hits", disk_cache_hits},
          {"disk_cache_misses", disk_cache_misses},
          {"disk_cache_bytes", disk_cache_bytes},
          {"requests", requests},
          {"retries", retries},
          {"bytes_downloaded", bytes_downloaded}};
}

Statistics Stats() {
  const Cache::Lookups lookups = Cache::Global().lookups();
  return {.queries = process_counters.queries.value(),
          .cache_hits = lookups.hits,
          .cache_misses = lookups.misses,
          .cache_bytes = Cache::Global().used_bytes(),
          .disk_cache_hits = process_counters.disk_cache_hits.value(),
          .disk_cache_misses = process_counters.disk_cache_misses.value(),
          .disk_cache_bytes = DiskCache::Current()->UsedBytes(),
          .requests = process_counters.requests.value(),
          .retries = process_counters.retries.value(),
          .bytes_downloaded = process_counters.bytes_downloaded.value()};
}

void SetTextLibrary(std::string path) { NameTextLibrary(std::move(path)); }

void SetDecoderCommand(std::vector<std::string> command) {
  DecoderProcess::SetCommand(std::move(command));
}

void SetLogHandler(void (*handler)(const Notice&)) { SetWarningHandler(handler); }

std::string_view Version() { return LAKESIFT_VERSION; }

}  // namespace lakesift
