// What an expiry did, and its wording.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "lakesift/report.h"
#include "maintenance/garbage.h"
#include "maintenance/held_rows.h"

namespace lakesift {

struct ExpireOutcome {
  bool dry_run = false;
  std::int64_t snapshots_expired = 0;
  std::int64_t snapshots_kept = 0;
  std::optional<std::int64_t> earliest_snapshot_id;
  std::int64_t files_removed = 0;  // With the snapshots' own, and with orphans.
  std::int64_t orphans_removed = 0;
  std::int64_t bytes_freed = 0;
  std::vector<SkippedFile> skipped;
  DeletedRowHolders deleted_rows;
};

Report DescribeExpiry(const ExpireOutcome& outcome);

}  // namespace lakesift
