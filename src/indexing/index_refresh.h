// Brings all of a table's indexes up to date at once.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/context.h"
#include "lakesift/options.h"
#include "table/table_store.h"
#include "write/commit.h"

namespace lakesift {

// What it takes to build an index again like the one that a column has.
struct IndexDefinition {
  int field_id = 0;
  std::string kind;
  OptionMap options;  // Such as the metric.
};

// Whether lakesift could build this file of the column's index again. A full-text one takes the
// library, in the version that wrote it.
bool CanRebuild(const TableSnapshot& snapshot, const Field& field, const IndexFile& index);

// For a message that lakesift cannot build an index of this kind: what would let it, or nothing.
std::string_view MissingLibraryHint(std::string_view kind);

// Says that an index for which CanRebuild is false is in the way.
std::string CannotRebuildMessage(const Field& field, const IndexFile& index);

// The names of the index files over some of `rows` that are fresh for all their own. They are the
// Changes::confirmed_indexes of a commit that writes those rows' values again.
std::vector<std::string> FreshIndexesOver(const TableSnapshot& snapshot, const RowSet& rows);

// The snapshot's indexes, of the kinds that lakesift builds.
std::vector<IndexDefinition> IndexDefinitions(const TableSnapshot& snapshot, Context& context);

// Tells of the others, if they lack rows.
void WarnOfIndexesLeftBehind(const TableSnapshot& snapshot, Context& context);

struct RefreshOptions {
  bool compacts = false;              // Also merges small shards, and joins companion files.
  std::optional<RowId> movable_from;  // As IndexPlan's.
};

// Writes the files that those indexes lack for `snapshot`, and adds them to `changes`, with the
// removal of those that they replace.
void BuildIndexes(const TableSnapshot& snapshot, std::span<const IndexDefinition> indexes,
                  Changes& changes, NewFiles& files, Context& context,
                  const RefreshOptions& options = {});

// Builds what `indexes`, by default the table's own, lack on the newest snapshot, in one commit.
// Returns as CreateIndex does.
std::optional<std::int64_t> RefreshIndexes(
    const TableStore& store, Context& context,
    const std::optional<std::vector<IndexDefinition>>& indexes = std::nullopt);

}  // namespace lakesift
