// What concerns the whole process rather than one table.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "lakesift/options.h"

namespace lakesift {

// Applies the fields that are given, or none if one is invalid, and returns all the settings now in
// force. Safe while other threads search.
Configuration Configure(const Configuration& configuration = {});

// Totals for this process. Those of an executor's workers are not included.
struct Statistics {
  // The fields below, by their names.
  std::vector<std::pair<const char*, std::int64_t>> Named() const;

  std::int64_t queries = 0;  // Each vector of a batch counts.
  std::int64_t cache_hits = 0;
  std::int64_t cache_misses = 0;  // Values that had to be loaded or computed.
  std::int64_t cache_bytes = 0;   // In use now.
  std::int64_t disk_cache_hits = 0;
  std::int64_t disk_cache_misses = 0;
  std::int64_t disk_cache_bytes = 0;  // In use now, by all processes.
  std::int64_t requests = 0;          // To object stores, retries included.
  std::int64_t retries = 0;
  std::int64_t bytes_downloaded = 0;
};
Statistics Stats();

// Receives the warnings that belong to no one call, such as retries and set-aside indexes. It is
// called on any thread, and must not call lakesift. Null, as at first, drops them.
void SetLogHandler(void (*handler)(const Notice&));

// Says where libpaimon_ftindex_ffi.so is, which full-text indexes and searches need. It is loaded
// by the first such call, and then stays. docs/text-search.md says where it is looked for
// otherwise.
void SetTextLibrary(std::string path);

// Such as "0.1.0".
std::string_view Version();

}  // namespace lakesift
