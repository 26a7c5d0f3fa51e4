// Loads snapshots through the cache. Of a table that moves on, it keeps only the newest.
#pragma once

#include <memory>

#include "table/manifest_pruning.h"
#include "table/table_head.h"
#include "table/table_snapshot.h"

namespace lakesift {

struct SnapshotWish {
  // Whether it has just been found to be the newest. One with a higher id is taken to be, too.
  bool is_newest = false;
  // One that the caller holds, which spares reading what they share even if nothing is cached.
  const TableSnapshot* previous = nullptr;
  IndexPrefetch prefetch;
};

// One object however many stores and threads ask, while the cache has room.
std::shared_ptr<const TableSnapshot> LoadSnapshot(const SnapshotVersion& version,
                                                  const SnapshotWish& wish, Context& context);

// Whether this process has a whole snapshot of the table in memory, to which another adds little.
bool HasLoadedSnapshotOf(const SnapshotVersion& version);

struct PartialSnapshot {
  std::shared_ptr<const TableSnapshot> snapshot;  // Null if the whole one has to serve.
  bool was_cached = true;
};

// The head's snapshot, without partitions in which no row passes the predicate.
PartialSnapshot LoadPartitionsFor(const Predicate& predicate, const TableHead& head,
                                  const IndexPrefetch& prefetch, Context& context);

}  // namespace lakesift
