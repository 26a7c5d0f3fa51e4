// Builds and drops a column's global indexes.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/context.h"
#include "indexing/companion_build.h"
#include "indexing/index_plan.h"
#include "indexing/text_index_build.h"
#include "lakesift/options.h"
#include "table/table_store.h"
#include "write/commit.h"

namespace lakesift {

// Indexes the rows of the latest snapshot that no index of the kind covers, or covers stale, gives
// vector shards their companion files, and returns the id of the snapshot that it commits. With
// nothing to do it commits nothing and returns the latest id, if there is one. It reads
// `options.kind` and `options.options`; progress and cancellation go through `context`.
std::optional<std::int64_t> CreateIndex(const TableStore& store, std::string_view column,
                                        const IndexOptions& options, Context& context);

// Removes the column's indexes of one kind, or of all, and returns the new snapshot's id. Throws
// kInvalidArgument if it has none.
std::int64_t DropIndex(const TableStore& store, std::string_view column,
                       const std::optional<std::string>& kind, Context& context);

// CreateIndex is PlanIndexBuild and then these steps, for running a build in several processes.
// Each takes the snapshot that was planned from.

// Adds to the recipe what all shards use: an IVF index's centroids. It reads every vector that is
// to be indexed.
void PrepareRecipe(const TableSnapshot& snapshot, IndexPlan& plan, Context& context);

// Writes the files of one of a plan's shards, on all threads: none if it has nothing to index.
// A full-text build, which is the slowest, tells `advance` of its rows on the way.
std::vector<NewIndexFile> BuildShard(const TableSnapshot& snapshot, const IndexRecipe& recipe,
                                     RowRange shard, NewFiles& files, Context& context,
                                     const RowsDone& advance = {});

// Then come PlanCompanions and BuildCompanion.

// All the steps so far, in this process.
BuiltIndex BuildPlanned(const TableSnapshot& snapshot, IndexPlan& plan, NewFiles& files,
                        Context& context);

void AddToChanges(const IndexPlan& plan, BuiltIndex built, Changes& changes);

// Commits what was written, which `files` owns. Returns as CreateIndex does.
std::optional<std::int64_t> FinishIndexBuild(const TableStore& store, const TableSnapshot& snapshot,
                                             const IndexPlan& plan, BuiltIndex built,
                                             NewFiles& files, Context& context);

}  // namespace lakesift
