// How a primary-key table lies in its files: which of them readers see, in what order their rows
// are numbered, and the columns that they hold beside the table's own.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "table/manifest_set.h"
#include "types/schema.h"

namespace lakesift {

// In lower case.
std::string MergeEngineOf(const Schema& schema);
// Whether compaction leaves one live row for each key among all the levels above 0.
bool LevelsAreDisjoint(const Schema& schema);

// Removes the files that Paimon hides until they are compacted, and returns their number of rows.
// The rest are sorted from the highest level to level 0, so that a commit seldom renumbers the
// older rows, whose numbers key what is cached of them. The files that one index covers are
// neighbours, in that index's order.
std::int64_t ArrangeKeyedFiles(const Schema& schema, std::vector<LocatedEntry>& entries);

// The columns that tell the rows of one bucket apart: the primary key, less the partition keys.
std::vector<const Field*> BucketKeyOf(const Schema& schema);

// The copy of a key column that a data file holds, unless it has `data-file.thin-mode`.
Field KeyCopyOf(const Field& key);
const Field& SequenceNumberField();
const Field& ValueKindField();
// All that a data file of this schema may hold.
std::vector<Field> KeyedFileFields(const Schema& schema);

}  // namespace lakesift
