// Writes the manifests of the snapshot that is to follow `latest`.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/context.h"
#include "write/commit.h"

namespace lakesift {

// Gives the new files their row ids and sequence numbers, and sets the lists, the record counts and
// the next row id of `next`, which has its id and its time.
void WriteDataManifests(const TableSnapshot& latest, std::vector<ManifestEntry> new_files,
                        SnapshotMeta& next, NewFiles& files, Context& context);

// Writes any deletion vectors too. Returns the name of the index manifest, which is the old one if
// nothing changes and none if it would be empty.
std::optional<std::string> WriteIndexManifest(const TableSnapshot& base,
                                              const TableSnapshot& latest, const Changes& changes,
                                              NewFiles& files, Context& context);

}  // namespace lakesift
