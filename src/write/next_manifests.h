// Writes the data manifests of the snapshot that is to follow `latest`.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "base/context.h"
#include "table/table_snapshot.h"
#include "write/changes.h"
#include "write/new_files.h"

namespace lakesift {

// The first row id that the snapshot's successor may give out.
RowId NextRowId(const TableSnapshot& snapshot);

// Numbers the rows of files that are ordered as Changes::data_files. Returns the id after them.
std::int64_t AssignRowIds(std::vector<ManifestEntry>& entries, std::int64_t next_row_id);

// All the files that the changes add, with their row ids and sequence numbers. Sets the next row id
// of `next`, which has its id and its time.
std::vector<ManifestEntry> PlaceAddedFiles(const TableSnapshot& latest, const Changes& changes,
                                           SnapshotMeta& next);

// Sets the lists and the record counts of `next`. `added` is from PlaceAddedFiles.
void WriteDataManifests(const TableSnapshot& latest, const Changes& changes,
                        std::span<const ManifestEntry> added, SnapshotMeta& next, NewFiles& files,
                        Context& context);

// Writes a file of the manifest folder. `listed_size` is what its readers will know of its size.
void WriteMetadata(const TableSnapshot& latest, const std::string& name, std::string bytes,
                   std::int64_t listed_size, NewFiles& files);

}  // namespace lakesift
