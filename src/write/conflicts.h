// Each check throws kConflict if a commit between `base` and `latest` invalidates work on `base`.
#pragma once

#include <cstdint>

#include "base/context.h"
#include "lakesift/error.h"
#include "table/table_snapshot.h"
#include "write/changes.h"

namespace lakesift {

// A conflict of intent, which trying again would settle by undoing the other writer's work.
class Disagreement : public Error {
 public:
  explicit Disagreement(const Error& cause) : Error(cause) {}
};

// For changes that only append, delete, and add or remove indexes.
void CheckConflicts(const TableSnapshot& base, const TableSnapshot& latest, const Changes& changes,
                    Context& context);

void CheckSameTable(const TableSnapshot& base, const TableSnapshot& latest);
// Snapshot ids and row ids are reused after a rollback.
void CheckNotRolledBack(const TableSnapshot& base, const TableSnapshot& latest);

// What it means that another commit has updated rows which were being indexed.
enum class Updates : std::uint8_t { kConflict, kLeaveIndexesStale };

void CheckIndexConflicts(const TableSnapshot& base, const TableSnapshot& latest,
                         const Changes& changes, Updates updates, Context& context);

// Whether the snapshot has this group of another, with the same files.
bool HasSameFiles(const TableSnapshot& snapshot, const FileGroup& group);

}  // namespace lakesift
