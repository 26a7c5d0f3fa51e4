// Commits a change to a table's columns, and keeps their indexes right.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>

#include "base/context.h"
#include "modify/schema_draft.h"
#include "table/table_snapshot.h"
#include "table/table_store.h"

namespace lakesift {

// Adds the schema that `draft` makes from the newest snapshot, unless it has no changes, and
// returns the id of the newest snapshot. `draft` is called again if another writer adds a schema
// first.
//
// An index entry records no key type, so other engines would misread one of a retyped column. The
// indexes of retyped and dropped columns are therefore removed in a commit before the schema
// appears, and those of retyped ones are built again in a commit after it.
std::optional<std::int64_t> ChangeSchema(
    const TableStore& store, const std::function<SchemaDraft(const TableSnapshot&)>& draft,
    Context& context);

}  // namespace lakesift
