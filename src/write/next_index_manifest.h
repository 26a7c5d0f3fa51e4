// Writes the index manifest and deletion vectors of the snapshot that is to follow `latest`.
#pragma once

#include <optional>
#include <span>
#include <string>

#include "base/context.h"
#include "table/table_snapshot.h"
#include "write/changes.h"
#include "write/new_files.h"

namespace lakesift {

// Returns the manifest's name, which is the old one if nothing changes and none if it would be
// empty. `added` is from PlaceAddedFiles. Indexes are recorded as built from `base`, or from the
// new snapshot if that restores their rows or gives them their ids.
std::optional<std::string> WriteIndexManifest(const TableSnapshot& base,
                                              const TableSnapshot& latest, const Changes& changes,
                                              std::span<const ManifestEntry> added, NewFiles& files,
                                              Context& context);

}  // namespace lakesift
