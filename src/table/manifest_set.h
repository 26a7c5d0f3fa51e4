// Reads a snapshot's manifests through the cache, and checks them against what refers to them.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "base/context.h"
#include "format/manifest.h"
#include "table/table_folder.h"

namespace lakesift {

// The base list's entries, then the delta list's.
std::vector<ManifestListEntry> ListManifests(const TableFolder& folder,
                                             const SnapshotMeta& snapshot, Context& context);

struct LocatedEntry {
  std::shared_ptr<const ManifestEntry> entry;
  const ManifestListEntry* manifest = nullptr;  // One of those that were merged.
};

// The entries of some manifests, in order, without each pair that adds and deletes one file. They
// keep all of those manifests in memory, which is added to `held_bytes`.
std::vector<LocatedEntry> MergeEntries(const TableFolder& folder,
                                       std::span<const ManifestListEntry> manifests,
                                       Context& context, std::size_t* held_bytes = nullptr);

// The live entries of the snapshot's index manifest; none if it has no such file.
std::shared_ptr<const std::vector<IndexEntry>> ReadIndexEntries(const TableFolder& folder,
                                                                const SnapshotMeta& snapshot,
                                                                Context& context);

}  // namespace lakesift
